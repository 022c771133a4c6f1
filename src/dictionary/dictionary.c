/*
 * After its header the file has three things, in the order that they were needed: entries, each an id and its
 * bytes; segments of doubling size that list the entries by id; and hash indexes, of which only the last is in use.
 */
#include "dictionary/dictionary.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#define FIRST_SEGMENT_BITS 6
#define SEGMENTS 24
#define FIRST_INDEX_BITS 7
/* An index up to this size stays in the processor's cache, so it is kept sparse and is not prefetched. */
#define CACHED_INDEX_BITS 12
#define PREFETCHED_VALUES 16
#define GOLDEN_RATIO UINT64_C(0x9E3779B97F4A7C15)
/* A slot is the top bits of a hash, from which an index of any size takes its place, and an entry's offset / 8. */
#define OFFSET_BITS 34
#define OFFSET_MASK ((UINT64_C(1) << OFFSET_BITS) - 1)

typedef _Atomic uint64_t Slot;

typedef struct Header {
	uint64_t seed;          /* so that no table's values can be chosen to collide */
	_Atomic uint64_t index; /* its offset times 64, plus the logarithm of its slots; 0 before the first */
	uint64_t segments[SEGMENTS];
} Header;

typedef struct Entry {
	uint32_t id;
	uint32_t length;
	char data[];
} Entry;

typedef struct Index {
	Slot *slots; /* NULL if the mapping has none */
	int bits;
} Index;

static uint64_t word_at(const char *data, size_t bytes)
{
	uint64_t word = 0;

	memcpy(&word, data, bytes);
	return word;
}

static uint64_t fold_product(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* A value's last sixteen bytes, or all that it has. The reads overlap, so that none passes its ends. */
typedef struct Tail {
	uint64_t first;
	uint64_t second;
} Tail;

static inline Tail tail_of(const char *data, uint32_t length)
{
	const char *end = data + length;

	if (length >= 8)
		return (Tail){word_at(length > 16 ? end - 16 : data, 8), word_at(end - 8, 8)};
	if (length >= 4)
		return (Tail){word_at(data, 4), word_at(end - 4, 4)};
	return length > 0 ? (Tail){word_at(data, 1) | word_at(data + length / 2, 1) << 8, word_at(end - 1, 1)}
	                  : (Tail){0};
}

static inline uint64_t hash_value(uint64_t seed, Bytes value)
{
	uint64_t hash = ~seed * GOLDEN_RATIO;
	Tail tail = tail_of(value.data, value.length);

	for (size_t next = 0; next + 16 < value.length; next += 16)
		hash = fold_product(word_at(value.data + next, 8) ^ seed, word_at(value.data + next + 8, 8) ^ hash);
	return (fold_product(tail.first ^ seed, tail.second ^ hash) + value.length) * UINT64_C(0xD6E8FEB86659FD93);
}

static inline bool has_bytes(const Entry *entry, Bytes value)
{
	Tail ours, theirs;

	if (entry->length != value.length)
		return false;
	if (value.length > 16)
		return memcmp(entry->data, value.data, value.length) == 0;
	ours = tail_of(entry->data, value.length);
	theirs = tail_of(value.data, value.length);
	return ((ours.first ^ theirs.first) | (ours.second ^ theirs.second)) == 0;
}

static Header *header_of(const MappedFile *file)
{
	return (Header *)file->memory;
}

static Index index_of(const MappedFile *file)
{
	uint64_t word = file->memory ? header_of(file)->index : 0;
	int bits = (int)(word % 64);

	return (Index){word && word / 64 + (sizeof(Slot) << bits) <= file->bytes ? (Slot *)(file->memory + word / 64)
	                                                                         : NULL,
	               bits};
}

static Slot *home_slot(Index index, uint64_t hash)
{
	return index.slots + (hash >> (64 - index.bits));
}

/* A probe often runs on for a few slots, into the next cache line. */
static inline void prefetch_probe(const Slot *home)
{
	__builtin_prefetch(home);
	__builtin_prefetch(home + 3);
}

static Slot *slot_after(Index index, const Slot *slot)
{
	return index.slots + ((slot + 1 - index.slots) & (((ptrdiff_t)1 << index.bits) - 1));
}

/* Moves on to the first slot that is empty or has the hash's top bits, and returns what it holds. */
static inline uint64_t seek_candidate(Index index, Slot **slot, uint64_t hash)
{
	for (;; *slot = slot_after(index, *slot)) {
		uint64_t held = atomic_load_explicit(*slot, memory_order_acquire);

		if (held == 0 || (held ^ hash) >> OFFSET_BITS == 0)
			return held;
	}
}

/* Leaves `slot` at the value's, or at the empty one where it would go. */
static inline uint32_t probe(const MappedFile *file, Index index, Slot **slot, uint64_t hash, Bytes value)
{
	for (uint64_t held; (held = seek_candidate(index, slot, hash)) != 0; *slot = slot_after(index, *slot)) {
		uint64_t offset = (held & OFFSET_MASK) * 8;
		const Entry *entry = (Entry *)(file->memory + offset);

		if (offset + sizeof(Entry) + value.length <= file->bytes && has_bytes(entry, value))
			return entry->id;
	}
	return NO_ID;
}

void dictionary_find(const MappedFile *file, const Bytes *values, uint32_t count, uint32_t *ids)
{
	Index index = index_of(file);
	uint64_t hashes[LOOK_UP_GROUP];
	Slot *slots[LOOK_UP_GROUP];
	uint64_t seed;

	if (!index.slots) {
		memset(ids, 0xFF, count * sizeof(uint32_t));
		return;
	}
	seed = header_of(file)->seed;
	for (uint32_t v = 0; index.bits <= CACHED_INDEX_BITS && v < count; v++) {
		uint64_t hash = hash_value(seed, values[v]);

		ids[v] = probe(file, index, &(Slot *){home_slot(index, hash)}, hash, values[v]);
	}
	if (index.bits <= CACHED_INDEX_BITS)
		return;
	for (uint32_t v = 0; v < count; v++) {
		hashes[v] = hash_value(seed, values[v]);
		prefetch_probe(slots[v] = home_slot(index, hashes[v]));
	}
	for (uint32_t v = 0; v < count; v++) {
		const char *entry = file->memory + (seek_candidate(index, &slots[v], hashes[v]) & OFFSET_MASK) * 8;

		__builtin_prefetch(entry);
		__builtin_prefetch(entry + sizeof(Entry) + values[v].length - 1);
	}
	for (uint32_t v = 0; v < count; v++)
		ids[v] = probe(file, index, &slots[v], hashes[v], values[v]);
}

static int segment_of(uint32_t id)
{
	return 31 - __builtin_clz(id + (1U << FIRST_SEGMENT_BITS)) - FIRST_SEGMENT_BITS;
}

static uint32_t first_id_of(int segment)
{
	return ((1U << segment) - 1) << FIRST_SEGMENT_BITS;
}

static uint64_t *listed_offset(const MappedFile *file, uint32_t id)
{
	int segment = segment_of(id);

	return (uint64_t *)(file->memory + header_of(file)->segments[segment]) + (id - first_id_of(segment));
}

Bytes dictionary_value(const MappedFile *file, uint32_t id)
{
	const Entry *entry = (Entry *)(file->memory + *listed_offset(file, id));

	return (Bytes){entry->data, entry->length};
}

uint64_t dictionary_identity(const MappedFile *file)
{
	return file->memory ? header_of(file)->seed : 0;
}

int64_t count_packed(const void *packed, size_t bytes)
{
	int64_t count = 0;
	size_t done = 0;

	for (; done + sizeof(uint32_t) <= bytes; count++)
		done += packed_bytes(unpack_value((const char *)packed + done).length);
	return done == bytes ? count : -1;
}

static uint64_t take_bytes(DictionaryWriter *writer, size_t bytes)
{
	writer->used_bytes += bytes;
	return writer->used_bytes - bytes;
}

/* Places follow the hashes' top bits, so both indexes are walked from front to back. */
static void replace_index(DictionaryWriter *writer, int bits)
{
	uint64_t offset = take_bytes(writer, sizeof(Slot) << bits);
	Index larger = {(Slot *)(writer->file.memory + offset), bits};
	Index old = index_of(&writer->file);

	for (size_t s = 0; old.slots && s < (size_t)1 << old.bits; s++) {
		uint64_t held = old.slots[s];
		Slot *slot = home_slot(larger, held);

		while (held != 0 && *slot != 0)
			slot = slot_after(larger, slot);
		if (held != 0)
			atomic_store_explicit(slot, held, memory_order_relaxed);
	}
	header_of(&writer->file)->index = offset * 64 + bits;
}

static size_t entry_size(Bytes value)
{
	return sizeof(Entry) + (((size_t)value.length + 7) & ~(size_t)7);
}

static uint64_t lesser(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static uint64_t most_entries(int index_bits)
{
	return index_bits < CACHED_INDEX_BITS ? (UINT64_C(1) << index_bits) / 8 : (UINT64_C(3) << index_bits) / 4;
}

/* Grows the file, the index and the list of entries as one more value needs. */
static EngineStatus make_room(DictionaryWriter *writer, EngineCall *call, FileGrowth growth, Bytes value)
{
	int bits = index_of(&writer->file).bits;
	int segment = segment_of(writer->count);
	int new_bits = bits == 0 ? FIRST_INDEX_BITS : writer->count >= most_entries(bits) ? bits + 1 : 0;
	size_t segment_bytes = writer->count == 0 || segment != segment_of(writer->count - 1)
	                           ? sizeof(uint64_t) << (FIRST_SEGMENT_BITS + segment)
	                           : 0;
	size_t needed = (writer->count ? writer->used_bytes : sizeof(Header)) + segment_bytes + entry_size(value) +
	                (new_bits ? sizeof(Slot) << new_bits : 0);
	EngineStatus status = ENGINE_OK;

	if (writer->count == MAX_DICTIONARY_VALUES || needed > MAX_DICTIONARY_BYTES) {
		snprintf(call->error, sizeof(call->error), "A column can have %d distinct values, of %d GB in all.",
		         MAX_DICTIONARY_VALUES, (int)(MAX_DICTIONARY_BYTES >> 30));
		return ENGINE_TOO_LARGE;
	}
	if (needed > writer->file.bytes)
		status = growth.grow(growth.owner, call,
		                     lesser(mapped_file_next_size(&writer->file, needed), MAX_DICTIONARY_BYTES));
	if (status != ENGINE_OK)
		return status;
	if (writer->count == 0) {
		take_bytes(writer, sizeof(Header));
		if (getrandom(&header_of(&writer->file)->seed, sizeof(uint64_t), 0) < 0)
			header_of(&writer->file)->seed = (uintptr_t)writer * GOLDEN_RATIO;
	}
	if (segment_bytes)
		header_of(&writer->file)->segments[segment] = take_bytes(writer, segment_bytes);
	if (new_bits)
		replace_index(writer, new_bits);
	writer->room =
	    lesser(lesser(most_entries(new_bits ? new_bits : bits), first_id_of(segment + 1)), MAX_DICTIONARY_VALUES);
	return ENGINE_OK;
}

/* There is room, and `slot` is the empty one where its probe ended. */
static uint32_t add_value(DictionaryWriter *writer, Slot *slot, uint64_t hash, Bytes value)
{
	uint64_t offset = take_bytes(writer, entry_size(value));
	Entry *entry = (Entry *)(writer->file.memory + offset);

	*entry = (Entry){writer->count, value.length};
	memcpy(entry->data, value.data, value.length);
	*listed_offset(&writer->file, entry->id) = offset;
	atomic_store_explicit(slot, (hash & ~OFFSET_MASK) | offset / 8, memory_order_release);
	writer->value_bytes += entry_size(value) + 2 * sizeof(uint64_t);
	return writer->count++;
}

/* Every job that feeds the dictionary may be waiting for this, so the usual value takes a single probe. */
static EngineStatus find_or_add(DictionaryWriter *writer, EngineCall *call, FileGrowth growth, Bytes value,
                                uint32_t *id)
{
	for (bool has_room = false;; has_room = true) {
		Index index = index_of(&writer->file);
		EngineStatus status;

		if (index.slots) {
			uint64_t hash = hash_value(header_of(&writer->file)->seed, value);
			Slot *slot = home_slot(index, hash);

			if ((*id = probe(&writer->file, index, &slot, hash, value)) != NO_ID)
				return ENGINE_OK;
			if (has_room ||
			    (writer->count < writer->room && writer->used_bytes + entry_size(value) <= writer->file.bytes)) {
				*id = add_value(writer, slot, hash, value);
				return ENGINE_OK;
			}
		}
		if ((status = make_room(writer, call, growth, value)) != ENGINE_OK)
			return status;
	}
}

EngineStatus dictionary_add(DictionaryWriter *writer, EngineCall *call, FileGrowth growth, const void *packed,
                            size_t bytes, uint32_t *ids)
{
	const char *next = packed;
	const char *end = next + bytes;
	EngineStatus status = ENGINE_OK;
	const char *prefetched = next;

	for (int lead = 0; next < end && status == ENGINE_OK; lead--, next += packed_bytes(unpack_value(next).length)) {
		Index index = index_of(&writer->file);

		for (; lead < PREFETCHED_VALUES && prefetched < end; lead++) {
			if (index.slots)
				prefetch_probe(
				    home_slot(index, hash_value(header_of(&writer->file)->seed, unpack_value(prefetched))));
			prefetched += packed_bytes(unpack_value(prefetched).length);
		}
		status = find_or_add(writer, call, growth, unpack_value(next), ids++);
	}
	return status;
}

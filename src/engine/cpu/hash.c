/* Hash tables small enough for the processor's cache: one per thread, or one per partition of the keys. */
#include <string.h>

#include "engine/cpu/work.h"

#define THREAD_TABLE_BITS 14
#define PARTITION_ROWS 8192
#define MAX_PARTITION_BITS 11

/* A count of 0 marks a free slot, so no key is reserved. */
typedef struct Slot {
	uint64_t key;
	uint64_t count;
} Slot;

typedef struct HashTable {
	Slot *slots;
	size_t room; /* keys that it can still take; it is never more than half full */
	int bits;
} HashTable;

static int table_bits_for(size_t keys, int most)
{
	int bits = bits_needed(keys) + 1;

	return bits < most ? bits : most;
}

static HashTable empty_table(Slot *slots, int bits)
{
	memset(slots, 0, sizeof(Slot) << bits);
	return (HashTable){slots, ((size_t)1 << bits) / 2, bits};
}

/* Partitions take the hash's top bits, so slots take those below. False when the table is full. */
static inline bool table_add(HashTable *table, uint64_t key, uint64_t count)
{
	size_t mask = ((size_t)1 << table->bits) - 1;
	size_t index = (hash_word(key) >> (64 - MAX_PARTITION_BITS - table->bits)) & mask;

	while (table->slots[index].count && table->slots[index].key != key)
		index = (index + 1) & mask;
	if (!table->slots[index].count && table->room-- == 0)
		return false;
	table->slots[index].key = key;
	table->slots[index].count += count;
	return true;
}

static size_t table_keys(const HashTable *table)
{
	return ((size_t)1 << table->bits) / 2 - table->room;
}

static void table_export(const HashTable *table, uint64_t *records)
{
	size_t keys = table_keys(table);

	for (size_t index = 0, written = 0; written < keys; index++) {
		records[2 * written] = table->slots[index].key;
		records[2 * written + 1] = table->slots[index].count;
		written += table->slots[index].count != 0;
	}
}

static void fill_thread_table(CpuWork *work, int thread, void *context)
{
	HashTable table = ((HashTable *)context)[thread];
	uint64_t keys[TILE_ROWS];

	for (Tile tile = {0}; tile_next(work, thread, &tile);) {
		tile_keys(work, &tile, 0, keys);
		for (size_t row = 0; row < tile.rows; row++)
			if (!table_add(&table, keys[row], 1)) {
				work->stop = true;
				return;
			}
	}
	((HashTable *)context)[thread] = table;
}

bool count_by_hash(CpuWork *work)
{
	int bits = table_bits_for(work->rows, THREAD_TABLE_BITS);
	Slot *slots = work_allocate(work, work->threads * sizeof(Slot) << bits);
	HashTable tables[MAX_CPU_THREADS];

	if (!slots)
		return false;
	tables[0] = empty_table(slots, bits);
	for (int thread = 1; thread < work->threads; thread++)
		tables[thread] = empty_table(slots + ((size_t)thread << bits), bits);
	if (!work_parallel(work, fill_thread_table, tables))
		return false;
	for (Slot *slot = slots + ((size_t)1 << bits); slot < slots + ((size_t)work->threads << bits); slot++)
		if (slot->count && !table_add(&tables[0], slot->key, slot->count))
			return false;
	if (!work_allocate_records(work, &work->records, table_keys(&tables[0]), 1))
		return false;
	work->records.rows = table_keys(&tables[0]);
	table_export(&tables[0], work->records.words);
	return true;
}

typedef struct Partitions {
	int bits;
	int most_table_bits;
	uint32_t *cursors; /* per thread and partition: first its size, then where its next key goes */
	uint64_t *keys;    /* NULL while sizes are being counted */
	Slot *slots;
	atomic_size_t next_partition;
	atomic_size_t records;
} Partitions;

static void spread_keys(CpuWork *work, int thread, void *context)
{
	Partitions *partitions = context;
	uint32_t *cursors = partitions->cursors + ((size_t)thread << partitions->bits);
	uint64_t *target = partitions->keys;
	int shift = 64 - partitions->bits;
	uint64_t keys[TILE_ROWS];

	for (Tile tile = {0}; tile_next(work, thread, &tile);) {
		tile_keys(work, &tile, 0, keys);
		for (size_t row = 0; row < tile.rows; row++) {
			uint32_t position = cursors[hash_word(keys[row]) >> shift]++;

			if (target)
				target[position] = keys[row];
		}
	}
}

static void count_partitions(CpuWork *work, int thread, void *context)
{
	Partitions *partitions = context;
	/* The last thread's cursors have stopped at the end of each partition. */
	const uint32_t *ends = partitions->cursors + ((size_t)(work->threads - 1) << partitions->bits);
	Slot *slots = partitions->slots + ((size_t)thread << partitions->most_table_bits);
	size_t partition;

	while ((partition = partitions->next_partition++) < (size_t)1 << partitions->bits) {
		size_t first = partition ? ends[partition - 1] : 0;
		HashTable table = empty_table(slots, table_bits_for(ends[partition] - first, partitions->most_table_bits));

		for (size_t row = first; row < ends[partition]; row++)
			if (work_should_stop_at(work, thread, row - first) || !table_add(&table, partitions->keys[row], 1)) {
				work->stop = true;
				return;
			}
		table_export(&table, record_at(&work->records, atomic_fetch_add(&partitions->records, table_keys(&table))));
	}
}

bool count_by_partitioned_hash(CpuWork *work)
{
	Partitions partitions = {.bits = table_bits_for(work->rows / PARTITION_ROWS / 2, MAX_PARTITION_BITS)};
	size_t cursor_bytes = work->threads * sizeof(uint32_t) << partitions.bits;

	/* Room for twice a partition's fair share, were all keys distinct. */
	partitions.most_table_bits = bits_needed(work->rows >> partitions.bits) + 2;
	partitions.cursors = work_allocate(work, cursor_bytes);
	if (!partitions.cursors)
		return false;
	memset(partitions.cursors, 0, cursor_bytes);
	if (!work_parallel(work, spread_keys, &partitions))
		return false;
	sizes_to_cursors(work, partitions.cursors, (size_t)1 << partitions.bits);

	partitions.keys = work_allocate(work, work->rows * sizeof(uint64_t));
	partitions.slots = work_allocate(work, work->threads * sizeof(Slot) << partitions.most_table_bits);
	if (!work_allocate_records(work, &work->records, work->rows, 1) ||
	    !work_parallel(work, spread_keys, &partitions) || !work_parallel(work, count_partitions, &partitions))
		return false;
	work->records.rows = partitions.records;
	return true;
}

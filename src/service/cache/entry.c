/* Builds and frees cache entries, and finds a block's rows in their base or their patch. */
#include "service/cache/entry.h"

#include <stdlib.h>
#include <string.h>

#include "service/service.h"

/* Covers a column, a table and a watch, their buckets in the indexes, and malloc's headers. */
#define STORE_BYTES_PER_ENTRY 768
/* Those that matter are long transactions, which come first. A standby lists 64 subtransactions beside each. */
#define MOST_RUNNING_XIDS 1024

static uint32_t words_for(uint32_t blocks)
{
	return (blocks + 63) / 64;
}

static size_t entry_size(uint32_t end, size_t running)
{
	return sizeof(CacheEntry) + (2 * (size_t)words_for(end) + running) * sizeof(uint64_t);
}

/* Only those before the rows' newest xid can matter. They are no more when a later snapshot restamps the entry. */
static uint32_t running_before(const Viewpoint *viewpoint, uint64_t xid)
{
	uint32_t count = 0;

	while (count < viewpoint->running_count && count < MOST_RUNNING_XIDS && viewpoint->running[count] < xid)
		count++;
	return count;
}

size_t entry_overhead(uint32_t end, const Viewpoint *viewpoint)
{
	return entry_size(end, running_before(viewpoint, viewpoint->xmax)) + STORE_BYTES_PER_ENTRY;
}

static void count_proved(CacheEntry *entry, const BlockSet *proved)
{
	for (BlockRun run = {0}; block_set_next_run(proved, &run);) {
		entry->block_count += run.end - run.first;
		while (run.first < run.end) {
			RowSpan span = entry_span(entry, run.first, run.end);

			entry->row_count += span_rows(span);
			run.first += span.end - span.first;
		}
	}
}

CacheEntry *entry_create(ChunkRows *base, ChunkRows *patch, const BlockSet *proved, const Viewpoint *viewpoint,
                         const MapCopy *map)
{
	uint32_t patch_end = patch ? patch->patched[patch->slots - 1] + 1 : 0;
	uint32_t end = patch_end > base->slots ? patch_end : base->slots;
	uint32_t running = running_before(viewpoint, patch && patch->newest_xid > base->newest_xid ? patch->newest_xid
	                                                                                           : base->newest_xid);
	CacheEntry *entry = service_allocate(1, entry_size(end, running));

	*entry = (CacheEntry){.references = 1,
	                      .base = chunk_rows_share(base),
	                      .patch = chunk_rows_share(patch),
	                      .end = end,
	                      .position = viewpoint->before_maps,
	                      .xmax = viewpoint->xmax,
	                      .running_count = running,
	                      .running = entry->proved + 2 * (size_t)words_for(end),
	                      .map_lsn = map->lsn,
	                      .map_is_full = map->is_full,
	                      .all_visible = entry->proved + words_for(end)};
	memcpy(entry->proved, proved->words, words_for(end) * sizeof(uint64_t));
	memcpy(entry->all_visible, map->all_visible.words, words_for(end) * sizeof(uint64_t));
	memcpy(entry->running, viewpoint->running, running * sizeof(uint64_t));
	count_proved(entry, proved);
	return entry;
}

void entry_release(CacheEntry *entry)
{
	if (entry && --entry->references == 0) {
		chunk_rows_release(entry->base);
		chunk_rows_release(entry->patch);
		free(entry);
	}
}

size_t entry_bytes(const CacheEntry *entry)
{
	return entry ? entry->base->bytes + (entry->patch ? entry->patch->bytes : 0) : 0;
}

void entry_mark_held(const CacheEntry *entry, bool held)
{
	if (entry)
		entry->base->held = held;
	if (entry && entry->patch)
		entry->patch->held = held;
}

static void intersect_words(BlockSet *set, const uint64_t *words, uint32_t count)
{
	for (uint32_t word = 0; word < count; word++)
		set->words[word] &= words[word];
	memset(set->words + count, 0, (BLOCK_SET_WORDS - count) * sizeof(uint64_t));
}

void entry_intersect(const CacheEntry *entry, BlockSet *set)
{
	if (entry)
		intersect_words(set, entry->proved, words_for(entry->end));
	else
		block_set_fill(set, 0);
}

void entry_intersect_map(const CacheEntry *entry, BlockSet *set)
{
	intersect_words(set, entry->all_visible, words_for(entry->end));
}

void entry_list_patched(const CacheEntry *entry, BlockSet *set)
{
	for (uint32_t slot = 0; entry && entry->patch && slot < entry->patch->slots; slot++)
		block_set_add(set, entry->patch->patched[slot]);
}

/* The first slot whose block is not before this one. */
static uint32_t slot_from(const ChunkRows *patch, uint32_t block)
{
	uint32_t low = 0;

	for (uint32_t high = patch->slots; low < high;) {
		uint32_t middle = (low + high) / 2;

		if (patch->patched[middle] < block)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

RowSpan entry_span(const CacheEntry *entry, uint32_t first, uint32_t end)
{
	const ChunkRows *patch = entry->patch;
	uint32_t slot = patch ? slot_from(patch, first) : 0;
	uint32_t next_patched = patch && slot < patch->slots ? patch->patched[slot] : end;
	RowSpan span = {patch, slot, slot};

	if (!patch || next_patched > first)
		return (RowSpan){entry->base, first, next_patched < end ? next_patched : end};
	for (uint32_t block = first; block < end && span.end < patch->slots && patch->patched[span.end] == block;
	     block++)
		span.end++;
	return span;
}

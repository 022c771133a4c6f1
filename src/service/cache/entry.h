/*
 * What the cache keeps of one column in one chunk. An entry is immutable and shared by reference, so a query reads
 * it without a lock, even after it has been replaced or evicted.
 *
 * It promises that each of its proved blocks has the rows that the page finally had, at some instant after the
 * entry's publisher took `position` and copied the map. "Finally": once all the page's transactions have ended.
 */
#ifndef GPUCOUNT_SERVICE_CACHE_ENTRY_H
#define GPUCOUNT_SERVICE_CACHE_ENTRY_H

#include "protocol/table_scans.h"
#include "service/cache/chunk_rows.h"

/* A page of the visibility map, as one scan found it. */
typedef struct MapCopy {
	uint64_t lsn;
	bool is_full; /* it has all the blocks that the chunk had for that scan */
	BlockSet all_visible;
} MapCopy;

typedef struct CacheEntry {
	atomic_int references;
	ChunkRows *base;
	ChunkRows *patch;     /* NULL, or blocks that the base lacks or has from before they changed */
	uint32_t end;         /* no block from here on is in either */
	uint32_t block_count; /* of the proved blocks */
	uint32_t row_count;

	/* Its publisher's Viewpoint and MapCopy. */
	uint64_t position;
	uint64_t xmax;
	uint32_t running_count;
	uint64_t *running; /* the oldest of them; no proved block depends on any */
	uint64_t map_lsn;
	bool map_is_full;
	uint64_t *all_visible;

	uint64_t proved[]; /* this and all_visible are a BlockSet's words, as far as `end` */
} CacheEntry;

/* What to charge with rows that reach up to that block, for their entry and their share of the store. */
size_t entry_overhead(uint32_t end, const Viewpoint *viewpoint);
/* Takes references of its own to the rows, which must have all the proved blocks. */
CacheEntry *entry_create(ChunkRows *base, ChunkRows *patch, const BlockSet *proved, const Viewpoint *viewpoint,
                         const MapCopy *map);

/* From here to entry_is_later(), NULL is an entry without blocks. */
void entry_release(CacheEntry *entry);
size_t entry_bytes(const CacheEntry *entry);
void entry_mark_held(const CacheEntry *entry, bool held);
/* Removes from the set the blocks that the entry lacks. */
void entry_intersect(const CacheEntry *entry, BlockSet *set);
/* Adds to the set the blocks in its patch, proved or not. */
void entry_list_patched(const CacheEntry *entry, BlockSet *set);

static inline CacheEntry *entry_share(CacheEntry *entry)
{
	if (entry)
		entry->references++;
	return entry;
}

static inline bool entry_has(const CacheEntry *entry, uint32_t block)
{
	return entry && block < entry->end && (entry->proved[block / 64] >> (block % 64)) & 1;
}

static inline bool entry_is_later(const CacheEntry *entry, uint64_t xmax)
{
	return entry && entry->xmax > xmax;
}

/* Removes from the set the blocks that were not all-visible for its publisher. */
void entry_intersect_map(const CacheEntry *entry, BlockSet *set);
/* For blocks that the entry has: as many of them as lie side by side, from `first` on and up to `end`. */
RowSpan entry_span(const CacheEntry *entry, uint32_t first, uint32_t end);

static inline const CachedBlock *entry_block(const CacheEntry *entry, uint32_t block)
{
	RowSpan span = entry_span(entry, block, block + 1);

	return &span.rows->blocks[span.first];
}

#endif

/*
 * The column cache's store: an immutable entry per column and chunk, and eviction of the least recently used
 * columns. When an entry may be believed is table_scan.c's business.
 */
#ifndef GPUCOUNT_SERVICE_CACHE_STORE_H
#define GPUCOUNT_SERVICE_CACHE_STORE_H

#include <stdatomic.h>

#include "protocol/messages.h"

typedef struct CachedBlock {
	uint64_t lsn; /* of the heap page when its rows were copied */
	uint32_t first_row;
} CachedBlock;

/* Unfiltered rows in block and line pointer order. Entries that differ only in their stamp share them. */
typedef struct ChunkRows {
	atomic_int references;
	Vector vector;
	size_t bytes;
	bool held;            /* in the budget's sense: whenever their column is open */
	CachedBlock blocks[]; /* one more than the chunk had, so that the next first_row ends a block */
} ChunkRows;

typedef struct CacheEntry {
	atomic_int references;
	uint64_t map_lsn;
	uint64_t row_count; /* of the proved blocks */
	ChunkRows *rows;
	BlockSet proved; /* current as of map_lsn */
} CacheEntry;

typedef struct CachedColumn CachedColumn;

/*
 * Keeps a column from being evicted, and pins the entries of its first `chunks` chunks; absent ones are NULL.
 * Returns NULL, and pins nothing, if the budget lets no more be held.
 */
CachedColumn *cache_open_column(const ColumnKey *key, uint32_t chunks, CacheEntry **entries);
void cache_close_column(CachedColumn *column, bool hit);
/* Takes over the caller's reference. NULL removes the chunk's entry. */
void cache_publish(CachedColumn *column, uint32_t chunk, CacheEntry *entry);

void cache_release_entry(CacheEntry *entry);
void cache_release_rows(ChunkRows *rows);

/* Evicts nothing, and returns false, unless that frees this many bytes. */
bool cache_make_room(uint64_t bytes);
void cache_evict_table(TableId table);
/* The caller frees the array. */
CachedColumnInfo *cache_list(size_t *count);

#endif

/*
 * What the cache keeps of one column in one chunk. An entry is immutable and shared by reference, so a query reads
 * it without a lock, even after it has been replaced or evicted.
 */
#ifndef GPUCOUNT_SERVICE_CACHE_ENTRY_H
#define GPUCOUNT_SERVICE_CACHE_ENTRY_H

#include <stdatomic.h>

#include "engine/engine.h"
#include "protocol/block_set.h"

typedef struct CachedBlock {
	uint64_t lsn; /* of the heap page when its rows were copied */
	uint32_t first_row;
} __attribute__((packed)) CachedBlock;

/* Unfiltered rows in block and line pointer order. Entries that differ only in their stamp share them. */
typedef struct ChunkRows {
	atomic_int references;
	Vector vector;     /* all zero in a column without values */
	size_t bytes;      /* charged to the budget: the vector's, and host_bytes */
	size_t host_bytes; /* this struct, its zones, an entry, and a share of the store */
	bool held;         /* in the budget's sense: whenever their column is in use or steady */
	uint32_t block_count;
	/* A zone is 2^zone_bits blocks, so the zones of any two columns nest. Each has the exact range of its rows. */
	int zone_bits;
	ValueRange *zones;
	CachedBlock blocks[]; /* one more than block_count, so that the next first_row ends a block */
} ChunkRows;

typedef struct CacheEntry {
	atomic_int references;
	uint64_t map_lsn;
	uint32_t block_count; /* of the proved blocks */
	uint32_t row_count;
	ChunkRows *rows;
	uint64_t proved[]; /* a BlockSet's words, as far as the rows' blocks go: those current as of map_lsn */
} CacheEntry;

/* Rows with one reference, whose blocks the caller fills in before chunk_rows_store(). */
ChunkRows *chunk_rows_create(uint32_t blocks);
/* Charges them to the budget, as held, and copies in the values, if the column has any. */
EngineStatus chunk_rows_store(ChunkRows *rows, EngineCall *call, const Input *values);
void chunk_rows_release(ChunkRows *rows);

/* Takes a reference of its own to the rows, which must have all the proved blocks. */
CacheEntry *entry_create(ChunkRows *rows, uint64_t map_lsn, const BlockSet *proved);
/* These four take NULL as an entry without blocks. */
void entry_release(CacheEntry *entry);
/* Removes from the set the blocks that the entry lacks. */
void entry_intersect(const CacheEntry *entry, BlockSet *set);

static inline CacheEntry *entry_share(CacheEntry *entry)
{
	if (entry)
		entry->references++;
	return entry;
}

static inline bool entry_has(const CacheEntry *entry, uint32_t block)
{
	return entry && block < entry->rows->block_count && (entry->proved[block / 64] >> (block % 64)) & 1;
}

/* These are for blocks that the entry has: one, or those from `first` up to `end`. */
static inline uint64_t entry_lsn(const CacheEntry *entry, uint32_t block)
{
	return entry->rows->blocks[block].lsn;
}

static inline uint32_t entry_rows(const CacheEntry *entry, uint32_t first, uint32_t end)
{
	return entry->rows->blocks[end].first_row - entry->rows->blocks[first].first_row;
}

/* The union of the ranges of the zones that those blocks lie in. */
ValueRange entry_range(const CacheEntry *entry, uint32_t first, uint32_t end);
/* Their values, with that range. */
Vector entry_vector(const CacheEntry *entry, uint32_t first, uint32_t end);

#endif

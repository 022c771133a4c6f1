/*
 * Where the rows of a chunk's settled blocks arrived, until they are cached. A first query loads every block, and
 * one beside a writer a few, so room is made for a group of blocks at a time.
 */
#ifndef GPUCOUNT_SERVICE_CACHE_LOADS_H
#define GPUCOUNT_SERVICE_CACHE_LOADS_H

#include "engine/batch.h"
#include "protocol/block_set.h"

#define LOAD_GROUP_BLOCKS 32

/* A position in a batch. The kept columns have no rows for supplemented blocks, so they are counted apart. */
typedef struct BatchPlace {
	uint32_t row;
	uint32_t kept_row;
} BatchPlace;

typedef struct LoadedBlock {
	const EngineBatch *batch; /* NULL for a batch without rows */
	uint64_t lsn;             /* these two as in CachedBlock */
	uint64_t xid;
	BatchPlace place;
	uint32_t rows;
} LoadedBlock;

typedef struct ChunkLoads {
	BlockSet blocks;
	LoadedBlock *groups[CHUNK_BLOCKS / LOAD_GROUP_BLOCKS];
} ChunkLoads;

/* In these two, NULL stands for no loads. */
void loads_add(ChunkLoads **loads, uint32_t block, const LoadedBlock *load);
/* Forgets all but that many, the first ones. Returns how many are left. */
uint32_t loads_limit(ChunkLoads **loads, uint64_t most);

static inline const LoadedBlock *loads_find(const ChunkLoads *loads, uint32_t block)
{
	return &loads->groups[block / LOAD_GROUP_BLOCKS][block % LOAD_GROUP_BLOCKS];
}

#endif

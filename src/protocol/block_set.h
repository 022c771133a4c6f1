/* A set of heap blocks within one chunk: the blocks that one visibility map page covers. */
#ifndef GPUCOUNT_PROTOCOL_BLOCK_SET_H
#define GPUCOUNT_PROTOCOL_BLOCK_SET_H

#include <stdbool.h>
#include <stdint.h>

/* With 8 kB pages. A server built otherwise bypasses the cache. */
#define CHUNK_BLOCKS 32672
#define BLOCK_SET_WORDS ((CHUNK_BLOCKS + 63) / 64)

typedef struct BlockSet {
	uint64_t words[BLOCK_SET_WORDS];
} BlockSet;

static inline uint32_t chunks_covering(uint32_t blocks)
{
	return blocks / CHUNK_BLOCKS + (blocks % CHUNK_BLOCKS != 0);
}

static inline uint32_t blocks_in_chunk(uint32_t table_blocks, uint32_t chunk)
{
	uint32_t rest = table_blocks - chunk * CHUNK_BLOCKS;

	return rest < CHUNK_BLOCKS ? rest : CHUNK_BLOCKS;
}

static inline bool block_set_has(const BlockSet *set, uint32_t block)
{
	return (set->words[block / 64] >> (block % 64)) & 1;
}

static inline void block_set_add(BlockSet *set, uint32_t block)
{
	set->words[block / 64] |= UINT64_C(1) << (block % 64);
}

static inline void block_set_remove(BlockSet *set, uint32_t block)
{
	set->words[block / 64] &= ~(UINT64_C(1) << (block % 64));
}

/* Makes the set blocks 0 to blocks - 1. */
void block_set_fill(BlockSet *set, uint32_t blocks);
void block_set_intersect(BlockSet *set, const BlockSet *other);
void block_set_unite(BlockSet *set, const BlockSet *other);
void block_set_subtract(BlockSet *set, const BlockSet *other);
uint32_t block_set_size(const BlockSet *set);
/* The first block from `from` on that is in the set, or is not; CHUNK_BLOCKS if there is none. */
uint32_t block_set_next(const BlockSet *set, uint32_t from, bool member);

/* Neighbouring blocks, from `first` up to `end`. */
typedef struct BlockRun {
	uint32_t first;
	uint32_t end;
} BlockRun;

/* Moves on to the set's next whole run, starting from a zeroed one. False when there is none. */
static inline bool block_set_next_run(const BlockSet *set, BlockRun *run)
{
	run->first = block_set_next(set, run->end, true);
	run->end = block_set_next(set, run->first, false);
	return run->first < CHUNK_BLOCKS;
}

#endif

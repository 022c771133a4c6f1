/*
 * An order of a dictionary's first ids, as a backend has worked it out: the ids from least to greatest, each marked
 * if its value equals the one before. An id's *position* is its place in that list, and its *class* is the position
 * of the first value that it equals.
 */
#ifndef GPUCOUNT_DICTIONARY_RANKS_H
#define GPUCOUNT_DICTIONARY_RANKS_H

#include "program/expression.h"

#define EQUALS_PREVIOUS (UINT32_C(1) << 31)

static inline uint32_t ranked_id(uint32_t item)
{
	return item & ~EQUALS_PREVIOUS;
}

bool ranks_have_ties(const uint32_t *sorted, uint32_t count);

/* The maps are every id's position and then, only if there are ties, its class. */
static inline size_t rank_maps_bytes(uint32_t count, bool has_ties)
{
	return (size_t)count * sizeof(uint32_t) * (1 + has_ties);
}

/* Every id must be below the count. */
void write_rank_maps(const uint32_t *sorted, uint32_t count, bool has_ties, uint32_t *maps);
/* Points a program's map at its part of those. The engine's copy is NULL for a CPU engine. */
void attach_rank_map(IdMap *map, const uint32_t *host, const uint32_t *device, uint32_t count, bool has_ties);

#endif

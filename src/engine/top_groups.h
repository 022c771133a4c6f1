/*
 * A top n over several passes. The first is ranked, and its groups are remembered. Each of the others returns just
 * those groups, in that order, so that the rest never reach the backend.
 */
#ifndef GPUCOUNT_ENGINE_TOP_GROUPS_H
#define GPUCOUNT_ENGINE_TOP_GROUPS_H

#include "engine/engine.h"

typedef struct TopGroup {
	int64_t row[RESULT_TUPLE_CELL + MAX_TUPLE_COLUMNS];
	size_t rank;
} TopGroup;

typedef struct TopGroups {
	TopGroup *groups; /* room for the ranked pass's limit */
	size_t count;
} TopGroups;

/* Takes the ranked pass's rows, as they are read. */
EngineStatus top_groups_add(TopGroups *top, const EngineMemory *memory, const CountRequest *ranked,
                            const int64_t *cells, size_t rows);
void top_groups_clear(TopGroups *top, const EngineMemory *memory);

/* Puts the groups in a following pass's order, for top_groups_pick(). */
void top_groups_sort(TopGroups *top, const CountRequest *following);
/* Copies those of that pass's rows that are of a top group to their rank in `picked`. *next starts at 0. */
void top_groups_pick(const TopGroups *top, const CountRequest *following, const int64_t *cells, size_t rows,
                     size_t *next, int64_t *picked);

#endif

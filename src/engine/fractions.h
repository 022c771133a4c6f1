/* Thins the counts of each group's values to the few that its percentiles can need. */
#ifndef GPUCOUNT_ENGINE_FRACTIONS_H
#define GPUCOUNT_ENGINE_FRACTIONS_H

#include "engine/aggregation.h"
#include "engine/table.h"

/*
 * Does what Grouping.fractions allows, to that grouping's rows in order and in one slice. It returns them as they
 * are if few would go.
 */
Table keep_fractions(Arena *arena, const Table *counts, const GroupingPlan *plan, const int64_t *fractions);

#endif

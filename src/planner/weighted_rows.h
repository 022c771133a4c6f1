/*
 * Counting in two steps: a table's rows are grouped first, and each group then stands for as many rows as it had.
 * Shards and the elements of arrays are counted so.
 */
#ifndef GPUCOUNT_PLANNER_WEIGHTED_ROWS_H
#define GPUCOUNT_PLANNER_WEIGHTED_ROWS_H

#include "planner/paths.h"

/* A count, or a sum of integers or numerics. */
Aggref *make_aggregate(Oid function, Expr *value, Expr *filter);
/* An expression that equals no other, whatever it is described by. */
Expr *unique_column(PlannerInfo *root, Expr *description);
/* Gives the second step's program a last input for the weight, and returns that. */
Expr *add_weight(PlannerInfo *root, CompiledQuery *compiled);

/*
 * Sets `local` to a first step, whose rows are the keys and then the aggregates. Returns PostgreSQL's own path for
 * it; NULL if that would take a sort.
 */
Path *begin_local_grouping(PlannerInfo *root, RelOptInfo *table, List *keys, List *aggregates, Planning *local);
/* The node's path for it, where the same query by itself would have one; else NULL. */
CountPath *local_count_path(const Planning *local);

#endif

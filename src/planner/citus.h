/*
 * Has Citus's workers count the values of the gpu_ aggregates and of mode().
 *
 * Citus brings the rows of such an aggregate to the coordinator, or in later versions runs its transition function
 * behind one of its own. Neither reaches a worker's engine, and a plain GROUP BY does; see two_stages.h.
 */
#ifndef GPUCOUNT_PLANNER_CITUS_H
#define GPUCOUNT_PLANNER_CITUS_H

#include "nodes/pathnodes.h"

void install_citus_hook(void);

/*
 * Whether `input` is Citus's scan in a subquery that it plans by itself. The node must stay out of such a plan:
 * under EXPLAIN ANALYZE, Citus 14.0 takes every custom scan there for its own, and crashes.
 */
bool is_citus_subplan(const RelOptInfo *input);

#endif

/*
 * ROLLUP, CUBE and GROUPING SETS. The query is compiled once, as if it grouped by all its keys and by each
 * grouping(). Every set then gets a copy of those groupings, in which the keys that it lacks are NULL and each
 * grouping() is a constant. So all sets have the same columns, HAVING, order and limit.
 */
#ifndef GPUCOUNT_PLANNER_GROUPING_SETS_H
#define GPUCOUNT_PLANNER_GROUPING_SETS_H

#include "planner/match.h"

/* Fills in `sets`, once the keys are known. False if the query has some that the node cannot take. */
bool match_grouping_sets(CountQuery *query);

/* The value of grouping() in a set. */
int grouping_bits(const CountQuery *query, const GroupingFunc *call, List *set);

/* Makes the copies, and says in the plan where each set's results are. */
void repeat_for_sets(const CountQuery *query, ProgramBuilder *builder, CountPlan *plan);

#endif

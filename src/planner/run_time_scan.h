/* Finds the scans whose cost the planner cannot know. */
#ifndef GPUCOUNT_PLANNER_RUN_TIME_SCAN_H
#define GPUCOUNT_PLANNER_RUN_TIME_SCAN_H

#include "nodes/pathnodes.h"

/*
 * Whether a value that is known only at run time narrows one of the query's scans, as the bound of an index range
 * or the key of a partition. That scan's cost is then a guess, and can be a thousand times too high or too low.
 */
bool scan_narrows_at_run_time(const PlannerInfo *root);
bool searches_unknown_range(const Path *path);

/* If such a value narrows the rival's scan of the input, that scan as in executor/narrowed_scan.h. Else NIL. */
List *find_narrowed_scan(PlannerInfo *root, const RelOptInfo *input, Path *rival);

#endif

#ifndef GPUCOUNT_PLAN_RUN_TIME_SCAN_H
#define GPUCOUNT_PLAN_RUN_TIME_SCAN_H

#include "nodes/pathnodes.h"

/*
 * Whether PostgreSQL's scan of a table is narrowed by a value that is known only at run time: the bound of an index
 * range, or the key of a hash partition. Its cost is then a guess, and can be a thousand times too high, while the
 * heap reader would read everything.
 */
bool scan_narrows_at_run_time(PlannerInfo *root, RelOptInfo *rel);

#endif

/*
 * One node in place of a grouping step and the GpuCount node of the subquery below it; see inner_groups.h. It reads
 * that node's tables itself. The plan with both steps is always its alternative, which also keeps the subquery's
 * tables in the statement's range table, to be locked and checked for privileges.
 */
#ifndef GPUCOUNT_PLANNER_SUBQUERY_PATH_H
#define GPUCOUNT_PLANNER_SUBQUERY_PATH_H

#include "planner/paths.h"

/* NULL unless the input is such a subquery, and the engine can take both steps. */
CountPath *subquery_path(const Planning *planning);

#endif

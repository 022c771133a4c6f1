/* The node's paths for a query that matches, and their costs. */
#ifndef GPUCOUNT_PLANNER_PATHS_H
#define GPUCOUNT_PLANNER_PATHS_H

#include "planner/match.h"

typedef struct Planning {
	PlannerInfo *root;
	RelOptInfo *input;
	RelOptInfo *output;
	CountQuery query;
	List *grouping;    /* the SortGroupClauses of GROUP BY or DISTINCT */
	bool forced;       /* it gets a path however small its input */
	bool scan_narrows; /* see run_time_scan.h */
} Planning;

static inline Path *below_projection(Path *path)
{
	return IsA(path, ProjectionPath) ? ((ProjectionPath *)path)->subpath : path;
}

/* NULL if the input is too small, or the query too large for a job. */
Path *best_count_path(const Planning *planning);
/* For count(*) over a SELECT DISTINCT that the node runs, whose rows then need not travel. NULL for any other. */
Path *groups_path(const Planning *planning);

/* The paths of its own step that a path of ours keeps as its alternative. */
List *paths_within(const Path *path);

#endif

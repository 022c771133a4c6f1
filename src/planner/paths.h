/* The node's paths for a query that matches. offer.h chooses among them. */
#ifndef GPUCOUNT_PLANNER_PATHS_H
#define GPUCOUNT_PLANNER_PATHS_H

#include "planner/compile.h"

typedef struct Planning {
	PlannerInfo *root;
	RelOptInfo *input;
	RelOptInfo *output;
	CountQuery query;
	List *grouping;    /* the SortGroupClauses of GROUP BY or DISTINCT */
	List *pathkeys;    /* the order that `query` is sortable in, unless that is ORDER BY's */
	bool forced;       /* it gets a path however small its input */
	bool scan_narrows; /* see run_time_scan.h */
} Planning;

typedef struct CountPath {
	CustomPath custom;
	Planning planning; /* what it was made from */
	ChoicePlan choice;
	Path *alternative; /* if it has one, that is the last of its custom_paths too */
	int sides;         /* of its joins, whose paths come before that */
	List *narrowed_scan;
	List *scan_list;
	List *having;
	List *run_time;
	double input_rows;
	HeapObstacle obstacle;
	const struct CountPath *arrays; /* the path below it that reads the table; see elements.h */
	const Plan *plan;               /* once it has been chosen */
	bool may_give_up;
	bool has_child_plan; /* which is made of paths that the stock ones have too */
} CountPath;

static inline Path *below_projection(Path *path)
{
	return IsA(path, ProjectionPath) ? ((ProjectionPath *)path)->subpath : path;
}

/* NULL, with the obstacle, if the heap reader cannot feed it. It is priced as if all that can be cached were. */
CountPath *heap_fed_path(const Planning *planning, HeapObstacle *obstacle);
/* NULL if the query is too large for a job. */
CountPath *cheapest_child_fed_path(const Planning *planning, HeapObstacle obstacle);
/* For a program that takes weighted rows; see weighted_rows.h. */
CountPath *merging_path(const Planning *planning, const CompiledQuery *compiled, HeapObstacle obstacle, Path *rows);
/* It must have the path's target and order. */
void keep_alternative(CountPath *path, Path *alternative);
bool is_count_path(Path *path);
/* The one of these paths that is ours and has become a plan, or NULL. */
const CountPath *chosen_path(const List *paths);
/* The node's path that supplies the input's rows as they are, from a subquery; else NULL. */
const CountPath *count_path_below(const RelOptInfo *input);
/* For count(*) over a SELECT DISTINCT that the node runs, whose rows then need not travel. NULL for any other. */
CountPath *groups_path(const Planning *planning);

#endif

/*
 * Reads the planner's paths to tell what PostgreSQL itself would do from what another extension has planned.
 *
 * An extension can change what a relation yields, with a custom path or with stock nodes, and no catalog says so: a
 * compressed chunk of TimescaleDB is a heap table whose pages are empty. So gpucount takes the place only of paths
 * that it recognizes, and treats every other as something that must run.
 */
#ifndef GPUCOUNT_PLANNER_STOCK_PATHS_H
#define GPUCOUNT_PLANNER_STOCK_PATHS_H

#include "nodes/pathnodes.h"

/* The paths whose rows, put together, are those of a path: what is below its Appends, Gathers and sorts. */
typedef struct PathMembers {
	List *whole;   /* one process must run each of these */
	List *partial; /* each process that runs one of these gets a share of its rows */
	int workers;   /* 0 if none would run in parallel */
} PathMembers;

PathMembers members_of(Path *path);

/* The range table indexes of the tables that every path of `rel` scans exactly once, and with a stock scan. */
Relids plainly_scanned_tables(const RelOptInfo *rel);

/* Whether all paths of a GROUP BY or DISTINCT step have the shapes that PostgreSQL gives them. */
bool has_only_stock_grouping(const PlannerInfo *root, const RelOptInfo *output);

/* The path and all below it, down to the scans and subqueries. */
List *paths_below(Path *path);

/* The share of a path's rows that the planner expects a LIMIT or a cursor to read. */
double share_of_rows_read(const PlannerInfo *root, const Path *path);
/* The path of a grouping step that PostgreSQL would run for rows in this order, with a sort if it needs one. */
Path *stock_choice(PlannerInfo *root, RelOptInfo *output, List *pathkeys);

/* Whether the scans and joins of a query may be in its plan twice, and give the same rows if both copies run. */
bool input_can_run_twice(const PlannerInfo *root);
/* Once both copies are plans. */
void finish_planning_twice(const PlannerInfo *root);

#endif

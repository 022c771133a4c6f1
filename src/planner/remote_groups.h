/*
 * Has postgres_fdw run a ShardQuery on a foreign table's server.
 *
 * The wrapper pushes down no partial aggregates, stable functions or COLLATE clauses. So the query is written here,
 * around the wrapper's own for the table's rows, and handed back as the plan that it makes for a GROUP BY. The
 * connection, the user mapping, the remote transaction and asynchronous execution stay its business.
 *
 * What cannot be shipped is evaluated here, once for each group, and the server groups by what that reads.
 */
#ifndef GPUCOUNT_PLANNER_REMOTE_GROUPS_H
#define GPUCOUNT_PLANNER_REMOTE_GROUPS_H

#include "planner/shard_queries.h"

typedef struct Shard {
	RelOptInfo *table;
	Path *scan;
	ForeignScan *rows; /* the wrapper's plan for the scan */
	List *shipped;     /* conditions that the wrapper would not ship, and that we can */
	List *kept;        /* the RestrictInfos that are left to this server */
	bool keeps_rows;   /* one of those is about the rows */
} Shard;

/* NULL unless the path is a scan by postgres_fdw. */
Shard *shard_of(PlannerInfo *root, Path *scan);

/* The query and the keys are in the shard's own columns. See RemoteSql for `must_not_fail`. */
Path *remote_groups_path(PlannerInfo *root, const Shard *shard, List *keys, const ShardQuery *query,
                         bool must_not_fail);

#endif

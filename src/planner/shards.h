/*
 * Counting a table whose rows lie on other servers: each part groups its own, and the node merges the groups.
 *
 *   GpuCount
 *     GpuCountFeed
 *       GpuCountShards     see shard_queries.h
 *         Append           one for each ShardQuery; it prunes partitions, and runs the shards at the same time
 *           Foreign Scan   a shard's groups; see remote_groups.h
 *           GpuCount       a local part's
 */
#ifndef GPUCOUNT_PLANNER_SHARDS_H
#define GPUCOUNT_PLANNER_SHARDS_H

#include "planner/paths.h"

/* NULL unless the input is a table of which postgres_fdw scans a part, and its groups are worth shipping. */
CountPath *shards_path(const Planning *planning);

/* Whether foreign servers would do this query's grouping, or that of some partitions, and send only the groups. */
bool foreign_servers_group(const PlannerInfo *root);

#endif

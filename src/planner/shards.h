/*
 * Counting a table whose rows lie on other servers. postgres_fdw pushes down no partial aggregates, but it pushes
 * down each arm of a UNION ALL of GROUP BY queries, and runs the arms at the same time.
 *
 * The call's query has an arm for each of its parts, and every arm reads ONLY the source. Before planning, the arms
 * are turned to their parts. So no part is looked up by name, and none has its own privileges or policies applied,
 * just as in a query on the source. The first part is the source itself, even when it is partitioned and so holds
 * no rows: that arm stays as it is, and has the executor check the source's privileges.
 */
#ifndef GPUCOUNT_PLANNER_SHARDS_H
#define GPUCOUNT_PLANNER_SHARDS_H

#include "nodes/pathnodes.h"

/* Locks the source's parts and lists their OIDs. NIL if none is foreign, or if row security applies. */
List *parts_to_count_apart(Oid source);

/* Whether foreign servers would do this query's grouping, or that of some partitions, and send only the groups. */
bool foreign_servers_group(const PlannerInfo *root);

/* After install_planner_hooks(), so that these have the last word. */
void install_shard_hooks(void);

#endif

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
#include "nodes/plannodes.h"

/*
 * Locks the source's parts and lists their OIDs. NIL if none is foreign, if row security applies, or if `scan`, a
 * query for the source's rows, is planned as anything but a stock scan of each part.
 */
List *parts_to_count_apart(Oid source, const char *scan);

/* Turns the arms of a query to these parts, and plans it. */
PlannedStmt *plan_over_parts(Query *query, const char *text, ParamListInfo parameters, const List *parts);

/* Whether foreign servers would do this query's grouping, or that of some partitions, and send only the groups. */
bool foreign_servers_group(const PlannerInfo *root);

/* At the grouping step of an arm over a foreign part, leaves only the path that groups on its server. */
void insist_on_pushdown(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output, void *extra);

#endif

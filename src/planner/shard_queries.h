/*
 * Splits a query into some that each part of a table can run by itself, and one that merges their groups.
 *
 *     SELECT k, avg(a), mode() WITHIN GROUP (ORDER BY b) FROM t GROUP BY k
 *
 * has each part send its states, `k, count(*), sum(a), count(a)`, and its tuples, `k, b, count(*)`. An aggregate
 * whose state does not merge needs only the tuples of its arguments, so this serves any that the engine has.
 *
 * GpuCountShards turns both into rows with a weight. Each aggregate reads columns of its own there, which are NULL
 * in the rows that are meant for another. So the merging query is the original, with other arguments and no FILTER.
 */
#ifndef GPUCOUNT_PLANNER_SHARD_QUERIES_H
#define GPUCOUNT_PLANNER_SHARD_QUERIES_H

#include "planner/compile.h"
#include "planner/remote_sql.h"

/* Its columns are the keys, the values and the aggregates. It groups by the first two. */
typedef struct ShardQuery {
	List *values;
	bool by_spelling; /* an aggregate can tell equal values apart, as a sum does 2 and 2.0 */
	List *
	    aggregates; /* Aggrefs. The first is count(*), and if it has a FILTER, groups that it finds empty may go. */
	List *shares;   /* see shards_node.h */
} ShardQuery;

typedef struct SplitQuery {
	List *keys;    /* expressions */
	List *queries; /* ShardQueries */
	List *columns; /* of GpuCountShards */
	CompiledQuery merge;
} SplitQuery;

/* Only the states that `sql` can write are used. False if the engine cannot merge the groups. */
bool split_query(PlannerInfo *root, const CountQuery *query, RemoteSql sql, SplitQuery *split);

#endif

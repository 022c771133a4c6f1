/*
 * Rewrites a query whose aggregates need every value into a plain GROUP BY, and a query that merges its groups.
 *
 *     SELECT k, gpu_mode(v), avg(x) FROM t WHERE ... GROUP BY k
 *
 * becomes
 *
 *     SELECT k, gpucount_merge_mode(v, n), sum(s) / sum(c)
 *     FROM (SELECT k, v, count(*) n, sum(x) s, count(x) c FROM t WHERE ... GROUP BY k, v) counts GROUP BY k
 *
 * Unlike shard_queries.h, it works before planning and makes one query of all aggregates, which another extension's
 * planner can run in one snapshot.
 */
#ifndef GPUCOUNT_PLANNER_TWO_STAGES_H
#define GPUCOUNT_PLANNER_TWO_STAGES_H

#include "nodes/parsenodes.h"

/* A new query. NULL if this one has neither a gpu_ aggregate nor mode(), or has an aggregate that does not merge.
 */
Query *count_in_two_stages(Query *query);

#endif

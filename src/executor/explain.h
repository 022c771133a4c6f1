/* What EXPLAIN shows of the nodes. */
#ifndef GPUCOUNT_EXECUTOR_EXPLAIN_H
#define GPUCOUNT_EXECUTOR_EXPLAIN_H

#include "compat.h"
#include "executor/count_plan.h"

/* Lists `count` of the node's custom_scan_tlist from `first` on, unless that is none. */
void explain_scan_columns(const char *label, PlanState *node, int first, int count, List *ancestors,
                          ExplainState *es);

/*
 * A feed keeps the conditions that the engine evaluates as its custom_scan_tlist, where the planner adjusts their
 * columns: those of its table, then of each join, and then of the joined rows.
 */
void explain_filter(PlanState *feed, List *ancestors, ExplainState *es);
void explain_joins(const CountPlan *plan, PlanState *feed, List *ancestors, ExplainState *es);

/* With ANALYZE, how a job ran. */
void explain_job(const JobFacts *facts, ExplainState *es);

#endif

/* What EXPLAIN shows of the nodes. */
#ifndef GPUCOUNT_EXECUTOR_EXPLAIN_H
#define GPUCOUNT_EXECUTOR_EXPLAIN_H

#include "client/job_client.h"
#include "compat.h"

/* Lists `count` of the node's custom_scan_tlist from `first` on, unless that is none. */
void explain_scan_columns(const char *label, PlanState *node, int first, int count, List *ancestors,
                          ExplainState *es);

/* A feed keeps the WHERE that the engine evaluates as its custom_scan_tlist, where the planner adjusts its columns.
 */
void explain_filter(PlanState *node, List *ancestors, ExplainState *es);

/* With ANALYZE, how a job ran. */
void explain_job(const JobFacts *facts, ExplainState *es);

#endif

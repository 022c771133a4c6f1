/* What GpuCountGroups shares with the GpuCount node below it. */
#ifndef GPUCOUNT_PLAN_COUNT_NODE_H
#define GPUCOUNT_PLAN_COUNT_NODE_H

#include "client/result_store.h"
#include "plan/count_plan.h"

const CountPlan *count_node_plan(const PlanState *node);
/* Runs a GpuCount node's feed for a job with its plan's columns, conditions and probes. */
void run_count_job(PlanState *node, const JobSpec *spec, MemoryContext store_context, ResultStore **stores);

/* The stock Agg node does this, and ours take its place. */
void check_may_execute(Oid aggregate);
/* For ExecScan(). A group is never a row that is being updated. */
bool accept_rechecked_row(ScanState *node, TupleTableSlot *slot);

#endif

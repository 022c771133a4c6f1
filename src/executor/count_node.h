/* What GpuCountGroups shares with the GpuCount node below it. */
#ifndef GPUCOUNT_EXECUTOR_COUNT_NODE_H
#define GPUCOUNT_EXECUTOR_COUNT_NODE_H

#include "executor/executor.h"

#include "client/result_store.h"
#include "executor/count_plan.h"
#include "executor/privileges.h"

const CountPlan *count_node_plan(const PlanState *node);
/* Runs a GpuCount node's feed for a job with its plan's columns, conditions and probes. */
void run_count_job(PlanState *node, const JobSpec *spec, MemoryContext store_context, ResultStore **stores);

/*
 * In place of ExecScan(). While a concurrently updated row is rechecked, older minor releases of that take any scan
 * without a relation for a pushed-down join, and never ask it for rows.
 */
TupleTableSlot *next_qualifying_row(ScanState *node, ExecScanAccessMtd next);

#endif

/* What other nodes share with a GpuCount node below them. */
#ifndef GPUCOUNT_EXECUTOR_COUNT_NODE_H
#define GPUCOUNT_EXECUTOR_COUNT_NODE_H

#include "executor/executor.h"

#include "executor/bind.h"
#include "executor/privileges.h"

/*
 * The steps of a GpuCount node's job, between which its groupings may be changed. Both allocate in the current
 * context. If either returns NULL there is no job, and the node, run as usual, returns its alternative's rows.
 */
Binding *bind_count_node(PlanState *node);
ResultStore **run_count_job(PlanState *node, Binding *binding);
/* The same in two halves, for a caller that probes the job. */
JobClient *begin_count_job(PlanState *node, Binding *binding);
ResultStore **finish_count_job(PlanState *node, JobClient *client, Program program);

/* For a job whose rows are made from the node's: has it report the blocks that the node read as its own. */
void report_reading(const PlanState *node, JobClient *client);

/*
 * In place of ExecScan(). While a concurrently updated row is rechecked, older minor releases of that take any scan
 * without a relation for a pushed-down join, and never ask it for rows.
 */
TupleTableSlot *next_qualifying_row(ScanState *node, ExecScanAccessMtd next);

#endif

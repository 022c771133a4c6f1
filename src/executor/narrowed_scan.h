/*
 * How many rows a scan fetches, where values that are known only at run time pick its index range or its
 * partitions. The plan's own estimate can be off a thousandfold either way. So the planner is asked again, with the
 * values, about `SELECT FROM <table> WHERE <the conditions that narrow the scan>`. That query is never run.
 */
#ifndef GPUCOUNT_EXECUTOR_NARROWED_SCAN_H
#define GPUCOUNT_EXECUTOR_NARROWED_SCAN_H

#include "nodes/execnodes.h"
#include "nodes/parsenodes.h"

/* Describes it in nodes that a plan can hold. The conditions' columns are those of range table entry 1. */
List *describe_narrowed_scan(const RangeTblEntry *table, List *conditions);
double estimate_narrowed_scan(const List *scan, ExprContext *context);

#endif

/*
 * GpuCountGroups: count(*) over the SELECT DISTINCT that a GpuCount node below it would return. It has that node
 * count the last key's distinct values for each combination of the others, and adds them up, a NULL counting as
 * one.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "executor/count_node.h"

typedef struct GroupsState {
	CustomScanState node;
	bool counted;
	MemoryContext job;
} GroupsState;

static void begin_groups(CustomScanState *node, EState *estate, int flags)
{
	check_may_execute(F_COUNT_);
	((GroupsState *)node)->job =
	    AllocSetContextCreate(CurrentMemoryContext, "gpucount groups", ALLOCSET_DEFAULT_SIZES);
	outerPlanState(node) = ExecInitNode(outerPlan(node->ss.ps.plan), estate, flags);
}

/* The last key becomes an argument, since a distinct count has the fastest strategies. Returns the first aggregate.
 */
static int count_last_key(ProgramBuilder *builder)
{
	Grouping *grouping = builder_last_grouping(builder);
	Expression last = builder_program(builder).keys[grouping->keys.first + --grouping->keys.count].value;

	*grouping = (Grouping){
	    grouping->keys, {grouping->aggregates.first + grouping->aggregates.count}, .limit = PG_UINT64_MAX};
	builder_add_aggregate(builder, AGGREGATE_DISTINCT, last, false);
	builder_add_aggregate(builder, AGGREGATE_COUNT, last, false);
	builder_add_aggregate(builder, AGGREGATE_COUNT, (Expression){0}, false);
	return (int)grouping->keys.count;
}

static PlanState *child_of(PlanState *node)
{
	return IsA(node, SubqueryScanState) ? ((SubqueryScanState *)node)->subplan : outerPlanState(node);
}

/* -1 if the node runs no job. */
static int64 count_in_job(PlanState *count_node)
{
	Binding *binding = bind_count_node(count_node);
	int distinct = binding ? count_last_key(binding->builder) : 0;
	ResultStore **stores = binding ? run_count_job(count_node, binding) : NULL;
	ResultReader reader;
	int64 groups = 0;

	if (!stores)
		return -1;
	for (result_reader_begin(&reader, stores[0]); reader.row; result_reader_advance(&reader))
		groups += reader.row[distinct] + (reader.row[distinct + 1] < reader.row[distinct + 2]);
	result_store_end(reader.store);
	return groups;
}

static int64 count_rows(PlanState *node)
{
	int64 rows = 0;

	for (TupleTableSlot *slot = ExecProcNode(node); !TupIsNull(slot); slot = ExecProcNode(node))
		rows++;
	return rows;
}

static int64 count_groups(PlanState *below, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	int64 groups;

	while (!IsA(below, CustomScanState))
		below = child_of(below);
	groups = count_in_job(below);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(context);
	return groups >= 0 ? groups : count_rows(below);
}

static TupleTableSlot *next_row(ScanState *node)
{
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);

	if (((GroupsState *)node)->counted)
		return slot;
	((GroupsState *)node)->counted = true;
	slot->tts_values[0] = Int64GetDatum(count_groups(outerPlanState(node), ((GroupsState *)node)->job));
	slot->tts_isnull[0] = false;
	return ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *exec_groups(CustomScanState *node)
{
	return next_qualifying_row(&node->ss, next_row);
}

static void end_groups(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

/* The nodes between never run, so they would never pass changed parameters on by themselves. */
static void rescan_groups(CustomScanState *node)
{
	PlanState *below = outerPlanState(node);

	((GroupsState *)node)->counted = false;
	for (; !IsA(below, CustomScanState); below = child_of(below))
		ExecReScan(below);
	ExecReScan(below);
	ExecScanReScan(&node->ss);
}

static const CustomExecMethods groups_exec_methods = {
    .CustomName = "GpuCountGroups",
    .BeginCustomScan = begin_groups,
    .ExecCustomScan = exec_groups,
    .EndCustomScan = end_groups,
    .ReScanCustomScan = rescan_groups,
};

static Node *create_groups_state(CustomScan *scan)
{
	GroupsState *state = (GroupsState *)newNode(sizeof(GroupsState), T_CustomScanState);

	state->node.methods = &groups_exec_methods;
	return (Node *)state;
}

const CustomScanMethods groups_scan_methods = {"GpuCountGroups", create_groups_state};

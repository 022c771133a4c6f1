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
} GroupsState;

static void begin_groups(CustomScanState *node, EState *estate, int flags)
{
	check_may_execute(F_COUNT_);
	outerPlanState(node) = ExecInitNode(outerPlan(node->ss.ps.plan), estate, flags);
}

/* Two passes in place of the plan's one, since a distinct count alone has the fastest strategies. */
static JobSpec counting_spec(const CountPlan *plan)
{
	JobSpec spec = plan->spec;
	CountRequest *distinct = &spec.pass[spec.probes];
	CountRequest *nulls = &spec.pass[spec.passes++];
	TupleColumn *value = &nulls->tuple[distinct->columns - 1];

	distinct->finisher = FINISH_SUMMARY;
	*nulls = *distinct;
	distinct->wanted = MEASURE_BIT(MEASURE_DISTINCT);
	nulls->wanted = MEASURE_BIT(MEASURE_ROWS) | MEASURE_BIT(MEASURE_VALUES);
	value->presence_only = true;
	value->derivation.buckets = 0;
	return spec;
}

static PlanState *child_of(PlanState *node)
{
	return IsA(node, SubqueryScanState) ? ((SubqueryScanState *)node)->subplan : outerPlanState(node);
}

static int64 count_groups(PlanState *below, MemoryContext context)
{
	ResultStore *stores[MAX_PASSES];
	ResultReader reader;
	int64 groups = 0;
	JobSpec spec;

	while (!IsA(below, CustomScanState))
		below = child_of(below);
	spec = counting_spec(count_node_plan(below));
	run_count_job(below, &spec, context, stores);
	for (int pass = spec.probes; pass < spec.passes; pass++) {
		const CountRequest *request = &spec.pass[pass];

		for (result_reader_begin(&reader, stores[pass]); reader.row; result_reader_advance(&reader))
			if (pass == spec.probes)
				groups += result_measure(request, reader.row, MEASURE_DISTINCT);
			else
				groups += result_measure(request, reader.row, MEASURE_ROWS) >
				          result_measure(request, reader.row, MEASURE_VALUES);
		result_store_end(stores[pass]);
	}
	return groups;
}

static TupleTableSlot *next_row(ScanState *node)
{
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);

	if (((GroupsState *)node)->counted)
		return slot;
	((GroupsState *)node)->counted = true;
	slot->tts_values[0] =
	    Int64GetDatum(count_groups(outerPlanState(node), node->ps.ps_ExprContext->ecxt_per_tuple_memory));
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

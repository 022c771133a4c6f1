/* GpuCount: runs the whole job when its first row is asked for, so that the service never waits for a cursor. */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "plan/answer.h"
#include "plan/count_call.h"
#include "plan/feed_node.h"

typedef struct CountState {
	CustomScanState node;
	const CountPlan *plan;
	MemoryContext results;
	Answer answer;
	JobFacts facts; /* of the latest job */
	bool counted;
} CountState;

/* The stock Agg node does this, and we take its place. */
static void check_may_execute(Oid aggregate)
{
	AclResult result = function_aclcheck(aggregate, GetUserId());

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_AGGREGATE, get_func_name(aggregate));
	InvokeFunctionExecuteHook(aggregate);
}

static void begin_count(CustomScanState *node, EState *estate, int flags)
{
	CountState *state = (CountState *)node;
	CustomScan *scan = (CustomScan *)node->ss.ps.plan;

	state->plan = unpack_private(scan->custom_private, PRIVATE_PLAN, NULL);
	state->results = AllocSetContextCreate(CurrentMemoryContext, "gpucount results", ALLOCSET_DEFAULT_SIZES);
	for (int o = 0; o < state->plan->outputs; o++)
		check_may_execute(state->plan->output[o].aggregate);
	outerPlanState(node) =
	    ExecInitNode(outerPlan(scan), estate, flags & ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK));
}

static void run_job(CountState *state)
{
	EState *estate = state->node.ss.ps.state;
	CountCall *call = state->plan->serves_call ? count_call_of(estate->es_param_list_info) : NULL;
	/* Nodes below expect to run in the query's own context. */
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	uint64 worker_batches;
	Counter *counter = run_feed(outerPlanState(state), call && call->cache_only, &worker_batches);

	MemoryContextSwitchTo(call ? call->context : state->results);
	counter_finish(counter, worker_batches, call ? &call->store : state->answer.stores);
	if (call)
		call->served = true;
	else
		answer_begin(&state->answer, state->plan);
	MemoryContextSwitchTo(caller);
	state->facts = last_job;
	state->counted = true;
}

static TupleTableSlot *next_group(ScanState *node)
{
	CountState *state = (CountState *)node;
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);
	MemoryContext caller;

	if (!state->counted)
		run_job(state);
	caller = MemoryContextSwitchTo(node->ps.ps_ExprContext->ecxt_per_tuple_memory);
	if (!state->plan->serves_call)
		answer_next(&state->answer, slot);
	MemoryContextSwitchTo(caller);
	return slot;
}

static bool recheck_group(ScanState *node, TupleTableSlot *slot)
{
	return true;
}

static TupleTableSlot *exec_count(CustomScanState *node)
{
	return ExecScan(&node->ss, next_group, recheck_group);
}

static void end_count(CustomScanState *node)
{
	answer_end(&((CountState *)node)->answer);
	ExecEndNode(outerPlanState(node));
}

static void rescan_count(CustomScanState *node)
{
	CountState *state = (CountState *)node;

	answer_end(&state->answer);
	MemoryContextReset(state->results);
	state->counted = false;
	/* At once, even with changed parameters: a Gather that is passed over would never get to it. */
	ExecReScan(outerPlanState(node));
	ExecScanReScan(&node->ss);
}

static void explain_count(CustomScanState *node, List *ancestors, ExplainState *es)
{
	const JobFacts *facts = &((CountState *)node)->facts;
	const JobReport *report = &facts->report;

	if (!es->analyze || facts->engine[0] == '\0')
		return;
	ExplainPropertyText("Engine", facts->engine, es);
	if (facts->engine_note[0])
		ExplainPropertyText("Engine Note", facts->engine_note, es);
	ExplainPropertyText("Strategy", describe_strategies(report), es);
	ExplainPropertyUInteger("Cached Blocks", NULL, report->cached_blocks, es);
	ExplainPropertyUInteger("Rechecked Blocks", NULL, report->rechecked_blocks, es);
	ExplainPropertyUInteger("Heap Blocks", NULL, report->heap_blocks, es);
	if (facts->cache_note)
		ExplainPropertyText("Cache Note", facts->cache_note, es);
	if (es->timing) {
		ExplainPropertyFloat("Feed Time", "ms", facts->feed_milliseconds, 3, es);
		ExplainPropertyFloat("Count Time", "ms", (double)report->count_microseconds / 1000, 3, es);
		ExplainPropertyFloat("Job Time", "ms", facts->total_milliseconds, 3, es);
	}
}

static const CustomExecMethods count_exec_methods = {
    .CustomName = "GpuCount",
    .BeginCustomScan = begin_count,
    .ExecCustomScan = exec_count,
    .EndCustomScan = end_count,
    .ReScanCustomScan = rescan_count,
    .ExplainCustomScan = explain_count,
};

static Node *create_count_state(CustomScan *scan)
{
	CountState *state = (CountState *)newNode(sizeof(CountState), T_CustomScanState);

	state->node.methods = &count_exec_methods;
	return (Node *)state;
}

const CustomScanMethods count_scan_methods = {"GpuCount", create_count_state};

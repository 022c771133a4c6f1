/* GpuCount: runs the whole job when its first row is asked for, so that the service never waits for a cursor. */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "executor/answer.h"
#include "types/buckets.h"
#include "planner/conditions.h"
#include "executor/count_call.h"
#include "executor/count_node.h"
#include "executor/feed_node.h"
#include "executor/scroll.h"

typedef struct CountState {
	CustomScanState node;
	const CountPlan *plan;
	List *run_time; /* as in CompiledQuery */
	MemoryContext results;
	Answer answer;
	JobFacts facts; /* of the latest job */
	bool counted;
	ScrollBuffer *scroll; /* NULL unless the rows may be read backward */
} CountState;

static void begin_count(CustomScanState *node, EState *estate, int flags)
{
	CountState *state = (CountState *)node;
	CustomScan *scan = (CustomScan *)node->ss.ps.plan;
	int feed_flags = flags & ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK);
	ListCell *cell;

	state->plan = unpack_private(scan->custom_private, PRIVATE_PLAN, NULL);
	state->run_time = ExecInitExprList(scan->custom_exprs, &node->ss.ps);
	state->results = AllocSetContextCreate(CurrentMemoryContext, "gpucount results", ALLOCSET_DEFAULT_SIZES);
	state->scroll = flags & EXEC_FLAG_BACKWARD ? scroll_create(&node->ss.ps) : NULL;
	outerPlanState(node) = ExecInitNode(outerPlan(scan), estate, feed_flags);
	innerPlanState(node) = ExecInitNode(innerPlan(scan), estate, feed_flags);
	foreach (cell, (List *)llast(scan->custom_private))
		check_may_execute(lfirst_oid(cell));
}

static void find_buckets(CountState *state, JobClient *client, uint64 worker_batches, ResultStore **stores)
{
	const JobSpec *spec = &state->plan->spec;

	client_probe(client, worker_batches, stores);
	for (int b = 0; b < spec->probes; b++) {
		client->data.buckets[b] =
		    resolve_buckets(&state->plan->buckets[b], &spec->pass[b], stores[b],
		                    list_nth(state->run_time, (int)spec->conditions.test_count + b),
		                    state->node.ss.ps.ps_ExprContext, &state->answer.bucket_results[b]);
		result_store_end(stores[b]);
	}
}

void run_count_job(PlanState *node, const JobSpec *spec, MemoryContext store_context, ResultStore **stores)
{
	CountState *state = (CountState *)node;
	const CountPlan *plan = state->plan;
	MemoryContext caller = MemoryContextSwitchTo(state->results);
	JobClient *client = client_create(spec, plan_row_bytes(plan), plan->expected_rows);
	uint64 worker_batches;

	client->data.boundaries = resolve_conditions(plan, state->run_time, node->ps_ExprContext, &client->spec);
	/* Nodes below expect to run in the query's own context. */
	MemoryContextSwitchTo(node->state->es_query_cxt);
	worker_batches = run_feeds(node, client, spec->passes == 0);
	MemoryContextSwitchTo(store_context);
	if (spec->probes > 0)
		find_buckets(state, client, worker_batches, stores);
	client_finish(client, worker_batches, stores);
	MemoryContextSwitchTo(caller);
	state->facts = last_job;
}

const CountPlan *count_node_plan(const PlanState *node)
{
	return ((const CountState *)node)->plan;
}

static void run_job(CountState *state)
{
	PlanState *node = &state->node.ss.ps;

	if (state->plan->serves_call) {
		CountCall *call = count_call_of(node->state->es_param_list_info);

		if (!call || call->served)
			raise_call_rerouted();
		run_count_job(node, &state->plan->spec, call->context, &call->store);
		call->served = true;
	} else {
		run_count_job(node, &state->plan->spec, state->results, state->answer.stores);
		answer_begin(&state->answer, state->plan);
	}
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

TupleTableSlot *next_qualifying_row(ScanState *node, ExecScanAccessMtd next)
{
	ExprContext *context = node->ps.ps_ExprContext;

	for (;;) {
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(context);
		context->ecxt_scantuple = next(node);
		if (TupIsNull(context->ecxt_scantuple))
			return NULL;
		if (ExecQual(node->ps.qual, context))
			return node->ps.ps_ProjInfo ? ExecProject(node->ps.ps_ProjInfo) : context->ecxt_scantuple;
		InstrCountFiltered1(node, 1);
	}
}

static TupleTableSlot *next_forward(PlanState *node)
{
	return next_qualifying_row((ScanState *)node, next_group);
}

static TupleTableSlot *exec_count(CustomScanState *node)
{
	ScrollBuffer *scroll = ((CountState *)node)->scroll;

	return scroll ? scroll_next(scroll, &node->ss.ps, next_forward) : next_forward(&node->ss.ps);
}

static void forget_rows(CountState *state)
{
	if (state->scroll)
		scroll_forget(state->scroll);
	answer_end(&state->answer);
}

static void end_count(CustomScanState *node)
{
	forget_rows((CountState *)node);
	ExecEndNode(outerPlanState(node));
	ExecEndNode(innerPlanState(node));
}

static void rescan_count(CustomScanState *node)
{
	CountState *state = (CountState *)node;

	if (state->scroll && !node->ss.ps.chgParam && scroll_rewind(state->scroll))
		return;
	forget_rows(state);
	MemoryContextReset(state->results);
	state->counted = false;
	/* At once, even with changed parameters: a Gather that is passed over would never get to it. */
	ExecReScan(outerPlanState(node));
	if (innerPlanState(node))
		ExecReScan(innerPlanState(node));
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
	if (report->skipped_blocks > 0)
		ExplainPropertyUInteger("Skipped Blocks", NULL, report->skipped_blocks, es);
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

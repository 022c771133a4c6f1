/* GpuCount: runs the whole job when its first row is asked for, so that the service never waits for a cursor. */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "executor/answer.h"
#include "executor/count_call.h"
#include "executor/count_node.h"
#include "executor/explain.h"
#include "executor/feed_node.h"
#include "executor/scroll.h"

typedef struct CountState {
	CustomScanState node;
	const CountPlan *plan;
	List *run_time; /* its custom_exprs */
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

	state->plan = unpack_count_plan(list_nth(scan->custom_private, PRIVATE_PLAN));
	state->run_time = ExecInitExprList(scan->custom_exprs, &node->ss.ps);
	state->results = AllocSetContextCreate(CurrentMemoryContext, "gpucount results", ALLOCSET_DEFAULT_SIZES);
	state->scroll = flags & EXEC_FLAG_BACKWARD ? scroll_create(&node->ss.ps) : NULL;
	outerPlanState(node) = ExecInitNode(outerPlan(scan), estate, feed_flags);
	innerPlanState(node) = ExecInitNode(innerPlan(scan), estate, feed_flags);
	foreach (cell, (List *)list_nth(scan->custom_private, PRIVATE_FUNCTIONS))
		check_may_execute(lfirst_oid(cell));
}

static JobClient *feed_job(CountState *state, const Program *program, bool cache_only)
{
	PlanState *node = &state->node.ss.ps;
	JobClient *client = create_feed_client(node, program);
	/* Nodes below expect to run in the query's own context. */
	MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);

	run_feeds(node, client, cache_only);
	MemoryContextSwitchTo(caller);
	return client;
}

Binding *bind_count_node(PlanState *node)
{
	CountState *state = (CountState *)node;

	return bind_before_rows(state->plan, state->run_time, node->ps_ExprContext);
}

ResultStore **run_count_job(PlanState *node, Binding *binding)
{
	CountState *state = (CountState *)node;
	Program program = opening_program(binding);
	JobClient *client = feed_job(state, &program, false);
	ResultStore **stores;

	program = bind_after_rows(binding, client);
	stores = client_finish(client, &program);
	state->facts = last_job;
	return stores;
}

static void serve_call(CountState *state, Binding *binding)
{
	CountCall *call = count_call_of(state->node.ss.ps.state->es_param_list_info);
	Program program = builder_program(binding->builder);
	JobClient *client;

	if (!call || call->served)
		raise_call_rerouted();
	if (call->cache_only)
		program.filter = (Expression){0};
	else
		program = tuple_count_program(call->count, binding->builder, state->plan->call_inputs);
	client = feed_job(state, &program, call->cache_only);
	MemoryContextSwitchTo(call->context);
	if (call->cache_only)
		client_finish(client, NULL);
	else
		call->store = tuple_count_finish(call->count, client);
	call->served = true;
}

static void run_job(CountState *state)
{
	PlanState *node = &state->node.ss.ps;
	MemoryContext caller = MemoryContextSwitchTo(state->results);
	Binding *binding = bind_count_node(node);

	if (state->plan->serves_call)
		serve_call(state, binding);
	else
		answer_begin(&state->answer, binding, run_count_job(node, binding));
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
	const CountState *state = (CountState *)node;
	const CountPlan *plan = state->plan;

	explain_scan_columns("Group Key", &node->ss.ps, 0, plan->keys, ancestors, es);
	explain_scan_columns("Aggregates", &node->ss.ps, plan->keys, plan->output_count - plan->keys, ancestors, es);
	explain_job(&state->facts, es);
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

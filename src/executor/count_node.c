/* GpuCount: runs the whole job when its first row is asked for, so that the service never waits for a cursor. */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/memutils.h"

#include "client/counters.h"
#include "compat.h"
#include "executor/alternative.h"
#include "executor/answer.h"
#include "executor/chooser.h"
#include "executor/count_call.h"
#include "executor/count_node.h"
#include "executor/explain.h"
#include "executor/feed_node.h"
#include "executor/scroll.h"
#include "executor/sides.h"

/* Where the rows of the present scan come from. */
typedef enum RowSource {
	ROWS_UNDECIDED,
	ROWS_OF_JOB,
	ROWS_OF_ALTERNATIVE,
} RowSource;

typedef struct CountState {
	CustomScanState node;
	const CountPlan *plan;
	Chooser chooser;
	List *run_time; /* its custom_exprs, as a Binding has them */
	List *formulas;
	List *subqueries;
	List *sides; /* the nodes of its joins */
	bool is_side;
	Bitmapset *run_time_parameters;
	MemoryContext results;
	Answer answer;
	JobFacts facts; /* of the latest job */
	RowSource source;
	Alternative alternative;
	const char *plan_note; /* why the alternative last ran */
	int64 jobs;
	int64 alternative_runs;
	ScrollBuffer *scroll; /* NULL unless the rows may be read backward */
} CountState;

/* The planner has made a part that equals a constant key read it from a group, of which there is none yet. */
static Node *over_inputs(Node *node, void *scan)
{
	const Param *input = (Param *)node;

	if (node && IsA(node, Var))
		return (Node *)list_nth_node(TargetEntry, ((CustomScan *)scan)->custom_scan_tlist,
		                             ((Var *)node)->varattno - 1)
		    ->expr;
	if (node && IsA(node, Param) && input->paramkind == PARAM_SUBLINK)
		return (Node *)makeVar(1, (AttrNumber)(input->paramid + 1), input->paramtype, input->paramtypmod,
		                       input->paramcollid, 0);
	return expression_tree_mutator(node, over_inputs, scan);
}

static void begin_count(CustomScanState *node, EState *estate, int flags)
{
	CountState *state = (CountState *)node;
	CustomScan *scan = (CustomScan *)node->ss.ps.plan;
	int feed_flags = flags & ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK);
	List *expressions = (List *)over_inputs((Node *)scan->custom_exprs, scan);
	ListCell *cell;

	state->plan = unpack_count_plan(list_nth(scan->custom_private, PRIVATE_PLAN));
	state->chooser = (Chooser){&node->ss.ps, unpack_choice_plan(list_nth(scan->custom_private, PRIVATE_CHOICE)),
	                           list_nth(scan->custom_private, PRIVATE_NARROWED_SCAN), .rows_returned = -1};
	state->alternative = alternative_begin(node, state->plan->join_count, feed_flags | (flags & EXEC_FLAG_REWIND),
	                                       state->chooser.plan->rows_needed);
	state->run_time_parameters =
	    contain_subplans((Node *)expressions) ? scan->scan.plan.allParam : pull_paramids((Expr *)expressions);
	state->formulas = list_copy_tail(expressions, state->plan->first_formula);
	state->run_time = ExecInitExprList(list_truncate(expressions, state->plan->first_formula), &node->ss.ps);
	state->chooser.has_alternative = state->alternative.plan != NULL;
	foreach (cell, state->formulas)
		state->subqueries = lappend(state->subqueries,
		                            contain_subplans(lfirst(cell))
		                                ? ExecInitExpr(make_whole_look_up(lfirst(cell))->expression, &node->ss.ps)
		                                : NULL);
	state->results = AllocSetContextCreate(CurrentMemoryContext, "gpucount results", ALLOCSET_DEFAULT_SIZES);
	state->scroll = flags & EXEC_FLAG_BACKWARD ? scroll_create(&node->ss.ps) : NULL;
	outerPlanState(node) = ExecInitNode(outerPlan(scan), estate, feed_flags);
	innerPlanState(node) = ExecInitNode(innerPlan(scan), estate, feed_flags);
	for (int j = 0; j < state->plan->join_count; j++) {
		state->sides = lappend(state->sides, ExecInitNode(list_nth(scan->custom_plans, j), estate, feed_flags));
		((CountState *)llast(state->sides))->is_side = true;
	}
	node->custom_ps = list_copy(state->sides);
	foreach (cell, (List *)list_nth(scan->custom_private, PRIVATE_FUNCTIONS))
		check_may_execute(lfirst_oid(cell));
}

static void use_alternative(CountState *state, DeclineCause cause, const char *note)
{
	/* That of a side is its join's. */
	if (!state->alternative.plan && !state->is_side)
		elog(ERROR, "GpuCount has no plan to fall back on: %s", note);
	if (!state->is_side && state->source != ROWS_OF_ALTERNATIVE && state->alternative_runs++ == 0)
		counters_add_declined(cause);
	state->source = ROWS_OF_ALTERNATIVE;
	state->plan_note = note;
}

static void *follow_chooser(CountState *state)
{
	use_alternative(state, state->chooser.cause, decline_note(state->chooser.cause));
	return NULL;
}

/* NULL if the alternative is to run. */
static JobClient *feed_job(CountState *state, const Program *program, bool cache_only)
{
	PlanState *node = &state->node.ss.ps;
	MemoryContext caller;
	JobClient *client;
	double blocks;
	bool is_worth_it;

	if (!job_is_worth_opening(&state->chooser, program))
		return follow_chooser(state);
	client = create_feed_client(node, program);
	/* Nodes below expect to run in the query's own context. */
	caller = MemoryContextSwitchTo(node->state->es_query_cxt);
	blocks = open_feeds(node, client, cache_only);
	is_worth_it = job_is_worth_reading(&state->chooser, client, blocks);
	if (is_worth_it)
		run_feeds(node, client, blocks, cache_only);
	MemoryContextSwitchTo(caller);
	state->jobs += is_worth_it;
	return is_worth_it ? client : follow_chooser(state);
}

Binding *bind_count_node(PlanState *node)
{
	CountState *state = (CountState *)node;
	Binding *binding;

	if (!job_is_worth_binding(&state->chooser))
		return follow_chooser(state);
	binding = bind_before_rows(state->plan, state->run_time, state->formulas, node->ps_ExprContext);
	binding->subqueries = state->subqueries;
	return binding;
}

static void give_up(CountState *state, const char *why)
{
	ListCell *cell;

	foreach (cell, state->sides) {
		const CountState *side = lfirst(cell);

		if (side->source == ROWS_OF_ALTERNATIVE) {
			state->chooser.cause = side->chooser.cause;
			state->chooser.bypass = side->chooser.bypass;
			follow_chooser(state);
			return;
		}
	}
	if (!state->is_side)
		use_alternative(state, DECLINE_GAVE_UP, why);
	chooser_note_give_up(&state->chooser);
}

/* NULL if the alternative is to run. A job that is given up is still finished, which caches what it has read. */
static JobClient *feed_and_bind(CountState *state, Binding *binding)
{
	Program program = opening_program(binding);
	JobClient *client = feed_job(state, &program, false);
	ListCell *cell;

	if (!client)
		return NULL;
	foreach (cell, state->sides) {
		CountState *side = lfirst(cell);

		side->source = ROWS_UNDECIDED;
		chooser_give_leeway(&state->chooser, &side->chooser);
	}
	load_sides(binding, state->sides, client);
	program = bind_after_rows(binding, client);
	if (!binding->gave_up)
		return client;
	client_finish(client, &program);
	state->facts = last_job;
	last_job.cache_note = "the job was given up for PostgreSQL's plan; EXPLAIN ANALYZE says why";
	give_up(state, binding->gave_up);
	return NULL;
}

JobClient *begin_count_job(PlanState *node, Binding *binding)
{
	return feed_and_bind((CountState *)node, binding);
}

ResultStore **finish_count_job(PlanState *node, JobClient *client, Program program)
{
	ResultStore **stores = client_finish(client, &program);

	((CountState *)node)->facts = last_job;
	return stores;
}

ResultStore **run_count_job(PlanState *node, Binding *binding)
{
	JobClient *client = begin_count_job(node, binding);

	return client ? finish_count_job(node, client, builder_program(binding->builder)) : NULL;
}

void report_reading(const PlanState *node, JobClient *client)
{
	const CountState *state = (const CountState *)node;

	if (state->source == ROWS_OF_JOB)
		client->earlier = &state->facts;
	else
		client->facts.cache_note = state->plan_note;
}

static Program program_of_call(const CountCall *call, const Binding *binding)
{
	const int *planned = binding->plan->call_inputs;
	int inputs[MAX_COUNTED_COLUMNS];

	for (int c = 0; c < MAX_COUNTED_COLUMNS; c++)
		inputs[c] = planned[c] >= 0 ? planned[c] : (int)builder_instruction(binding->builder, ~planned[c])->operand;
	return tuple_count_program(call->count, binding->builder, inputs);
}

static void serve_call(CountState *state, Binding *binding)
{
	CountCall *call = count_call_of(state->node.ss.ps.state->es_param_list_info);
	Program program = builder_program(binding->builder);
	JobClient *client;

	if (!call || call->served)
		raise_call_rerouted();
	if (call->cache_only) {
		program.filter = (Expression){0};
		client = feed_job(state, &program, true);
	} else if (!binding->is_provisional) {
		program = program_of_call(call, binding);
		client = feed_job(state, &program, false);
	} else if ((client = feed_and_bind(state, binding)))
		program_of_call(call, binding);
	if (!client)
		return;
	MemoryContextSwitchTo(call->context);
	if (call->cache_only)
		client_finish(client, NULL);
	else
		call->store = tuple_count_finish(call->count, client);
	call->served = true;
	state->source = ROWS_OF_JOB;
	state->facts = last_job;
}

/* Sets the source of the rows, either way. */
static void try_job(CountState *state)
{
	PlanState *node = &state->node.ss.ps;
	MemoryContext caller = MemoryContextSwitchTo(state->results);
	Binding *binding = bind_count_node(node);
	ResultStore **stores;

	if (binding && state->plan->serves_call)
		serve_call(state, binding);
	else if (binding && (stores = run_count_job(node, binding))) {
		answer_begin(&state->answer, binding, stores);
		state->source = ROWS_OF_JOB;
	}
	MemoryContextSwitchTo(caller);
}

static TupleTableSlot *next_group(ScanState *node)
{
	CountState *state = (CountState *)node;
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);
	MemoryContext caller;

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

/* Those that the alternative has returned. The select list may be volatile, so it is not evaluated again. */
static void skip_rows(CountState *state, int64 rows)
{
	ProjectionInfo *projection = state->node.ss.ps.ps_ProjInfo;

	state->node.ss.ps.ps_ProjInfo = NULL;
	while (rows-- > 0)
		next_qualifying_row(&state->node.ss, next_group);
	state->node.ss.ps.ps_ProjInfo = projection;
}

static TupleTableSlot *next_forward(PlanState *node)
{
	CountState *state = (CountState *)node;
	Chooser *chooser = &state->chooser;
	TupleTableSlot *slot;

	if (state->source == ROWS_UNDECIDED && chooser_begins_with_alternative(chooser))
		follow_chooser(state);
	else if (state->source == ROWS_UNDECIDED ||
	         (state->source == ROWS_OF_ALTERNATIVE && chooser_wants_review(chooser))) {
		try_job(state);
		if (state->source == ROWS_OF_JOB)
			skip_rows(state, chooser->rows_returned);
	}
	if (state->source == ROWS_OF_JOB)
		return next_qualifying_row(&state->node.ss, next_group);
	slot = alternative_next(&state->alternative);
	if (TupIsNull(slot))
		chooser->rows_returned = -1;
	else if (chooser->rows_returned >= 0)
		chooser->rows_returned++;
	return slot;
}

static TupleTableSlot *exec_count(CustomScanState *node)
{
	ScrollBuffer *scroll = ((CountState *)node)->scroll;

	return scroll ? scroll_next(scroll, &node->ss.ps, next_forward) : next_forward(&node->ss.ps);
}

static void end_count(CustomScanState *node)
{
	CountState *state = (CountState *)node;
	ListCell *cell;

	if (state->scroll)
		scroll_forget(state->scroll);
	answer_end(&state->answer);
	foreach (cell, state->sides)
		ExecEndNode(lfirst(cell));
	ExecEndNode(outerPlanState(node));
	ExecEndNode(innerPlanState(node));
	ExecEndNode(state->alternative.state);
}

/* A parameter that only HAVING or the select list has leaves the groups as they are. */
static bool groups_still_hold(const CountState *state)
{
	const PlanState *node = &state->node.ss.ps;
	ListCell *cell;

	foreach (cell, state->sides)
		if (bms_overlap(node->chgParam, ((PlanState *)lfirst(cell))->plan->allParam))
			return false;
	return state->answer.binding && state->chooser.plan->is_repeatable &&
	       !bms_overlap(node->chgParam, state->run_time_parameters) && !outerPlanState(node)->chgParam &&
	       !(innerPlanState(node) && innerPlanState(node)->chgParam);
}

static void rescan_count(CustomScanState *node)
{
	CountState *state = (CountState *)node;
	ListCell *cell;

	if (state->scroll && !node->ss.ps.chgParam && scroll_rewind(state->scroll))
		return;
	if (state->scroll)
		scroll_forget(state->scroll);
	alternative_rescan(&state->alternative);
	if (groups_still_hold(state)) {
		answer_rewind(&state->answer);
		return;
	}
	answer_end(&state->answer);
	MemoryContextReset(state->results);
	state->source = ROWS_UNDECIDED;
	/* At once, even with changed parameters: a Gather that is passed over would never get to it. */
	ExecReScan(outerPlanState(node));
	if (innerPlanState(node))
		ExecReScan(innerPlanState(node));
	foreach (cell, state->sides) {
		UpdateChangedParamSet(lfirst(cell), node->ss.ps.chgParam);
		ExecReScan(lfirst(cell));
	}
	ExecScanReScan(&node->ss);
}

static void explain_count(CustomScanState *node, List *ancestors, ExplainState *es)
{
	const CountState *state = (CountState *)node;
	const CountPlan *plan = state->plan;

	explain_scan_columns("Group Key", &node->ss.ps, 0, plan->keys, ancestors, es);
	if (plan->first_result > 0)
		ExplainPropertyInteger("Grouped Subqueries", NULL, plan->first_result, es);
	if (plan->set_count > 1)
		ExplainPropertyInteger("Grouping Sets", NULL, plan->set_count, es);
	explain_scan_columns("Aggregates", &node->ss.ps, plan->keys, plan->output_count - plan->keys, ancestors, es);
	explain_joins(plan, feed_below(&node->ss.ps), lcons(node->ss.ps.plan, list_copy(ancestors)), es);
	if (state->alternative_runs > 0) {
		ExplainPropertyInteger("Jobs", NULL, state->jobs, es);
		ExplainPropertyInteger("Alternative Runs", NULL, state->alternative_runs, es);
		ExplainPropertyText("Plan Note", state->plan_note, es);
		if (state->jobs == 0 && state->chooser.cause == DECLINE_CACHE_BYPASSED)
			ExplainPropertyText("Cache Note", state->chooser.bypass, es);
	}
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

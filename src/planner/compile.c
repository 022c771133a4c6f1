#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "program/totals.h"
#include "types/integer_types.h"
#include "types/buckets.h"
#include "planner/compile.h"
#include "planner/conditions.h"

typedef struct Compiler {
	const CountQuery *query;
	CompiledQuery *compiled;
	TupleColumn keys[MAX_GROUP_COLUMNS];
	bool too_large;

	bool for_heap;
	bool needs_expression; /* that the engine cannot evaluate */
	ConditionBuilder conditions;
	uint8 where;
	List *filters; /* those compiled so far, and the first step of each */
	List *filter_steps;
	List *bucketed; /* likewise the expressions of the plan's buckets */
	List *bucket_functions;
	uint8 bucket_inputs[MAX_GROUP_COLUMNS];
} Compiler;

static int input_for(void *context, Expr *expression)
{
	Compiler *compiler = context;
	CompiledQuery *compiled = compiler->compiled;
	JobSpec *spec = &compiled->plan.spec;
	ListCell *cell;

	/* A child may supply a relabelled key without the column beneath it. */
	if (compiler->for_heap && plain_column(expression))
		expression = (Expr *)plain_column(expression);
	else
		compiler->needs_expression = true;
	foreach (cell, compiled->inputs)
		if (equal(lfirst(cell), expression) && !contain_volatile_functions((Node *)expression))
			return foreach_current_index(cell);
	if (spec->columns == MAX_INPUT_COLUMNS) {
		compiler->too_large = true;
		return 0;
	}
	compiled->inputs = lappend(compiled->inputs, expression);
	compiled->plan.widths[spec->columns] = countable_width(base_type_of(expression));
	return spec->columns++;
}

/* Aggregates skip NULLs, so a row that FILTER rejects can stay, as a NULL. */
static Expr *null_unless(Expr *condition, Expr *value)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = condition;
	when->result = value;
	choice->casetype = exprType((Node *)value);
	choice->args = list_make1(when);
	choice->defresult = (Expr *)makeNullConst(choice->casetype, -1, InvalidOid);
	when->location = choice->location = -1;
	return (Expr *)choice;
}

static int position_in(List *list, const void *expression)
{
	ListCell *cell;

	foreach (cell, list)
		if (equal(lfirst(cell), expression))
			return foreach_current_index(cell);
	return -1;
}

static TupleColumn column_for(Compiler *compiler, Expr *expression)
{
	int index = position_in(compiler->bucketed, expression);
	PlannedBuckets planned;
	Expr *of_value;
	Var *column = compiler->for_heap ? match_buckets(expression, &planned, &of_value) : NULL;

	if (!column || (index < 0 && list_length(compiler->bucketed) == MAX_GROUP_COLUMNS))
		return (TupleColumn){.input = input_for(compiler, expression)};
	if (index < 0) {
		index = list_length(compiler->bucketed);
		compiler->bucketed = lappend(compiler->bucketed, expression);
		compiler->bucket_functions = lappend(compiler->bucket_functions, of_value);
		compiler->bucket_inputs[index] = input_for(compiler, (Expr *)column);
		compiler->compiled->plan.buckets[index] = planned;
	}
	return (TupleColumn){.input = compiler->bucket_inputs[index], .derivation = {.buckets = index + 1}};
}

static uint8 condition_for(Compiler *compiler, Expr *filter)
{
	if (position_in(compiler->filters, filter) < 0) {
		compiler->filters = lappend(compiler->filters, filter);
		compiler->filter_steps =
		    lappend_int(compiler->filter_steps, build_condition(&compiler->conditions, list_make1(filter)));
	}
	return list_nth_int(compiler->filter_steps, position_in(compiler->filters, filter));
}

static TupleColumn value_column(Compiler *compiler, const Aggregate *aggregate)
{
	Expr *filter = aggregate->call->aggfilter;
	Expr *value = aggregate->value ? aggregate->value : (Expr *)makeBoolConst(true, false);
	TupleColumn column = {.derivation = {.constant = true}};

	if (filter && !compiler->for_heap)
		column = column_for(compiler, null_unless(filter, value));
	else if (aggregate->value)
		column = column_for(compiler, value);
	if (filter && compiler->for_heap) {
		/* A probe would also see the rows that FILTER keeps the expression from failing on. */
		compiler->needs_expression |= column.derivation.buckets != 0;
		column.derivation.only_if = condition_for(compiler, filter);
	}
	column.descending = aggregate->descending;
	return column;
}

static int add_pass(Compiler *compiler, Finisher finisher, const TupleColumn *value)
{
	JobSpec *spec = &compiler->compiled->plan.spec;
	int keys = compiler->query->key_count;
	CountRequest *request;

	if (spec->passes == MAX_PASSES) {
		compiler->too_large = true;
		return 0;
	}
	request = &spec->pass[spec->passes];
	*request = request_for(finisher, keys + (value ? 1 : 0));
	request->wanted = 0;
	request->where = compiler->where;
	memcpy(request->tuple, compiler->keys, keys * sizeof(TupleColumn));
	if (value)
		request->tuple[keys] = *value;
	return spec->passes++;
}

static int pass_for(Compiler *compiler, Finisher finisher, TupleColumn value)
{
	const JobSpec *spec = &compiler->compiled->plan.spec;

	for (int pass = 0; pass < spec->passes; pass++)
		if (spec->pass[pass].finisher == finisher &&
		    memcmp(&spec->pass[pass].tuple[compiler->query->key_count], &value, sizeof(value)) == 0)
			return pass;
	return add_pass(compiler, finisher, &value);
}

static const struct {
	Finisher finisher;
	OutputKind kind;
	Measure measure;
} answers[] = {
    [ASKS_ROWS] = {FINISH_SUMMARY, OUTPUT_MEASURE, MEASURE_VALUES}, /* with a FILTER */
    [ASKS_VALUES] = {FINISH_SUMMARY, OUTPUT_MEASURE, MEASURE_VALUES},
    [ASKS_DISTINCT_COUNT] = {FINISH_SUMMARY, OUTPUT_MEASURE, MEASURE_DISTINCT},
    [ASKS_MODE] = {FINISH_SUMMARY, OUTPUT_MODE, MEASURE_MODE_COUNT},
    [ASKS_MODE_COUNT] = {FINISH_SUMMARY, OUTPUT_MEASURE, MEASURE_MODE_COUNT},
    [ASKS_MODES] = {FINISH_MODES, OUTPUT_LIST, MEASURE_ROWS},
    [ASKS_DISTINCT_VALUES] = {FINISH_TUPLES, OUTPUT_LIST, MEASURE_ROWS},
    [ASKS_MIN] = {FINISH_SUMMARY, OUTPUT_EXTREME, MEASURE_MIN},
    [ASKS_MAX] = {FINISH_SUMMARY, OUTPUT_EXTREME, MEASURE_MAX},
    [ASKS_SUM] = {FINISH_SUMMARY, OUTPUT_SUM, MEASURE_SUM_LOW},
    [ASKS_AVERAGE] = {FINISH_SUMMARY, OUTPUT_AVERAGE, MEASURE_SUM_LOW},
};

static unsigned measures_for(Measure measure)
{
	return MEASURE_BIT(measure) | (MEASURE_BIT(measure) & ARITHMETIC_MEASURES ? MEASURE_BIT(MEASURE_VALUES) : 0) |
	       (measure == MEASURE_SUM_LOW ? MEASURE_BIT(MEASURE_SUM_HIGH) : 0);
}

static Output compile_aggregate(Compiler *compiler, const Aggregate *aggregate)
{
	Output output = {answers[aggregate->question].kind, answers[aggregate->question].measure};

	output.pass = pass_for(compiler, answers[aggregate->question].finisher, value_column(compiler, aggregate));
	output.value_type = aggregate->value ? base_type_of(aggregate->value) : InvalidOid;
	compiler->compiled->plan.spec.pass[output.pass].wanted |= measures_for(output.measure);
	return output;
}

/* A summary has its group's rows, but a distinct count alone has strategies that are faster by more than a pass. */
static int pass_for_rows(Compiler *compiler)
{
	const JobSpec *spec = &compiler->compiled->plan.spec;
	int keys = compiler->query->key_count;

	for (int pass = 0; pass < spec->passes; pass++)
		if (spec->pass[pass].finisher == FINISH_SUMMARY ? spec->pass[pass].wanted != MEASURE_BIT(MEASURE_DISTINCT)
		                                                : spec->pass[pass].columns == keys)
			return pass;
	if (keys > 0)
		return add_pass(compiler, FINISH_TUPLES, NULL);
	return add_pass(compiler, FINISH_SUMMARY, &(TupleColumn){.input = 0});
}

static bool counts_every_row(const Aggregate *aggregate)
{
	return aggregate->question == ASKS_ROWS && !aggregate->call->aggfilter;
}

static void compile_outputs(Compiler *compiler)
{
	const CountQuery *query = compiler->query;
	CountPlan *plan = &compiler->compiled->plan;

	plan->outputs = query->aggregate_count;
	for (int a = 0; a < plan->outputs; a++)
		if (!counts_every_row(&query->aggregates[a]))
			plan->output[a] = compile_aggregate(compiler, &query->aggregates[a]);
	for (int a = 0; a < plan->outputs; a++) {
		if (counts_every_row(&query->aggregates[a])) {
			plan->output[a] = (Output){OUTPUT_MEASURE, MEASURE_ROWS, pass_for_rows(compiler)};
			plan->spec.pass[plan->output[a].pass].wanted |= MEASURE_BIT(MEASURE_ROWS);
		}
		plan->output[a].aggregate = query->aggregates[a].call->aggfnoid;
		compiler->compiled->scan_list = lappend(compiler->compiled->scan_list, query->aggregates[a].call);
	}
	if (plan->spec.passes == 0)
		pass_for_rows(compiler);

	for (CountRequest *request = plan->spec.pass; request < plan->spec.pass + plan->spec.passes; request++)
		if (wants_only(request, MEASURE_BIT(MEASURE_ROWS) | MEASURE_BIT(MEASURE_VALUES)))
			request->tuple[plan->keys].presence_only = !request->tuple[plan->keys].derivation.buckets;
}

static void move_pass_to_front(CountPlan *plan, int pass)
{
	CountRequest first = plan->spec.pass[0];

	plan->spec.pass[0] = plan->spec.pass[pass];
	plan->spec.pass[pass] = first;
	for (Output *output = plan->output; output < plan->output + plan->outputs; output++)
		output->pass = output->pass == pass ? 0 : output->pass == 0 ? pass : output->pass;
}

/* Passes are matched up by their common order, so several can be ranked only by sharing one's top groups. */
static bool compile_ranking(const CountQuery *query, CountPlan *plan)
{
	const Output *output = &plan->output[query->ranked_by - query->aggregates];

	for (int pass = 0; plan->spec.passes > 1 && pass < plan->spec.passes; pass++)
		if (query->limit > MAX_TOP_GROUPS || !pass_has_row_per_group(plan, &plan->spec.pass[pass]))
			return false;
	move_pass_to_front(plan, output->pass);
	plan->spec.pass[0].ranking = query->ranking;
	plan->spec.pass[0].ranking.measure = output->measure;
	plan->spec.pass[0].limit = query->limit;
	plan->spec.shares_top = plan->spec.passes > 1;
	return true;
}

static void compile_order(const CountQuery *query, CompiledQuery *compiled)
{
	CountPlan *plan = &compiled->plan;

	compiled->sorted = query->sorted_by_keys && (!query->ranked_by || compile_ranking(query, plan));
	for (int pass = 0; compiled->sorted && !query->ranked_by && pass < plan->spec.passes; pass++)
		if (pass_has_row_per_group(plan, &plan->spec.pass[pass]))
			plan->spec.pass[pass].limit = query->limit;
}

static void compile_call(PlannerInfo *root, Compiler *compiler)
{
	const CountCall *call = compiler->query->call;
	JobSpec *spec = &compiler->compiled->plan.spec;

	spec->passes = call->cache_only ? 0 : 1;
	spec->pass[0] = call->request;
	spec->pass[0].where = call->cache_only ? STEP_ACCEPT : compiler->where;
	for (int c = 0; c < call->columns; c++) {
		uint8 input = input_for(compiler, list_nth_node(TargetEntry, root->processed_tlist, c)->expr);

		if (!call->cache_only)
			spec->pass[0].tuple[c].input = input;
	}
	compiler->compiled->plan.serves_call = true;
	compiler->compiled->scan_list = compiler->query->target->exprs;
}

/* Probes are the first passes of a job. */
static void prepend_probes(Compiler *compiler)
{
	CountPlan *plan = &compiler->compiled->plan;
	int probes = list_length(compiler->bucketed);

	if (plan->spec.passes + probes > MAX_PASSES) {
		compiler->too_large = true;
		return;
	}
	memmove(plan->spec.pass + probes, plan->spec.pass, plan->spec.passes * sizeof(CountRequest));
	for (int b = 0; b < probes; b++)
		plan->spec.pass[b] = bucket_probe(&plan->buckets[b], compiler->bucket_inputs[b], compiler->where);
	for (int o = 0; o < plan->outputs; o++)
		plan->output[o].pass += probes;
	plan->spec.passes += probes;
	plan->spec.probes = probes;
	compiler->compiled->run_time = list_concat(compiler->compiled->run_time, compiler->bucket_functions);
}

static bool compile(PlannerInfo *root, Compiler *compiler)
{
	const CountQuery *query = compiler->query;
	CompiledQuery *compiled = compiler->compiled;

	if (query->call)
		compile_call(root, compiler);
	else {
		compiled->plan.keys = query->key_count;
		for (int k = 0; k < query->key_count; k++) {
			compiler->keys[k] = column_for(compiler, query->keys[k].expression);
			compiler->keys[k].descending = query->keys[k].descending;
			compiler->keys[k].nulls_first = query->keys[k].nulls_first;
			compiled->scan_list = lappend(compiled->scan_list, query->keys[k].expression);
		}
		compile_outputs(compiler);
		compile_order(query, compiled);
		prepend_probes(compiler);
	}
	return !compiler->too_large && compiled->plan.spec.columns > 0;
}

HeapObstacle compile_for_heap(PlannerInfo *root, const CountQuery *query, List *where, CompiledQuery *compiled)
{
	Compiler compiler = {.query = query, .compiled = memset(compiled, 0, sizeof(CompiledQuery)), .for_heap = true};
	bool fits;

	compiler.conditions = (ConditionBuilder){&compiled->plan, &compiled->run_time, input_for, &compiler};
	compiler.where = build_condition(&compiler.conditions, where);
	fits = compile(root, &compiler);
	if (compiler.conditions.unsupported)
		return OBSTACLE_FILTER;
	return fits && !compiler.needs_expression ? NO_OBSTACLE : OBSTACLE_EXPRESSION;
}

bool compile_for_child(PlannerInfo *root, const CountQuery *query, CompiledQuery *compiled)
{
	return compile(root, &(Compiler){.query = query, .compiled = memset(compiled, 0, sizeof(CompiledQuery))});
}

#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "feed/integer_types.h"
#include "plan/compile.h"

typedef struct Compiler {
	const CountQuery *query;
	CompiledQuery *compiled;
	TupleColumn keys[MAX_GROUP_COLUMNS];
	bool too_large;
} Compiler;

/* A domain's value is its base type's. */
static Expr *without_relabeling(Expr *expression)
{
	while (IsA(expression, RelabelType) &&
	       base_type_of(((RelabelType *)expression)->arg) == base_type_of(expression))
		expression = ((RelabelType *)expression)->arg;
	return expression;
}

static uint8 input_for(Compiler *compiler, Expr *expression)
{
	CompiledQuery *compiled = compiler->compiled;
	JobSpec *spec = &compiled->plan.spec;
	ListCell *cell;

	expression = without_relabeling(expression);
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

static TupleColumn value_column(Compiler *compiler, const Aggregate *aggregate)
{
	Expr *value = aggregate->value ? aggregate->value : (Expr *)makeBoolConst(true, false);

	if (aggregate->call->aggfilter)
		value = null_unless(aggregate->call->aggfilter, value);
	return (TupleColumn){.input = input_for(compiler, value), .descending = aggregate->descending};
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
};

static Output compile_aggregate(Compiler *compiler, const Aggregate *aggregate)
{
	Output output = {answers[aggregate->question].kind, answers[aggregate->question].measure};

	output.pass = pass_for(compiler, answers[aggregate->question].finisher, value_column(compiler, aggregate));
	output.value_type = aggregate->value ? base_type_of(aggregate->value) : InvalidOid;
	return output;
}

/* Any summary has its group's rows. Without one, the keys are counted by themselves. */
static int pass_for_rows(Compiler *compiler)
{
	const JobSpec *spec = &compiler->compiled->plan.spec;
	int keys = compiler->query->key_count;

	for (int pass = 0; pass < spec->passes; pass++)
		if (spec->pass[pass].finisher == FINISH_SUMMARY || spec->pass[pass].columns == keys)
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
		if (counts_every_row(&query->aggregates[a]))
			plan->output[a] = (Output){OUTPUT_MEASURE, MEASURE_ROWS, pass_for_rows(compiler)};
		plan->output[a].aggregate = query->aggregates[a].call->aggfnoid;
		plan->spec.pass[plan->output[a].pass].wanted |= MEASURE_BIT(plan->output[a].measure);
		compiler->compiled->scan_list = lappend(compiler->compiled->scan_list, query->aggregates[a].call);
	}
	if (plan->spec.passes == 0)
		pass_for_rows(compiler);

	for (CountRequest *request = plan->spec.pass; request < plan->spec.pass + plan->spec.passes; request++)
		if (request->finisher == FINISH_SUMMARY)
			request->tuple[plan->keys].presence_only =
			    !(request->wanted & ~(MEASURE_BIT(MEASURE_ROWS) | MEASURE_BIT(MEASURE_VALUES)));
}

/* Passes are matched up by their common order, so only a lone pass can be ranked. */
static void compile_order(const CountQuery *query, CompiledQuery *compiled)
{
	CountPlan *plan = &compiled->plan;

	compiled->sorted = query->sorted_by_keys && (!query->ranked_by || plan->spec.passes == 1);
	if (!compiled->sorted)
		return;
	if (query->ranked_by)
		plan->spec.pass[0].ranking =
		    (Ranking){true, plan->output[query->ranked_by - query->aggregates].measure, query->ranks_ascending};
	for (CountRequest *request = plan->spec.pass; request < plan->spec.pass + plan->spec.passes; request++)
		if (pass_has_row_per_group(plan, request))
			request->limit = query->limit;
}

static void compile_call(PlannerInfo *root, Compiler *compiler)
{
	const CountCall *call = compiler->query->call;
	JobSpec *spec = &compiler->compiled->plan.spec;

	spec->passes = call->cache_only ? 0 : 1;
	spec->pass[0] = call->request;
	for (int c = 0; c < call->columns; c++) {
		uint8 input = input_for(compiler, list_nth_node(TargetEntry, root->processed_tlist, c)->expr);

		if (!call->cache_only)
			spec->pass[0].tuple[c].input = input;
	}
	compiler->compiled->plan.serves_call = true;
	compiler->compiled->scan_list = compiler->query->target->exprs;
}

bool compile_query(PlannerInfo *root, const CountQuery *query, CompiledQuery *compiled)
{
	Compiler compiler = {query, memset(compiled, 0, sizeof(CompiledQuery))};

	if (query->call) {
		compile_call(root, &compiler);
		return true;
	}
	compiled->plan.keys = query->key_count;
	for (int k = 0; k < query->key_count; k++) {
		const GroupKey *key = &query->keys[k];

		compiler.keys[k] = (TupleColumn){input_for(&compiler, key->expression), key->descending, key->nulls_first};
		compiled->scan_list = lappend(compiled->scan_list, key->expression);
	}
	compile_outputs(&compiler);
	compile_order(query, compiled);
	return !compiler.too_large && compiled->plan.spec.columns > 0;
}

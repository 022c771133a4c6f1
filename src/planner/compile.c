/*
 * A query's first grouping has its keys and scalar aggregates, with as much of HAVING, ORDER BY and LIMIT as the
 * engine can take. Each aggregate that is_listed() has a grouping of its own, by the keys and its value.
 * All of them are then repeated for each grouping set.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "planner/compile_joins.h"
#include "planner/conjuncts.h"
#include "planner/grouping_sets.h"
#include "planner/inner_groups.h"
#include "types/definitions.h"
#include "types/integer_types.h"
#include "types/wide_numbers.h"

/* A key or an argument, of the input's rows or of a subquery's groups. */
static CompiledValue compile_operand(Compiler *compiler, Expr *value, Expr *filter, Need need)
{
	return (compiler->inner ? compile_group_value : compile_value)(compiler, as_evaluated(compiler, value),
	                                                               as_evaluated(compiler, filter), need);
}

/* The number of the next grouping among the query's own. */
static int next_result(const Compiler *compiler)
{
	return (int)builder_program(compiler->program).grouping_count - compiler->compiled->plan.first_result;
}

/* Each grouping set gives grouping() a constant of its own. */
static CompiledValue compile_key(Compiler *compiler, Expr *key, int column)
{
	const Side *side = compiler->query->side;

	if (side)
		return compile_value(compiler, key, NULL, bms_is_member(column, side->ranked) ? NEED_POSITIONS : NEED_IDS);
	if (IsA(key, GroupingFunc))
		return (CompiledValue){.buckets = NO_BUCKETS, NO_CODING};
	/* A type without equality is a key only where the others decide it. */
	return compile_operand(compiler, without_grouping_nulls(compiler->query->root, key), NULL,
	                       can_equate(base_type_of(key), exprCollation((Node *)key)) ? NEED_VALUES : NEED_IDS);
}

/* Once for all groupings, since a volatile key would be another input each time. */
static void compile_keys(Compiler *compiler)
{
	ListCell *cell;

	compiler->keys = palloc(list_length(compiler->query->keys) * sizeof(CompiledValue));
	foreach (cell, compiler->query->keys) {
		Expr *key = ((QueryOrder *)lfirst(cell))->expression;
		int column = foreach_current_index(cell);
		CompiledValue value = compiler->keys[column] = compile_key(compiler, key, column);

		compiler->outputs[column] =
		    (Output){OUTPUT_VALUE, 0, column, base_type_of(key), value.buckets, value.coding};
		if (IsA(key, GroupingFunc))
			compiler->outputs[column].without_rows = grouping_bits(compiler->query, (GroupingFunc *)key, NIL);
	}
}

static void begin_grouping(const Compiler *compiler)
{
	ListCell *cell;

	builder_begin_grouping(compiler->program);
	builder_last_grouping(compiler->program)->source = compiler->compiled->plan.first_result;
	foreach (cell, compiler->query->keys) {
		const QueryOrder *key = lfirst(cell);

		builder_add_key(compiler->program, (OrderedValue){compiler->keys[foreach_current_index(cell)].code,
		                                                  key->descending, key->nulls_first});
	}
}

static int add_spelling(const Compiler *compiler, CompiledValue value)
{
	return value.positions.count > 0
	           ? builder_add_aggregate(compiler->program, AGGREGATE_MIN, value.positions, false)
	           : 0;
}

/* They are read from the first grouping. */
static void spell_keys(const Compiler *compiler)
{
	for (int k = 0; k < list_length(compiler->query->keys) && next_result(compiler) == 1; k++)
		compiler->outputs[k].spelling = add_spelling(compiler, compiler->keys[k]);
}

int add_words(const Compiler *compiler, AggregateKind first, int words, Expression argument)
{
	int column = builder_add_aggregate(compiler->program, first, argument, false);

	for (int word = 1; word < words; word++)
		builder_add_aggregate(compiler->program, first + word, argument, false);
	return column;
}

/* The first column of an aggregate's distinct tuples after the keys. */
static Expression first_distinct_column(const Compiler *compiler)
{
	return builder_column(compiler->program, list_length(compiler->query->keys));
}

/* A row of NULL fields counts, so the tuple starts with a column that is NULL where FILTER rejects the row. */
static Output compile_distinct_rows(Compiler *compiler, const QueryAggregate *aggregate)
{
	Expr *filter = aggregate->call->aggfilter;
	Span tuple = {0};
	int column;
	ListCell *cell;

	if (filter)
		builder_add_distinct(compiler->program, &tuple, compile_operand(compiler, NULL, filter, NEED_NULLS).code);
	foreach (cell, ((RowExpr *)aggregate->value)->args)
		builder_add_distinct(compiler->program, &tuple,
		                     compile_operand(compiler, lfirst(cell), filter, NEED_EQUALITY).code);
	column = builder_add_aggregate(compiler->program, AGGREGATE_COUNT,
	                               filter ? first_distinct_column(compiler) : (Expression){0}, false);
	builder_make_distinct(compiler->program, column, tuple);
	return (Output){OUTPUT_COUNT, 0, column, INT8OID, NO_BUCKETS, NO_CODING};
}

static Output compile_scalar(Compiler *compiler, const QueryAggregate *aggregate, Expression *argument)
{
	static const AggregateKind kinds[] = {
	    [FUNCTION_COUNT] = AGGREGATE_COUNT, [FUNCTION_DISTINCT_COUNT] = AGGREGATE_DISTINCT,
	    [FUNCTION_MODE] = AGGREGATE_MODE,   [FUNCTION_MODE_COUNT] = AGGREGATE_MODE_COUNT,
	    [FUNCTION_MIN] = AGGREGATE_MIN,     [FUNCTION_MAX] = AGGREGATE_MAX,
	    [FUNCTION_SUM] = AGGREGATE_SUM,     [FUNCTION_AVERAGE] = AGGREGATE_SUM,
	};
	AggregateKind kind = kinds[aggregate->function];
	CompiledValue value =
	    compile_operand(compiler, aggregate->value, aggregate->call->aggfilter,
	                    kind == AGGREGATE_COUNT                                      ? NEED_NULLS
	                    : kind == AGGREGATE_DISTINCT || kind == AGGREGATE_MODE_COUNT ? NEED_EQUALITY
	                                                                                 : NEED_POSITIONS);
	Output output = {OUTPUT_VALUE, .value_type = getBaseType(aggregate->call->aggtype), value.buckets,
	                 value.coding};

	*argument = value.code;
	if (kind == AGGREGATE_SUM && output.value_type == NUMERICOID) {
		output.kind = aggregate->function == FUNCTION_SUM ? OUTPUT_SUM : OUTPUT_AVERAGE;
		output.column = add_words(compiler, AGGREGATE_SUM_HIGH, SUM_WORDS, value.code);
		if (output.kind == OUTPUT_AVERAGE)
			builder_add_aggregate(compiler->program, AGGREGATE_COUNT, value.code, false);
		return output;
	}
	output.column = builder_add_aggregate(compiler->program, kind, value.code, aggregate->descending);
	if (kind == AGGREGATE_COUNT || kind == AGGREGATE_DISTINCT || kind == AGGREGATE_MODE_COUNT)
		output = (Output){OUTPUT_COUNT, 0, output.column, INT8OID, NO_BUCKETS, NO_CODING};
	return output;
}

static Output compile_total(Compiler *compiler, const QueryAggregate *aggregate, int index)
{
	Output output = {OUTPUT_TOTAL, .value_type = aggregate->call->aggtype, NO_BUCKETS, NO_CODING,
	                 .total = plan_total(aggregate->call->aggfnoid)};
	List *arguments = aggregate->call->args;
	int *formulas = output.total.formulas;

	formulas[0] = formulas[1] = value_formula(compiler, aggregate->value, aggregate->call->aggfilter);
	if (list_length(arguments) == 2)
		formulas[1] =
		    value_formula(compiler, lsecond_node(TargetEntry, arguments)->expr, aggregate->call->aggfilter);
	builder_emit(compiler->program, placeholder(PLACEHOLDER_PRESENCE, index));
	output.column =
	    builder_add_aggregate(compiler->program, AGGREGATE_COUNT, builder_end_expression(compiler->program), false);
	return output;
}

/* A sum or an average with DISTINCT is the plain one, turned to read the distinct tuples. */
static Output compile_unlisted(Compiler *compiler, const QueryAggregate *aggregate, Expression *argument)
{
	Span tuple = {0};
	Output output;

	if (aggregate->function == FUNCTION_DISTINCT_ROWS)
		return compile_distinct_rows(compiler, aggregate);
	output = compile_scalar(compiler, aggregate, argument);
	if (aggregate->call->aggdistinct &&
	    (aggregate->function == FUNCTION_SUM || aggregate->function == FUNCTION_AVERAGE)) {
		builder_add_distinct(compiler->program, &tuple, *argument);
		*argument = first_distinct_column(compiler);
		builder_make_distinct(compiler->program, output.column, tuple);
		for (int column = output.column; builder_aggregate(compiler->program, column); column++)
			builder_aggregate(compiler->program, column)->argument = *argument;
	}
	return output;
}

/* An earlier percentile's result, if that counts the same value; else -1. */
static int find_counts_of(const Compiler *compiler, Expression value)
{
	Program program = builder_program(compiler->program);
	const Grouping *results = program.groupings + compiler->compiled->plan.first_result;

	for (const Output *other = compiler->outputs; other < compiler->outputs + compiler->compiled->plan.output_count;
	     other++)
		if (other->kind == OUTPUT_PERCENTILE &&
		    same_expression(program.keys[results[other->result].keys.first + other->column].value, value))
			return other->result;
	return -1;
}

/* Its list always ascends, so that all percentiles of a value can share it. */
static Output compile_percentile(Compiler *compiler, const QueryAggregate *aggregate)
{
	CompiledValue value = compile_operand(compiler, aggregate->value, aggregate->call->aggfilter, NEED_POSITIONS);
	Expr *fraction = linitial(aggregate->call->aggdirectargs);
	Output output = {OUTPUT_PERCENTILE,
	                 find_counts_of(compiler, value.code),
	                 list_length(compiler->query->keys),
	                 base_type_of(linitial_node(TargetEntry, aggregate->call->args)->expr),
	                 value.buckets,
	                 value.coding,
	                 .percentile = {list_length(compiler->fractions), aggregate->cast,
	                                aggregate->function == FUNCTION_PERCENTILE_CONT, aggregate->descending}};

	if (base_type_of(fraction) != FLOAT8OID) {
		output.percentile.has_array = true;
		output.value_type = get_element_type(aggregate->call->aggtype);
	}
	compiler->fractions = lappend(compiler->fractions, fraction);
	if (output.result < 0) {
		output.result = next_result(compiler);
		begin_grouping(compiler);
		builder_add_key(compiler->program, (OrderedValue){value.code});
		builder_add_aggregate(compiler->program, AGGREGATE_COUNT, (Expression){0}, false);
		spell_keys(compiler);
	}
	return output;
}

static Output compile_list(Compiler *compiler, const QueryAggregate *aggregate)
{
	bool is_array = returns_array(aggregate);
	CompiledValue value = compile_operand(compiler, aggregate->value, aggregate->call->aggfilter, NEED_ORDER);
	Output output = {!is_array                               ? OUTPUT_MODE
	                 : aggregate->function == FUNCTION_MODES ? OUTPUT_MODES
	                                                         : OUTPUT_LIST,
	                 next_result(compiler),
	                 .value_type = is_array ? get_element_type(aggregate->call->aggtype) : aggregate->call->aggtype,
	                 value.buckets, value.coding};

	if (aggregate->function == FUNCTION_OF_DISTINCT) {
		output.kind = OUTPUT_OF_DISTINCT;
		output.aggregate = aggregate->call->aggfnoid;
	}
	begin_grouping(compiler);
	output.column = builder_add_key(compiler->program, (OrderedValue){value.code, aggregate->descending});
	if (output.kind == OUTPUT_MODE || output.kind == OUTPUT_MODES) {
		builder_add_aggregate(compiler->program, AGGREGATE_COUNT, (Expression){0}, false);
		builder_last_grouping(compiler->program)->only_modes = true;
	}
	output.spelling = add_spelling(compiler, value);
	spell_keys(compiler);
	return output;
}

/* The results are matched up by their common order, so beside a list the engine drops and ranks no groups. */
static void compile_groupings(Compiler *compiler)
{
	const CountQuery *query = compiler->query;
	int keys = list_length(query->keys);
	int lists = 0;
	ListCell *cell;

	compile_keys(compiler);
	foreach (cell, query->aggregates)
		lists += is_listed(lfirst(cell));
	if (lists == 0 || lists < list_length(query->aggregates))
		begin_grouping(compiler);
	foreach (cell, query->aggregates)
		if (((QueryAggregate *)lfirst(cell))->function == FUNCTION_TOTAL)
			compiler->outputs[keys + foreach_current_index(cell)] =
			    compile_total(compiler, lfirst(cell), keys + foreach_current_index(cell));
		else if (!is_listed(lfirst(cell)))
			compiler->outputs[keys + foreach_current_index(cell)] =
			    compile_unlisted(compiler, lfirst(cell), &compiler->arguments[foreach_current_index(cell)]);
	spell_keys(compiler);
	compiler->compiled->sorted =
	    query->sortable && (lists == 0 || !query->order) && !query->sets && !orders_by_total(query);
	if (lists == 0 && keys > 0) {
		compiler->has_all_of_having = compile_having(compiler);
		if (query->limit < PG_UINT64_MAX || !orders_by_total(query))
			compile_order(compiler);
		if (query->sortable && compiler->has_all_of_having)
			builder_last_grouping(compiler->program)->limit = query->limit;
	}
	foreach (cell, query->aggregates)
		if (is_listed(lfirst(cell)))
			compiler->outputs[keys + foreach_current_index(cell)] =
			    (is_percentile(lfirst(cell)) ? compile_percentile : compile_list)(compiler, lfirst(cell));
}

static void compile_query(Compiler *compiler);

/* It has one grouping, and no node will test its groups. */
static void compile_inner_query(Compiler *compiler)
{
	const CountQuery *outer = compiler->query;
	InnerGroups *inner = palloc(sizeof(InnerGroups));

	compiler->query = outer->inner;
	compile_query(compiler);
	if (!compiler->has_all_of_having)
		compiler->obstacle = OBSTACLE_FILTER;
	*inner = (InnerGroups){outer->inner, compiler->outputs};
	compiler->inner = inner;
	compiler->query = outer;
	compiler->compiled->plan.first_result++;
}

static void compile_query(Compiler *compiler)
{
	const CountQuery *query = compiler->query;
	CompiledQuery *compiled = compiler->compiled;
	ListCell *cell;

	if (query->inner)
		compile_inner_query(compiler);
	compiled->scan_list = NIL;
	foreach (cell, query->keys)
		compiled->scan_list = lappend(compiled->scan_list, ((QueryOrder *)lfirst(cell))->expression);
	foreach (cell, query->aggregates)
		compiled->scan_list = lappend(compiled->scan_list, ((QueryAggregate *)lfirst(cell))->call);
	compiled->plan.keys = list_length(query->keys);
	compiled->plan.output_count = list_length(compiled->scan_list);
	compiled->plan.outputs = compiler->outputs = palloc0(compiled->plan.output_count * sizeof(Output));
	compiler->arguments = palloc(list_length(query->aggregates) * sizeof(Expression));
	compile_groupings(compiler);
	repeat_for_sets(query, compiler->program, &compiled->plan);
}

static void compile_call(PlannerInfo *root, Compiler *compiler)
{
	const CountCall *call = compiler->query->call;
	CountPlan *plan = &compiler->compiled->plan;

	for (int c = 0; c < call->columns; c++) {
		Expr *column = list_nth_node(TargetEntry, root->processed_tlist, c)->expr;

		/* Only to be cached, a column need not be one that can be grouped by, so that query counts it. */
		if (call->cache_only)
			input_for(compiler, linitial_node(TargetEntry, castNode(Aggref, column)->args)->expr);
		else if (compiler->for_heap && !plain_column(column))
			plan->call_inputs[c] = ~(int)compile_value(compiler, column, NULL, NEED_VALUES).code.first;
		else
			plan->call_inputs[c] = input_for(compiler, column);
	}
	plan->serves_call = true;
	compiler->compiled->scan_list = compiler->query->target->exprs;
}

/* False if the program passes a limit, or has nothing to compute. */
static bool compile(PlannerInfo *root, Compiler *compiler)
{
	CompiledQuery *compiled = compiler->compiled;
	ConditionBuilder *conditions = &compiler->conditions;
	CountPlan *plan = &compiled->plan;
	List *formulas;

	compiler->program = builder_create(NULL);
	compiler->root = compiler->query->inner ? compiler->query->inner->root : root;
	*conditions = conditions_over(compiler->program, find_input_subject, compiler);
	conditions->columns = compiler->for_heap ? &compiled->inputs : NULL;
	initStringInfo(&compiler->filter_code);
	initStringInfo(&compiler->buckets);
	initStringInfo(&compiler->formulas);
	compile_where(compiler);
	if (compiled->star)
		compile_joins(compiler);
	if (compiler->query->call)
		compile_call(root, compiler);
	else
		compile_query(compiler);
	formulas = formulas_over_inputs(compiler);

	plan->codings = (PlannedCoding *)conditions->codings.data;
	plan->coding_count = item_count(&conditions->codings, PlannedCoding);
	for (int c = 0; c < plan->coding_count; c++)
		root->glob->relationOids = list_concat(root->glob->relationOids, defining_relations(plan->codings[c].type));
	for (int c = 0; c < plan->coding_count; c++)
		if (plan->codings[c].input >= 0)
			compiled->valued = bms_add_member(compiled->valued, plan->codings[c].input);
	if (compiler->query->call)
		compiled->valued = bms_add_range(compiled->valued, 0, list_length(compiled->inputs) - 1);
	for (int map = 0; map < 2 * plan->coding_count; map++)
		append_item(&compiler->program->maps, ((IdMap){map / 2, map % 2}));
	plan->program = builder_program(compiler->program);
	plan->sources = (TableSource *)conditions->sources.data;
	plan->source_count = item_count(&conditions->sources, TableSource);
	plan->tests = (PlannedTest *)conditions->tests.data;
	plan->test_count = list_length(conditions->operands);
	plan->buckets = (PlannedBuckets *)compiler->buckets.data;
	plan->bucket_count = list_length(compiler->bucketed);
	compiled->run_time = list_concat(conditions->operands, compiler->bucket_functions);
	plan->first_fraction = list_length(compiled->run_time);
	compiled->run_time = list_concat(compiled->run_time, compiler->fractions);
	plan->first_formula = list_length(compiled->run_time);
	compiled->run_time = list_concat(compiled->run_time, formulas);
	plan->formulas = (PlannedFormula *)compiler->formulas.data;
	plan->formula_count = list_length(formulas);
	plan->may_give_up = formulas != NIL;
	/* The executor adds a copy of the filter and a few instructions for each probe, and a grouping for each. */
	return program_is_valid(&plan->program) && plan->bucket_count <= MAX_GROUPINGS &&
	       plan->program.instruction_count + plan->program.filter.count + 4 * (plan->bucket_count + 2) <=
	           MAX_INSTRUCTIONS &&
	       list_length(compiled->scan_list) <= MaxTupleAttributeNumber;
}

HeapObstacle compile_for_heap(PlannerInfo *root, const CountQuery *query, List *where, Star *star,
                              CompiledQuery *compiled)
{
	Compiler compiler = {query, compiled, .for_heap = true};
	bool fits;

	*compiled = (CompiledQuery){.where = where, .star = star};
	fits = compile(root, &compiler);
	return fits || compiler.obstacle != NO_OBSTACLE ? compiler.obstacle : OBSTACLE_FILTER;
}

bool compile_for_child(PlannerInfo *root, const CountQuery *query, CompiledQuery *compiled)
{
	*compiled = (CompiledQuery){0};
	return compile(root, &(Compiler){query, compiled}) && compiled->inputs;
}

/* The steps from a job's rows to a grouping's answer, written once for both engines. */
#include "engine/evaluate.h"

#include "engine/fractions.h"

/* The last of the columns that an aggregation groups by. */
static Expression last_of_tuple(const GroupingPlan *plan, const Aggregation *aggregation)
{
	int columns = tuple_columns(plan, aggregation);

	return columns > 0 ? tuple_value(plan, aggregation, columns - 1) : (Expression){0};
}

/*
 * A filter like `v <> 0`, where v is counted anyway, would have nearly the whole column copied. Dropping one count
 * afterwards costs nothing. Leaves `nulls` unset for any other filter.
 */
static IgnoredValues values_ignored_by(const Program *program, const GroupingPlan *plans, const Table *source)
{
	Code code = program_code(program);
	const Instruction *test;
	uint32_t below, within;
	ValueRange range;
	int64_t change;
	int column;

	if (program->grouping_count != 1 || plans->aggregation_count != 1 || plans->aggregations->cells > 1 ||
	    program->filter.count != 2)
		return (IgnoredValues){0};
	column = expression_column(&code, last_of_tuple(plans, plans->aggregations));
	test = &code.instructions[program->filter.first + 1];
	if (column < 0 || column != expression_column(&code, (Expression){program->filter.first, 1}) ||
	    test->opcode != OP_TEST || test->null_passes || source->ranges[column].min > source->ranges[column].max)
		return (IgnoredValues){0};
	range = source->ranges[column];
	below = map_value(OP_SEARCH, test, code.constants, range.min);
	within = map_value(OP_SEARCH, test, code.constants, range.max) - below;
	if (within == 0)
		return (IgnoredValues){.nulls = range.has_nulls && passes_test(test, code.constants, range.min)};
	change = code.constants[test->first_constant + below];
	if (!passes_test(test, code.constants, range.min))
		return within == 1 && change - 1 == range.min ? (IgnoredValues){range.min, true, true} : (IgnoredValues){0};
	if (change == range.max ? within == 1
	                        : within == 2 && code.constants[test->first_constant + below + 1] == change + 1)
		return (IgnoredValues){change, true, true};
	return (IgnoredValues){0};
}

/* What the groupings need of the selected rows. */
typedef struct Needs {
	Code code;
	bool *columns;
	Expression *derived;
	int derived_count;
} Needs;

static void mark_columns(const Code *code, Expression expression, bool *columns)
{
	for (uint32_t i = expression.first; i < expression.first + expression.count; i++)
		if (code->instructions[i].opcode == OP_COLUMN)
			columns[code->instructions[i].operand] = true;
}

static void need_as_column(Needs *needs, Expression expression)
{
	int column = expression_column(&needs->code, expression);

	for (int d = 0; column < 0 && d < needs->derived_count; d++)
		if (same_expression(needs->derived[d], expression))
			return;
	if (column >= 0)
		needs->columns[column] = true;
	else
		needs->derived[needs->derived_count++] = expression;
}

/* The arguments of states are evaluated while they are added up, so only the columns that they read are needed. */
static void add_needs(Needs *needs, const GroupingPlan *plan, const Aggregation *aggregation)
{
	for (int c = plan->key_count; c < tuple_columns(plan, aggregation); c++)
		need_as_column(needs, tuple_value(plan, aggregation, c));
	for (const State *state = aggregation->states; state < aggregation->states + aggregation->state_count; state++)
		mark_columns(&needs->code, state->argument, needs->columns);
}

static Selected select_needed(Arena *arena, const Program *program, const GroupingPlan *plans, uint32_t source,
                              Table rows, int weights)
{
	Needs needs = {program_code(program), arena_host(arena, rows.input.columns, sizeof(bool))};
	Selected selected = {rows, needs.code, weights, .first_derived = rows.input.columns};
	size_t most_derived = 0;

	for (const GroupingPlan *plan = plans; plan < plans + program->grouping_count; plan++) {
		most_derived += plan->key_count + plan->aggregation_count;
		for (int a = 0; a < plan->aggregation_count; a++)
			most_derived += plan->aggregations[a].distinct_count;
	}
	selected.derived = needs.derived = arena_host(arena, most_derived, sizeof(Expression));
	if (!arena_ok(arena))
		return selected;
	for (const GroupingPlan *plan = plans; plan < plans + program->grouping_count; plan++) {
		if (plan->grouping->source != source)
			continue;
		for (int k = 0; k < plan->key_count; k++)
			need_as_column(&needs, plan->keys[k].value);
		for (int a = 0; a < plan->aggregation_count; a++)
			add_needs(&needs, plan, &plan->aggregations[a]);
	}
	if (weights >= 0)
		needs.columns[weights] = true;
	selected.ignored = values_ignored_by(program, plans, &rows);
	selected.table = table_select(arena, &rows, &needs.code,
	                              selected.ignored.nulls || source > 0 ? (Expression){0} : program->filter,
	                              needs.columns, needs.derived, needs.derived_count);
	return selected;
}

/* Of the job's columns, those that the steps and all that follows them read. */
static const bool *read_after_filter(Arena *arena, const Program *program, const GroupingPlan *plans, int weights)
{
	bool *columns = arena_host(arena, (size_t)program->columns + 1 + program->step_count, sizeof(bool));
	Code code = program_code(program);

	if (!columns)
		return NULL;
	mark_columns(&code, program->computed_filter, columns);
	for (uint32_t s = 0; s < program->step_count; s++)
		if (program->steps[s].kind == STEP_LOAD)
			columns[program->steps[s].constant] = true;
	for (const GroupingPlan *plan = plans; plan < plans + program->grouping_count; plan++)
		for (int a = 0; plan->grouping->source == 0 && a < plan->aggregation_count; a++) {
			const Aggregation *aggregation = &plan->aggregations[a];

			for (int c = 0; c < tuple_columns(plan, aggregation); c++)
				mark_columns(&code, tuple_value(plan, aggregation, c), columns);
			for (int s = 0; s < aggregation->state_count; s++)
				mark_columns(&code, aggregation->states[s].argument, columns);
		}
	if (weights >= 0)
		columns[weights] = true;
	return columns;
}

/* The filter comes first, so that nothing is computed for the rows that it rejects. */
Selected select_for(Arena *arena, const Program *program, const GroupingPlan *plans, uint32_t source, Table rows,
                    int weights)
{
	Computation computation = program_computation(program);
	Code code = program_code(program);
	Program rest = *program;
	Table table;

	if (source > 0 || (computation.step_count == 0 && program->computed_filter.count == 0))
		return select_needed(arena, program, plans, source, rows, weights);
	table = table_select(arena, &rows, &code, program->filter, read_after_filter(arena, program, plans, weights),
	                     NULL, 0);
	table = table_compute(arena, &table, &computation, (int)program->columns);
	rest.filter = program->computed_filter;
	return select_needed(arena, &rest, plans, source, table,
	                     weights < (int)program->columns ? weights : table.input.columns - 1);
}

static uint32_t column_of(const Selected *selected, Expression expression)
{
	int column = expression_column(&selected->code, expression);
	int d = 0;

	while (column < 0 && !same_expression(selected->derived[d], expression))
		d++;
	return column < 0 ? selected->first_derived + d : column;
}

/* No group stands for more rows. */
static int64_t most_rows(const Selected *selected)
{
	__int128_t rows = selected->table.rows;

	if (selected->weights >= 0 && rows > 0)
		rows *= selected->table.ranges[selected->weights].max;
	return rows > 0 && rows < INT64_MAX ? (int64_t)rows : INT64_MAX;
}

/* The states without those that must stay zero, and with the sums marked that cannot carry. */
static void choose_states(Arena *arena, const Selected *selected, const Aggregation *aggregation,
                          GroupRequest *request)
{
	State *states = arena_host(arena, aggregation->state_count, sizeof(State));

	for (int s = 0; states && s < aggregation->state_count; s++) {
		State state = aggregation->states[s];
		ValueRange range = expression_range(&selected->code, state.argument, selected->table.ranges);

		state.never_carries =
		    range.min >= 0 && finished_range(AGGREGATE_SUM_HIGH, range, most_rows(selected)).max == 0;
		if (state.kind != STATE_NULLS || range.has_nulls)
			states[request->state_count++] = state;
	}
	request->states = states;
}

/* The one scan of an aggregation. The request has its hints. */
static Groups scan_rows(Arena *arena, const Selected *selected, const GroupingPlan *plan,
                        const Aggregation *aggregation, GroupRequest request)
{
	SortKey *tuple = tuple_order(arena, plan, aggregation);
	int columns = tuple_columns(plan, aggregation);

	for (int c = 0; tuple && c < columns; c++)
		tuple[c].column = column_of(selected, tuple_value(plan, aggregation, c));
	request.code = selected->code;
	request.cells = aggregation->cells;
	request.weights = selected->weights;
	request.ignored = selected->ignored;
	choose_states(arena, selected, aggregation, &request);
	return table_group(arena, &selected->table, tuple, columns, request);
}

/* Groups (keys, value, count) rows by their keys. It is no scan of the job's rows, so EXPLAIN does not name it. */
static Groups summarize(Arena *arena, const Table *tuples, const SortKey *keys, int key_count,
                        const Aggregation *aggregation, uint8_t *mode_marks)
{
	Instruction value = {OP_COLUMN, .operand = key_count};
	EngineCall *call = arena->call;
	uint32_t strategies = call->strategies;
	bool has_mode = mode_marks || aggregation->summary == SUMMARY_MODE;
	State states[SUMMARY_STATES];
	Groups groups;

	summary_states(aggregation->descending, states);
	groups = table_group(arena, tuples, keys, key_count,
	                     (GroupRequest){.code = {&value, NULL, 1, 0},
	                                    states,
	                                    SUMMARY_STATES - !has_mode,
	                                    SUMMARY_CELLS,
	                                    has_mode ? key_count + 1 : -1,
	                                    mode_marks});
	call->strategies = strategies;
	return groups;
}

/* Like summarize(), for `distinct_by`. The tuples become the selected rows. */
static Groups total_tuples(Arena *arena, Selected *selected, const Groups *tuples, const GroupingPlan *plan,
                           const Aggregation *totals)
{
	GroupRequest request = {.code = selected->code, .cells = totals->cells, .weights = -1};
	uint32_t strategies = arena->call->strategies;
	Groups groups;

	*selected = (Selected){table_unpack(arena, tuples, tuples->layout.columns, NULL, NULL, 0), selected->code, -1};
	choose_states(arena, selected, totals, &request);
	groups = table_group(arena, &selected->table, key_order(plan), plan->key_count, request);
	arena->call->strategies = strategies;
	return groups;
}

/* How many of the largest counts decide the answer; 0 if others matter too. */
static uint32_t top_counts(const GroupingPlan *plan)
{
	const Grouping *grouping = plan->grouping;

	return plan->aggregation_count == 1 && tuple_columns(plan, plan->aggregations) == plan->key_count &&
	               plan->aggregations->cells == 1 && grouping->having.count == 0 && !grouping->only_modes &&
	               grouping->order.count > 0 &&
	               plan->order->column - plan->key_count < grouping->aggregates.count && plan->order->descending &&
	               grouping->limit <= ENGINE_MAX_ROWS
	           ? grouping->limit
	           : 0;
}

static bool needs_order(const GroupingPlan *plan)
{
	return !plan->may_be_unordered || plan->grouping->order.count > 0 || plan->grouping->limit != UINT64_MAX;
}

/* The keys and the aggregation's aggregates. */
static Table aggregate(Arena *arena, const Selected *selected, const GroupingPlan *plan,
                       const Aggregation *aggregation, bool *sorted)
{
	Arena scratch = arena_beside(arena);
	ValueRange *ranges = arena_host(arena, aggregation->finisher_count, sizeof(ValueRange));
	GroupRequest request = {.summary = aggregation->summary, .top = top_counts(plan)};
	Selected tuples = *selected;
	Groups groups;
	Table table;

	request.will_be_sorted = tuple_columns(plan, aggregation) == plan->key_count && request.top == 0 &&
	                         needs_order(plan) && plan->grouping->order.count == 0 &&
	                         plan->grouping->having.count == 0;
	groups = scan_rows(&scratch, selected, plan, aggregation, request);
	if (aggregation->summary != SUMMARY_NONE && !groups.summarized && arena_ok(arena)) {
		Arena counts = scratch;

		scratch = arena_beside(arena);
		table = table_unpack(&scratch, &groups, plan->key_count + 1, &(Finisher){.kind = RAW_CELL},
		                     &(ValueRange){0, most_rows(selected)}, 1);
		arena_release(&counts);
		groups = summarize(&scratch, &table, key_order(plan), plan->key_count, aggregation, NULL);
	}
	if (aggregation->of_tuples && arena_ok(arena)) {
		groups = total_tuples(&scratch, &tuples, &groups, plan, aggregation->of_tuples);
		selected = &tuples;
	}
	for (int f = 0; arena_ok(arena) && f < aggregation->finisher_count; f++) {
		const Aggregate *wanted = &plan->aggregates[aggregation->aggregates[f]];
		ValueRange arguments = aggregation->summary != SUMMARY_NONE
		                           ? selected->table.ranges[column_of(selected, aggregation->value)]
		                           : expression_range(&selected->code, wanted->argument, selected->table.ranges);

		ranges[f] = finished_range((int)wanted->kind, arguments, most_rows(selected));
	}
	table =
	    table_unpack(arena, &groups, plan->key_count, aggregation->finishers, ranges, aggregation->finisher_count);
	*sorted = groups.sorted;
	arena_release(&scratch);
	return table;
}

/*
 * Every aggregation has every group, so once they are in one order their columns can stand side by side. They are
 * in one engine's memory too, since group() decides that by the number of groups alone.
 */
static Table join_aggregations(Arena *arena, const Selected *selected, const GroupingPlan *plan, bool *sorted)
{
	Vector *vectors = arena_host(arena, plan->columns, sizeof(Vector));
	Table table = {arena->engine};

	for (const Aggregation *aggregation = plan->aggregations;
	     aggregation < plan->aggregations + plan->aggregation_count && arena_ok(arena); aggregation++) {
		Arena scratch = arena_beside(arena);

		table = aggregate(&scratch, selected, plan, aggregation, sorted);
		if (!*sorted && plan->aggregation_count > 1) {
			table = table_order(arena, &table, key_order(plan), plan->key_count, UINT64_MAX);
			*sorted = true;
			arena_release(&scratch);
		}
		arena_absorb(arena, &scratch);
		for (int c = 0; c < table.input.columns; c++)
			vectors[c < plan->key_count ? c : plan->key_count + (int)aggregation->aggregates[c - plan->key_count]] =
			    table.input.vectors[c];
	}
	return table_of_vectors(arena, table.engine, vectors, plan->columns, table.rows);
}

static Table keep_modes(Arena *arena, const Table *counts, const GroupingPlan *plan)
{
	static const int64_t one = 1;
	Instruction is_marked[] = {{OP_COLUMN, .operand = plan->columns}, {OP_TEST, .constants = 1}};
	uint8_t *marks = arena_engine(arena, counts->engine, counts->rows);
	Vector *vectors = arena_host(arena, plan->columns + 1, sizeof(Vector));
	Table marked;

	summarize(arena, counts, key_order(plan), plan->key_count - 1, plan->aggregations, marks);
	for (int c = 0; arena_ok(arena) && c <= plan->columns; c++)
		vectors[c] = c < plan->columns ? counts->input.vectors[c] : (Vector){marks, NULL, 0, {0, 1}, 1};
	marked = table_of_vectors(arena, counts->engine, vectors, plan->columns + 1, counts->rows);
	return table_select(arena, &marked, &(Code){is_marked, &one, 2, 1}, (Expression){0, 2}, NULL, NULL, 0);
}

Table evaluate_grouping(Arena *arena, const Selected *selected, const GroupingPlan *plan)
{
	const Grouping *grouping = plan->grouping;
	Arena scratch = arena_beside(arena);
	bool sorted = false;
	Table table = join_aggregations(&scratch, selected, plan, &sorted);

	if (grouping->only_modes)
		table = keep_modes(&scratch, &table, plan);
	table = table_select(&scratch, &table, &selected->code, grouping->having, NULL, plan->sorted_by,
	                     plan->sorted_by_count);
	if (!needs_order(plan) || table.rows == 0) {
		arena_absorb(arena, &scratch);
		return table;
	}
	if (sorted && !grouping->only_modes && grouping->having.count == 0 && grouping->order.count == 0) {
		table.rows = table.rows < grouping->limit ? table.rows : grouping->limit;
		arena_absorb(arena, &scratch);
	} else {
		table = table_order(arena, &table, plan->order, plan->order_count, grouping->limit);
		arena_release(&scratch);
		table = table_to_host_if_small(arena, &table);
	}
	if (grouping->fractions.count > 0 && arena_ok(arena))
		table = keep_fractions(arena, &table, plan, selected->code.constants + grouping->fractions.first);
	/* Without the columns that were added on the way. */
	return table_of_vectors(arena, table.engine, table.input.vectors, plan->columns, table.rows);
}

Table evaluate_part(Arena *arena, const Selected *selected, const GroupingPlan *plan,
                    const Aggregation *aggregation)
{
	Arena scratch = arena_beside(arena);
	Arena unsorted = arena_beside(arena);
	int columns = tuple_columns(plan, aggregation);
	Groups groups = scan_rows(&scratch, selected, plan, aggregation, (GroupRequest){.will_be_sorted = true});
	Finisher *finishers = arena_host(&scratch, aggregation->cells, sizeof(Finisher));
	ValueRange *ranges = arena_host(&scratch, aggregation->cells, sizeof(ValueRange));
	Table table;

	for (int cell = 0; arena_ok(arena) && cell < aggregation->cells; cell++) {
		finishers[cell] = (Finisher){.kind = RAW_CELL, .cell = cell};
		ranges[cell] =
		    finished_range(cell == ROWS_CELL ? AGGREGATE_COUNT : RAW_CELL, (ValueRange){0}, most_rows(selected));
	}
	table =
	    table_unpack(groups.sorted ? arena : &unsorted, &groups, columns, finishers, ranges, aggregation->cells);
	arena_release(&scratch);
	if (!groups.sorted) {
		table = table_order(arena, &table, tuple_order(&unsorted, plan, aggregation), columns, UINT64_MAX);
		table = table_to_host_if_small(arena, &table);
	}
	arena_release(&unsorted);
	return table;
}

Table evaluate_segment_bounds(Arena *arena, const Input *input)
{
	Engine *engine = arena->engine;
	uint32_t rows = input_rows(input);
	Vector *ends = arena_host(arena, 2, sizeof(Vector));

	for (int c = 0; ends && c < 2; c++)
		ends[c] = (Vector){arena_engine(arena, engine, ((size_t)rows + 1) * sizeof(uint32_t)),
		                   NULL,
		                   0,
		                   {1, rows},
		                   sizeof(uint32_t)};
	if (ends && arena_ok(arena) && rows > 0)
		*arena->status =
		    engine->ops->find_segment_bounds(engine, arena->call, input, ends[0].values, ends[1].values);
	return table_of_vectors(arena, engine, ends, 2, rows);
}

/* See formulas.h. */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "client/interner.h"
#include "executor/formulas.h"
#include "formulas/look_up.h"
#include "types/wide_numbers.h"

typedef struct Formula {
	Term *term;
	bool is_whole;
	int coding; /* among the binding's */

	/* Of the latest round. */
	Lowered value;
	StepId encoded;
	StepId outcome;     /* the same, but NULL for the rows that do not reach it */
	StepId passes;      /* of a condition: true where a row reaches it and it holds, and never a fault */
	StepId matched_row; /* of a join that has yet to learn which rows of its side have a match; else -1 */
	List *open_look_ups;
	bool has_stopped_rows; /* the probe has shown that it has, or a formula on the way to it */
} Formula;

typedef struct Solver {
	Binding *binding;
	JobClient *client;
	const ValueRange *ranges;
	Formula *formulas;
	int count;
	int last_conjunct; /* or join */
	int joins_lowered;
	uint8 *is_matched; /* by row of a preserved side, once a probe has shown it */
	Lowering lowering;
} Solver;

static const char too_large[] = "the query's expressions take more steps than the engine allows";

static Coding *describe_inputs(JobClient *client)
{
	Coding *inputs = palloc0(client->program.columns * sizeof(Coding));

	for (int c = 0; client->types && c < (int)client->program.columns; c++) {
		const DictionaryView *view =
		    client->types[c].encoding == ENCODING_DICTIONARY ? client_dictionary(client, c, 0) : NULL;

		inputs[c] = (Coding){.stored = client->types[c],
		                     view ? &view->file : NULL,
		                     .count = view ? view->count : 0,
		                     .scale = client->types[c].scale};
	}
	return inputs;
}

/* Every look-up starts empty, since a fault has kept rows from them. */
static void make_terms(Solver *solver)
{
	MemoryContext caller = MemoryContextSwitchTo(solver->lowering.lasting);

	MemoryContextReset(solver->lowering.lasting);
	solver->lowering.memory_left = (int64)get_hash_memory_limit();
	solver->is_matched = NULL;
	for (int f = 0; f < solver->count; f++) {
		Expr *expression = list_nth(solver->binding->formulas, f);
		Term *term = (solver->formulas[f].is_whole ? make_whole_look_up : make_term)(expression);

		/* These are matched with a side's as ids. */
		if (solver->binding->plan->formulas[f].role == ROLE_JOIN_KEY && term->operation != TERM_LOOK_UP &&
		    (term->type == NUMERICOID || term->type == INTERVALOID))
			term = make_whole_look_up(expression);
		term->prepared = list_nth(solver->binding->subqueries, f);
		solver->formulas[f].term = term;
	}
	MemoryContextSwitchTo(caller);
}

static StepId holds(StepBuilder *steps, StepId condition)
{
	return outlook_of(steps, condition).faults ? step_choose(steps, step_has_status(steps, condition, STATUS_VALUE),
	                                                         condition, step_constant(steps, false))
	                                           : condition;
}

static StepId passes_where(const Solver *solver)
{
	return solver->last_conjunct == NO_FORMULA ? step_constant(solver->lowering.steps, true)
	                                           : solver->formulas[solver->last_conjunct].passes;
}

/* The computed filter drops the rows that WHERE rejects, so only FILTER need make a value NULL. */
static StepId passes_filter(const Solver *solver, int formula)
{
	int filter = solver->binding->plan->formulas[formula].filter;

	return filter == NO_FORMULA ? step_constant(solver->lowering.steps, true)
	                            : holds(solver->lowering.steps, solver->formulas[filter].encoded);
}

/* The last formula that a row must pass to reach this one. */
static int gate_of(const Solver *solver, int formula)
{
	int filter = solver->binding->plan->formulas[formula].filter;

	return filter != NO_FORMULA ? filter : Min(formula - 1, solver->last_conjunct);
}

static StepId both(StepBuilder *steps, StepId first, StepId second)
{
	return step_choose(steps, first, second, step_constant(steps, false));
}

static StepId has_no_fault(StepBuilder *steps, StepId step)
{
	return step_by(steps, STEP_LESS, step_unary(steps, STEP_STATUS, step, 0), STATUS_FAULT);
}

static StepId without_faults(StepBuilder *steps, StepId step)
{
	return step_only_if(steps, has_no_fault(steps, step), step);
}

static void read_side(Solver *solver, StepId row)
{
	const PlannedJoin *join = &solver->binding->plan->joins[solver->joins_lowered];

	read_row(solver->lowering.steps, &solver->binding->sides[solver->joins_lowered], row,
	         solver->lowering.joined + join->first_column - solver->lowering.steps->columns);
}

/* Its keys are the formulas before it. Returns the row that they find, and lets the join's condition read that. */
static StepId begin_join(Solver *solver, int index)
{
	const PlannedJoin *join = &solver->binding->plan->joins[solver->joins_lowered];
	Lowered *keys = palloc(join->keys * sizeof(Lowered));
	bool keys_repeat;
	StepId row;

	for (int k = 0; k < join->keys; k++) {
		keys[k] = solver->formulas[index - join->keys + k].value;
		keys[k].step = without_faults(solver->lowering.steps, keys[k].step);
		keys[k].collation = exprCollation(list_nth(solver->binding->formulas, index - join->keys + k));
	}
	row =
	    find_row(&solver->lowering, &solver->binding->sides[solver->joins_lowered], keys, join->keys, &keys_repeat);
	if (keys_repeat && join->needs_unique_keys)
		solver->lowering.gave_up = "a joined table has several rows with the same key";
	read_side(solver, row);
	return row;
}

/* Until it is known which rows of the side have a match, no stand-in passes. */
static StepId stand_in_for_row(Solver *solver, Formula *formula, StepId row)
{
	StepBuilder *steps = solver->lowering.steps;
	StepId number = step_load(steps, solver->binding->plan->stand_in_input);
	StepId is_matched;

	if (!solver->is_matched) {
		formula->matched_row = step_only_if(steps, formula->passes, row);
		return row;
	}
	is_matched = step_read(steps, STEP_ENTRY,
	                       steps_add_table(steps, solver->is_matched, 1, solver->binding->sides->count, false),
	                       number, 0, STATUS_NULL);
	return step_choose(steps, step_by(steps, STEP_EQUAL, is_matched, false), number, row);
}

static void end_join(Solver *solver, Formula *formula, StepId found)
{
	JoinType type = solver->binding->plan->joins[solver->joins_lowered].type;
	StepBuilder *steps = solver->lowering.steps;
	StepId row = step_only_if(steps, holds(steps, formula->encoded), found);

	if (type == JOIN_RIGHT)
		row = stand_in_for_row(solver, formula, row);
	if (row != found)
		read_side(solver, row);
	if (type != JOIN_LEFT)
		formula->passes = both(steps, formula->passes,
		                       step_has_status(steps, row, type == JOIN_ANTI ? STATUS_NULL : STATUS_VALUE));
	solver->joins_lowered++;
}

static void lower_formula(Solver *solver, int index)
{
	const PlannedFormula *planned = &solver->binding->plan->formulas[index];
	int gate = gate_of(solver, index);
	Lowering *lowering = &solver->lowering;
	Formula *formula = &solver->formulas[index];
	StepBuilder *steps = lowering->steps;
	StepId gate_passes = gate == NO_FORMULA ? step_constant(steps, true) : solver->formulas[gate].passes;
	StepId row = planned->role == ROLE_JOIN ? begin_join(solver, index) : -1;

	lowering->open_look_ups = NIL;
	formula->matched_row = -1;
	formula->value = lower_term(lowering, formula->term);
	formula->encoded = formula->value.step;
	if (formula->coding != NO_CODING) {
		Coding *coding = &solver->binding->codings[formula->coding];

		formula->encoded = encode_lowered(lowering, formula->value, coding);
		coding->planned = solver->binding->plan->codings[formula->coding];
		coding->has_ties |= formula->value.form == FORM_FLOAT;
	}
	formula->outcome = step_only_if(
	    steps, row < 0 ? gate_passes : both(steps, gate_passes, step_has_status(steps, row, STATUS_VALUE)),
	    formula->encoded);
	formula->passes = planned->role < ROLE_CONJUNCT
	                      ? both(steps, gate_passes, has_no_fault(steps, formula->outcome))
	                      : holds(steps, formula->outcome);
	formula->open_look_ups = lowering->open_look_ups;
	if (row >= 0)
		end_join(solver, formula, row);
}

static ProgramBuilder *begin_probe(const Solver *solver)
{
	Program program = builder_provisional(solver->binding->builder, solver->binding->builder->filter);

	return builder_create(&program);
}

static Expression read_step(const Solver *solver, ProgramBuilder *builder, StepId step)
{
	return builder_column(builder, steps_column(solver->lowering.steps, step));
}

/* NULL if it has no groupings, or the job is given up. */
static ResultStore **run_probe(Solver *solver, ProgramBuilder *probe)
{
	bool fits = steps_finish(solver->lowering.steps, probe);
	Program program = builder_program(probe);

	if (!solver->lowering.gave_up && !(fits && program_is_valid(&program)))
		solver->lowering.gave_up = too_large;
	return solver->lowering.gave_up || program.grouping_count == 0 ? NULL : client_probe(solver->client, &program);
}

static bool may_fail(const Solver *solver, const Formula *formula)
{
	return outlook_of(solver->lowering.steps, formula->outcome).faults & MAY_FAIL;
}

static void ask_for_faults(const Solver *solver, const Formula *formula, ProgramBuilder *probe)
{
	StepBuilder *steps = solver->lowering.steps;
	ListCell *cell;

	if (may_fail(solver, formula)) {
		builder_begin_grouping(probe);
		builder_add_aggregate(probe, AGGREGATE_MAX,
		                      read_step(solver, probe, step_has_status(steps, formula->outcome, STATUS_FAULT)),
		                      false);
	}
	foreach (cell, formula->open_look_ups) {
		builder_begin_grouping(probe);
		builder_add_key(
		    probe, (OrderedValue){read_step(solver, probe, missing_key(steps, lfirst(cell), formula->outcome))});
		builder_last_grouping(probe)->limit = most_keys(&solver->lowering, lfirst(cell));
	}
	if (formula->matched_row >= 0) {
		builder_begin_grouping(probe);
		builder_add_key(probe, (OrderedValue){read_step(solver, probe, formula->matched_row)});
	}
}

/* Of a grouping without keys. The cells of one without rows are zeros. */
static const int64 *only_row(ResultStore *store)
{
	size_t bytes = row_cells(store->columns) * sizeof(int64);
	int64 *row = palloc0(bytes);
	ResultReader reader;

	result_reader_begin(&reader, store);
	if (reader.row)
		memcpy(row, reader.row, bytes);
	result_store_end(store);
	return row;
}

static void take_matches(Solver *solver, ResultStore *rows)
{
	ResultReader reader;

	solver->is_matched = MemoryContextAllocZero(solver->lowering.lasting, solver->binding->sides->count);
	for (result_reader_begin(&reader, rows); reader.row && !result_is_null(&reader, 0);
	     result_reader_advance(&reader))
		solver->is_matched[*reader.row] = true;
}

/* A table has seen all of its keys if no row has stopped anywhere else. Returns whether the formula has failed. */
static bool take_faults(Solver *solver, int index, ResultStore ***next)
{
	Formula *formula = &solver->formulas[index];
	int gate = gate_of(solver, index);
	bool has_failed = may_fail(solver, formula) && *only_row(*(*next)++);
	int stops = has_failed || (gate != NO_FORMULA && solver->formulas[gate].has_stopped_rows);
	List *lacking = NIL;
	ListCell *cell;

	foreach (cell, formula->open_look_ups) {
		if (!has_failed && fill_look_up(&solver->lowering, lfirst(cell), **next))
			lacking = lappend(lacking, lfirst(cell));
		result_store_end(*(*next)++);
	}
	stops += list_length(lacking);
	foreach (cell, formula->open_look_ups)
		if (stops == list_member_ptr(lacking, lfirst(cell)))
			complete_look_up(lfirst(cell));
	if (formula->matched_row >= 0) {
		if (stops++ == 0)
			take_matches(solver, **next);
		result_store_end(*(*next)++);
	}
	formula->has_stopped_rows = stops > 0;
	if (has_failed && formula->is_whole)
		solver->lowering.gave_up = "the columns of an expression have more combinations than the engine can number";
	formula->is_whole |= has_failed;
	return has_failed;
}

/* Returns whether its steps are final. */
static bool run_round(Solver *solver)
{
	Lowering *lowering = &solver->lowering;
	ProgramBuilder *probe = begin_probe(solver);
	bool has_failed = false;
	bool was_open = false;
	ResultStore **stores;

	lowering->steps = steps_create(solver->ranges, (int)solver->client->program.columns);
	lowering->conversions = NIL;
	solver->joins_lowered = 0;
	for (int f = 0; f < solver->count; f++) {
		lower_formula(solver, f);
		ask_for_faults(solver, &solver->formulas[f], probe);
		was_open |= solver->formulas[f].open_look_ups || solver->formulas[f].matched_row >= 0;
	}
	stores = run_probe(solver, probe);
	for (int f = 0; stores && f < solver->count; f++)
		has_failed |= take_faults(solver, f, &stores);
	if (has_failed)
		make_terms(solver);
	return lowering->gave_up || !(has_failed || was_open);
}

static bool has_float(const Total *total, int argument)
{
	return total->arguments[argument].form == FORM_FLOAT &&
	       (argument == 0 ? total->planned.kind != TOTAL_PAIR_COUNT : total->planned.kind == TOTAL_PAIR_MOMENTS);
}

/* A float's digits must cover the bits that occur, which only a probe can tell. */
static void lower_totals(Solver *solver)
{
	const CountPlan *plan = solver->binding->plan;
	Total *totals = solver->binding->totals = palloc0(plan->output_count * sizeof(Total));
	StepBuilder *steps = solver->lowering.steps;
	ProgramBuilder *probe = begin_probe(solver);
	const int64 *places = NULL;
	ResultStore **stores;

	for (int o = 0; o < plan->output_count; o++) {
		const int *formulas = plan->outputs[o].total.formulas;

		if (plan->outputs[o].kind != OUTPUT_TOTAL)
			continue;
		totals[o] = (Total){plan->outputs[o].total, .arguments = {solver->formulas[formulas[0]].value,
		                                                          solver->formulas[formulas[1]].value}};
		begin_total(&solver->lowering, &totals[o], passes_filter(solver, formulas[0]));
		for (int end = 0; end < 4; end++)
			if (has_float(&totals[o], end / 2)) {
				if (probe->groupings.len == 0)
					builder_begin_grouping(probe);
				builder_add_aggregate(
				    probe, end % 2 ? AGGREGATE_MAX : AGGREGATE_MIN,
				    read_step(solver, probe,
				              step_only_if(
				                  steps, passes_where(solver),
				                  step_unary(steps, STEP_BIT_PLACE, totals[o].arguments[end / 2].step, end % 2))),
				    false);
			}
	}
	if ((stores = run_probe(solver, probe)))
		places = only_row(*stores);
	for (Total *total = totals; total < totals + plan->output_count && !solver->lowering.gave_up; total++) {
		ValueRange ranges[2] = {0};

		for (int a = 0; a < 2; a++)
			if (has_float(total, a) && places) {
				ranges[a] = (ValueRange){places[0], places[1]};
				places += 2;
			}
		if (total->planned.kind != TOTAL_NONE)
			lower_total(&solver->lowering, total, ranges);
	}
}

/* Sets a formula's value to its classes, and its encoding to its positions. A side's column may have those already.
 */
static void rank_results(Solver *solver, Formula *formula)
{
	Coding *coding = &solver->binding->codings[formula->coding];
	StepBuilder *steps = solver->lowering.steps;
	uint32 count = formula->value.ids->count;
	uint32 *map = palloc_extended(count * sizeof(uint32), MCXT_ALLOC_HUGE);

	*coding = *formula->value.ids;
	coding->planned = solver->binding->plan->codings[formula->coding];
	if (!coding->planned.is_ranked)
		return;
	if (!coding->sorted) {
		coding->count = 0;
		coding_rank(coding, count);
		write_rank_maps(coding->sorted, count, false, map);
		formula->value.step = formula->encoded =
		    step_read(steps, STEP_ENTRY, steps_add_table(steps, map, sizeof(uint32), count, false),
		              formula->encoded, 0, STATUS_NULL);
	}
	if (!coding->has_ties)
		return;
	for (uint32 position = 0; position < count; position++)
		map[position] = coding->sorted[position] & EQUALS_PREVIOUS ? map[position - 1] : position;
	formula->value.step = step_read(steps, STEP_ENTRY, steps_add_table(steps, map, sizeof(uint32), count, false),
	                                formula->encoded, 0, STATUS_NULL);
}

static StepId step_for(const Solver *solver, const Instruction *wanted)
{
	const Formula *formula;

	if (wanted->null_passes == PLACEHOLDER_PRESENCE)
		return solver->binding->totals[wanted->operand].presence;
	formula = &solver->formulas[wanted->operand];
	return step_only_if(solver->lowering.steps, passes_filter(solver, (int)wanted->operand),
	                    wanted->null_passes == PLACEHOLDER_CLASS ? formula->value.step : formula->encoded);
}

static void complete_program(Solver *solver)
{
	const CountPlan *plan = solver->binding->plan;
	ProgramBuilder *builder = solver->binding->builder;
	StepBuilder *steps = solver->lowering.steps;
	uint32 aggregates = 2 * plan->program.aggregate_count;
	Program program;
	bool fits;

	for (Formula *formula = solver->formulas; formula < solver->formulas + solver->count; formula++)
		if (formula->coding != NO_CODING && formula->value.form == FORM_ID)
			rank_results(solver, formula);
	for (uint32 i = 0; i < plan->program.instruction_count; i++)
		if (is_placeholder(&plan->program.instructions[i]) &&
		    plan->program.instructions[i].null_passes != PLACEHOLDER_SUM_WORD)
			*builder_instruction(builder, i) = (Instruction){
			    OP_COLUMN, .operand = steps_column(steps, step_for(solver, &plan->program.instructions[i]))};
	if (solver->last_conjunct != NO_FORMULA) {
		builder_emit(builder, (Instruction){OP_COLUMN, .operand = steps_column(steps, passes_where(solver))});
		builder_emit(builder,
		             (Instruction){OP_TEST, .first_constant = builder_add_constants(builder, &(int64){true}, 1),
		                           .constants = 1});
		builder->computed_filter = builder_end_expression(builder);
	}
	for (const Total *total = solver->binding->totals; total < solver->binding->totals + plan->output_count;
	     total++)
		for (int a = 0; a < item_count(&total->aggregates, StepAggregate); a++, aggregates++) {
			StepAggregate *aggregate = (StepAggregate *)total->aggregates.data + a;

			aggregate->value = read_step(solver, builder, aggregate->argument);
		}
	fits = steps_finish(steps, builder);
	program = builder_program(builder);
	if (!fits || !program_is_valid(&program) || aggregates > MAX_AGGREGATES)
		solver->lowering.gave_up = too_large;
}

void bind_formulas(Binding *binding, JobClient *client)
{
	const CountPlan *plan = binding->plan;
	MemoryContext round = AllocSetContextCreate(CurrentMemoryContext, "gpucount steps", ALLOCSET_DEFAULT_SIZES);
	const PlannedJoin *last_join = plan->join_count > 0 ? &plan->joins[plan->join_count - 1] : &(PlannedJoin){0};
	Solver solver = {
	    binding,
	    client,
	    client_ranges(client),
	    palloc0(plan->formula_count * sizeof(Formula)),
	    plan->formula_count,
	    NO_FORMULA,
	    .lowering = {AllocSetContextCreate(CurrentMemoryContext, "gpucount look-ups", ALLOCSET_DEFAULT_SIZES),
	                 binding->context, client, describe_inputs(client),
	                 palloc((last_join->first_column + last_join->columns) * sizeof(Lowered))}};
	MemoryContext caller = CurrentMemoryContext;

	for (int f = 0; f < solver.count; f++) {
		solver.formulas[f].coding = NO_CODING;
		solver.last_conjunct += plan->formulas[f].role <= ROLE_CONJUNCT;
	}
	for (int c = 0; c < plan->coding_count; c++)
		if (plan->codings[c].input < 0)
			solver.formulas[formula_input(plan->codings[c].input)].coding = c;
	make_terms(&solver);
	MemoryContextSwitchTo(round);
	while (!run_round(&solver))
		MemoryContextReset(round);
	if (!solver.lowering.gave_up)
		lower_totals(&solver);
	if (!solver.lowering.gave_up)
		complete_program(&solver);
	MemoryContextSwitchTo(caller);
	binding->gave_up = solver.lowering.gave_up;
}

/* False if some total that the order has is not one sum. */
static bool order_by_totals(const Binding *binding)
{
	for (uint32 i = 0; i < binding->plan->program.instruction_count; i++) {
		Instruction *word = builder_instruction(binding->builder, i);
		const Total *total = is_placeholder(word) ? &binding->totals[word->operand / SUM_WORDS] : NULL;

		if (total && !is_one_sum(total))
			return false;
		if (total)
			*word = (Instruction){OP_COLUMN, .operand = total->first_column +
			                                            ((Summand *)linitial(total->moments->sum))->column +
			                                            word->operand % SUM_WORDS};
	}
	return true;
}

/* The first groupings of all sets share their aggregates, which move to the end so that more can follow. */
void add_total_aggregates(Binding *binding)
{
	const CountPlan *plan = binding->plan;
	StringInfo aggregates = &binding->builder->aggregates;
	Grouping *groupings = (Grouping *)binding->builder->groupings.data;
	Grouping first = groupings[result_of_set(plan, 0, 0)];
	Span span = {item_count(aggregates, Aggregate), first.aggregates.count};
	bool has_order;

	for (uint32 a = 0; a < span.count; a++) {
		Aggregate copy = ((Aggregate *)aggregates->data)[first.aggregates.first + a];

		append_item(aggregates, copy);
	}
	for (Total *total = binding->totals; total < binding->totals + plan->output_count; total++) {
		const StepAggregate *wanted = (StepAggregate *)total->aggregates.data;

		total->first_column = (int)(first.keys.count + span.count);
		for (int a = 0; a < item_count(&total->aggregates, StepAggregate); a++, span.count++)
			append_item(aggregates, ((Aggregate){wanted[a].value, wanted[a].kind}));
	}
	has_order = order_by_totals(binding);
	for (int set = 0; set < plan->set_count; set++) {
		Grouping *grouping = &groupings[result_of_set(plan, set, 0)];

		grouping->aggregates = span;
		grouping->order.count = has_order ? grouping->order.count : 0;
		grouping->limit = has_order ? grouping->limit : PG_UINT64_MAX;
	}
}

/* See formulas.h. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "client/interner.h"
#include "executor/solver.h"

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

/* The last formula that a row must pass to reach this one. */
static int gate_of(const Solver *solver, int formula)
{
	int filter = solver->binding->plan->formulas[formula].filter;

	return filter != NO_FORMULA ? filter : Min(formula - 1, solver->last_conjunct);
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
	formula->open_look_ups = outlook_of(steps, formula->outcome).faults & MAY_LACK ? lowering->open_look_ups : NIL;
	if (row >= 0)
		end_join(solver, formula, row);
}

ProgramBuilder *begin_probe(const Solver *solver)
{
	Program program = builder_provisional(solver->binding->builder, solver->binding->builder->filter);

	return builder_create(&program);
}

Expression read_step(const Solver *solver, ProgramBuilder *builder, StepId step)
{
	return builder_column(builder, steps_column(solver->lowering.steps, step));
}

ResultStore **run_probe(Solver *solver, ProgramBuilder *probe)
{
	bool fits = steps_finish(solver->lowering.steps, probe);
	Program program = builder_program(probe);

	if (!solver->lowering.gave_up && !(fits && program_is_valid(&program)))
		solver->lowering.gave_up = TOO_MANY_STEPS;
	return solver->lowering.gave_up || program.grouping_count == 0 ? NULL : client_probe(solver->client, &program);
}

const int64 *only_row(ResultStore *store)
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

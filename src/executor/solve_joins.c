/* A join is lowered in two halves, before and after the formula of its condition. */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "executor/solver.h"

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

StepId begin_join(Solver *solver, int index)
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

void end_join(Solver *solver, Formula *formula, StepId found)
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

void take_matches(Solver *solver, ResultStore *rows)
{
	ResultReader reader;

	solver->is_matched = MemoryContextAllocZero(solver->lowering.lasting, solver->binding->sides->count);
	for (result_reader_begin(&reader, rows); reader.row && !result_is_null(&reader, 0);
	     result_reader_advance(&reader))
		solver->is_matched[*reader.row] = true;
}

/* What the parts of formulas.h share: formulas.c runs the rounds, solve_joins.c their joins, computed_columns.c the
 * rest. */
#ifndef GPUCOUNT_EXECUTOR_SOLVER_H
#define GPUCOUNT_EXECUTOR_SOLVER_H

#include "executor/formulas.h"
#include "formulas/look_up.h"

#define TOO_MANY_STEPS "the query's expressions take more steps than the engine allows"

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

ProgramBuilder *begin_probe(const Solver *solver);
Expression read_step(const Solver *solver, ProgramBuilder *builder, StepId step);
/* NULL if it has no groupings, or the job is given up. */
ResultStore **run_probe(Solver *solver, ProgramBuilder *probe);
/* Of a grouping without keys. The cells of one without rows are zeros. */
const int64 *only_row(ResultStore *store);

/* Its keys are the formulas before it. Returns the row that they find, and lets the join's condition read that. */
StepId begin_join(Solver *solver, int index);
void end_join(Solver *solver, Formula *formula, StepId found);
void take_matches(Solver *solver, ResultStore *rows);

/* A float's digits must cover the bits that occur, which only a probe can tell. */
void lower_totals(Solver *solver);
void complete_program(Solver *solver);

static inline StepId holds(StepBuilder *steps, StepId condition)
{
	return outlook_of(steps, condition).faults ? step_choose(steps, step_has_status(steps, condition, STATUS_VALUE),
	                                                         condition, step_constant(steps, false))
	                                           : condition;
}

static inline StepId both(StepBuilder *steps, StepId first, StepId second)
{
	return step_choose(steps, first, second, step_constant(steps, false));
}

static inline StepId has_no_fault(StepBuilder *steps, StepId step)
{
	return step_by(steps, STEP_LESS, step_unary(steps, STEP_STATUS, step, 0), STATUS_FAULT);
}

#endif

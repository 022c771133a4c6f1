/* Makes a plan's template into the program of one execution, by giving each instruction its table. */
#ifndef GPUCOUNT_EXECUTOR_BIND_H
#define GPUCOUNT_EXECUTOR_BIND_H

#include "executor/count_plan.h"
#include "formulas/join.h"

typedef struct Binding {
	const CountPlan *plan;
	List *run_time; /* the node's custom_exprs before the formulas, ready to be evaluated */
	List *formulas; /* their columns are Vars, numbered as the inputs are from 1 */
	ExprContext *context;
	ProgramBuilder *builder;
	Instruction *tables; /* by source: what it gave, with OP_TEST once it has been asked */
	int64 **bounds;      /* by test of several words, once it has been asked */
	Buckets *buckets;
	Coding *codings;
	List *subqueries;        /* by formula: its ExprState if it has one, else NULL */
	SideRows *sides;         /* by join */
	Total *totals;           /* by output */
	JobClient *client;       /* once it has its rows */
	int8 selects_rows;       /* 1 or -1, once a probe has shown whether any row passes WHERE */
	Expression early_filter; /* the start of the filter, as far as it needs no rows */
	bool has_filter;         /* all of it is bound */
	bool is_provisional;
	const char *gave_up; /* if set, why the node's alternative must run instead; see CountPlan.may_give_up */
} Binding;

/* Binds what needs no rows. All that it allocates, now and later, is in the current memory context. */
Binding *bind_before_rows(const CountPlan *plan, List *run_time, List *formulas, ExprContext *context);
/* What the job opens with. */
Program opening_program(const Binding *binding);
/* Binds the rest, once the job has its rows. Returns the program to finish it with, which is empty if it gave up.
 */
Program bind_after_rows(Binding *binding, JobClient *client);

#endif

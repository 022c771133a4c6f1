/* Makes a plan's template into the program of one execution, by giving each instruction its table. */
#ifndef GPUCOUNT_EXECUTOR_BIND_H
#define GPUCOUNT_EXECUTOR_BIND_H

#include "executor/count_plan.h"

typedef struct Binding {
	const CountPlan *plan;
	List *run_time; /* the node's custom_exprs, ready to be evaluated */
	ExprContext *context;
	ProgramBuilder *builder;
	Instruction *tables; /* by source: what it gave, with OP_TEST once it has been asked */
	int64 **bounds;      /* by test of several words, once it has been asked */
	Buckets *buckets;
	Coding *codings;
	Expression early_filter; /* the start of the filter, as far as it needs no rows */
	bool is_provisional;
	const char *gave_up; /* if set, why the node's alternative must run instead; see CountPlan.may_give_up */
} Binding;

/* Binds what needs no rows. All that it allocates, now and later, is in the current memory context. */
Binding *bind_before_rows(const CountPlan *plan, List *run_time, ExprContext *context);
/* What the job opens with. */
Program opening_program(const Binding *binding);
/* Binds the rest, once the job has its rows. Returns the program to finish it with. */
Program bind_after_rows(Binding *binding, JobClient *client);

#endif

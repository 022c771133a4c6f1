/* What the two halves of the compiler share: compile_values.c reads rows, and compile.c groups them. */
#ifndef GPUCOUNT_PLANNER_COMPILER_H
#define GPUCOUNT_PLANNER_COMPILER_H

#include "planner/compile.h"
#include "planner/conditions.h"

typedef struct Compiler {
	const CountQuery *query;
	CompiledQuery *compiled;
	ProgramBuilder *program;
	ConditionBuilder conditions;
	bool for_heap;
	HeapObstacle obstacle;

	List *filters; /* those compiled so far, and their code */
	StringInfoData filter_code;
	List *bucketed; /* likewise the expressions of the plan's buckets */
	List *bucket_functions;
	StringInfoData buckets;

	Output *outputs;
	Expression *arguments; /* of each aggregate */
} Compiler;

/* An expression of the input's rows. */
typedef struct CompiledValue {
	Expression code;
	int buckets; /* whose ranks it gives, or NO_BUCKETS */
} CompiledValue;

int input_for(Compiler *compiler, Expr *expression);
/* For a ConditionBuilder over the input's rows. */
bool find_input_subject(void *compiler, Expr *expression, Subject *subject);
Expression compile_condition(Compiler *compiler, Expr *condition);
/* It is NULL for the rows that the filter rejects. Either may be missing. */
CompiledValue compile_value(Compiler *compiler, Expr *value, Expr *filter);

#endif

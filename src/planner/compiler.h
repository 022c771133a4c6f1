/*
 * What the parts of the compiler share: conjuncts.c filters rows, compile_values.c reads them, compile.c groups
 * them, and compile_groups.c tests and orders the groups.
 */
#ifndef GPUCOUNT_PLANNER_COMPILER_H
#define GPUCOUNT_PLANNER_COMPILER_H

#include "planner/compile.h"
#include "planner/conditions.h"

/* What must hold for the integers that stand for a value. */
typedef enum Need {
	NEED_NULLS,    /* only that they are NULL where it is */
	NEED_IDS,      /* that each is one spelling of a value */
	NEED_EQUALITY, /* that they are equal where the values are */
	NEED_VALUES,   /* the same, and that the values can be told from them */
	NEED_ORDER,    /* the same, and that they order as the values do */
	NEED_POSITIONS /* that they order so, and that each is one spelling of a value */
} Need;

/* An expression of the input's rows. */
typedef struct CompiledValue {
	Expression code;
	int buckets; /* whose ranks it gives, or NO_BUCKETS */
	int coding;
	Expression positions; /* if its integers can stand for several spellings: each row's own */
} CompiledValue;

typedef struct InnerGroups InnerGroups;

typedef struct Compiler {
	const CountQuery *query;
	CompiledQuery *compiled;
	PlannerInfo *root; /* of the query that reads the input */
	ProgramBuilder *program;
	ConditionBuilder conditions;
	bool for_heap;
	HeapObstacle obstacle;

	List *filters; /* those compiled so far, and their code */
	StringInfoData filter_code;
	List *bucketed; /* likewise the expressions of the plan's buckets */
	List *bucket_functions;
	StringInfoData buckets;

	StringInfoData formulas; /* PlannedFormulas, beside compiled->formulas */

	Output *outputs;
	CompiledValue *keys;
	Expression *arguments; /* of each aggregate */
	List *fractions;       /* of the percentiles */
	bool has_all_of_having;
	const InnerGroups *inner; /* what the query groups, unless that is the input's rows */
} Compiler;

/* The plain_column() of the table that the job reads; NULL for a side's. */
Var *own_column(const Compiler *compiler, Expr *expression);
int input_for(Compiler *compiler, Expr *expression);
/* For the heap reader, without the placeholders that it can do without. */
Expr *as_evaluated(const Compiler *compiler, Expr *expression);
Expr *is_not_null(Expr *value);
Expr *null_unless(Expr *condition, Expr *value);
/* For a ConditionBuilder over the input's rows. */
bool find_input_subject(void *compiler, Expr *expression, Subject *subject);
/* Returns its number; NO_FORMULA, with an obstacle, if it cannot be one. */
int add_formula(Compiler *compiler, Expr *expression, FormulaRole role, int filter);
/* Of a value that is NULL for the rows that the filter rejects, if there is one. */
int value_formula(Compiler *compiler, Expr *value, Expr *filter);
/* What stands for a column in a formula of the plan. */
Node *reference_to(int column, const Node *value);
/* The formulas as the plan has them. */
List *formulas_over_inputs(Compiler *compiler);
/* It is NULL for the rows that the filter rejects. Either may be missing. */
CompiledValue compile_value(Compiler *compiler, Expr *value, Expr *filter, Need need);

/* Adds aggregates of the kinds from `first` on, and returns the first of their columns. */
int add_words(const Compiler *compiler, AggregateKind first, int words, Expression argument);
/* Returns whether the engine has all of it. The node checks the groups that are left against all of it anyway. */
bool compile_having(Compiler *compiler);
/* Only a job can tell whether the engine has a total as one sum. So such an order serves a LIMIT, and no more. */
bool orders_by_total(const CountQuery *query);
void compile_order(Compiler *compiler);

#endif

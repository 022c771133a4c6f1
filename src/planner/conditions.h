/*
 * WHERE, FILTER and HAVING as the engine's tests. Only whether a condition is true matters, never whether it is
 * false or NULL, so NOT is pushed down to the comparisons, and three-valued logic ends there.
 */
#ifndef GPUCOUNT_PLANNER_CONDITIONS_H
#define GPUCOUNT_PLANNER_CONDITIONS_H

#include "executor/count_plan.h"

/* What a test can be about: a column of the input, or in HAVING a key or an aggregate. */
typedef struct Subject {
	Oid type;
	int column;
	int words; /* in that column and those after it */
	int buckets;
	int coding; /* of a key or an aggregate */
} Subject;

typedef struct ConditionBuilder {
	ProgramBuilder *program;
	StringInfoData sources; /* TableSources */
	StringInfoData tests;   /* PlannedTests */
	StringInfoData codings; /* PlannedCodings */
	List *operands;         /* one for each test */

	bool (*find_subject)(void *context, Expr *expression, Subject *subject);
	bool (*takes_operand)(Node *expression);
	void *context;
	List **columns; /* the inputs, if they are a table's columns */
} ConditionBuilder;

/* It takes every operand that is the same for all rows. */
ConditionBuilder conditions_over(ProgramBuilder *program, bool (*find_subject)(void *, Expr *, Subject *),
                                 void *context);

/*
 * Emits instructions that keep the rows for which the condition is true. If the engine cannot evaluate it, it emits
 * none and returns false.
 */
bool emit_condition(ConditionBuilder *builder, Expr *condition);
/* The same for a condition that is a formula. */
void emit_formula_test(ConditionBuilder *builder, int formula);

/* Emits an instruction whose table is bound at run time. */
void emit_with_source(ConditionBuilder *builder, Instruction instruction, TableSource source);

/* Returns its number. */
int add_coding(ConditionBuilder *builder, PlannedCoding coding);
/* Turns an input's integers into those of a coding of it: positions, or classes that are one for equal values. */
void emit_coded(ConditionBuilder *builder, int coding, bool as_classes);

bool is_same_for_all_rows(Node *expression);

#endif

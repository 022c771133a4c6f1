/*
 * WHERE and FILTER as the engine's tests. Only whether a condition is true matters, never whether it is false or
 * NULL, so NOT is pushed down to the comparisons, and three-valued logic ends there.
 */
#ifndef GPUCOUNT_PLANNER_CONDITIONS_H
#define GPUCOUNT_PLANNER_CONDITIONS_H

#include "nodes/execnodes.h"

#include "executor/count_plan.h"
#include "program/selection.h"

/* The catalog has no symbol for it. */
#define DATETIME_BTREE_FAMILY 434

typedef struct ConditionBuilder {
	CountPlan *plan;
	List **operands;                               /* gets an expression per test */
	int (*input_for)(void *context, Expr *column); /* the input column that holds it */
	void *context;
	bool unsupported;
} ConditionBuilder;

/* At plan time. Returns the first step of the conjunction of these expressions. */
uint8 build_condition(ConditionBuilder *builder, List *conjuncts);

/* The table column that an expression merely relabels, or NULL. */
Var *plain_column(Expr *expression);

/* At run time: evaluates the operands, fills in the tests of `spec`, and returns their boundaries. */
const int64 *resolve_conditions(const CountPlan *plan, List *operands, ExprContext *context, JobSpec *spec);

#endif

/*
 * The order in which WHERE is evaluated. A conjunct that cannot fail may go ahead of its turn, since that only
 * spares the others some rows. One that can fail, or that runs a user's function, keeps its place.
 */
#ifndef GPUCOUNT_PLANNER_CONJUNCTS_H
#define GPUCOUNT_PLANNER_CONJUNCTS_H

#include "planner/compiler.h"

/* The clauses of RestrictInfos, as a sequential scan would evaluate them. Those of row security come early. */
List *in_stock_order(PlannerInfo *root, List *restrictions);

/* Into the program's filter as far as its tests reach, and the rest into formulas. */
void compile_where(Compiler *compiler);
/* Makes the tests from that one on lazy, if their operands can fail. */
void defer_operands(Compiler *compiler, int first_test, bool in_where);

#endif

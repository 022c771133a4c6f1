/* What a query's formulas cost in each job: their steps, filling look-up tables, and reading numerics as numbers.
 */
#ifndef GPUCOUNT_PLANNER_FORMULA_COSTS_H
#define GPUCOUNT_PLANNER_FORMULA_COSTS_H

#include "planner/compile.h"

/* In units of cpu_operator_cost, like those of costs.c. */
#define ENCODE_PER_NEW_VALUE 18
#define RANK_PER_COMPARISON 1.5

/* Of reading the distinct values of a numeric input as integers. */
Cost conversion_cost(PlannerInfo *root, const Node *numeric, double distinct);

typedef struct FormulaCosts {
	Cost in_backend;
	Cost in_engine; /* on the CPU */
} FormulaCosts;

/* For a query that the heap reader feeds. */
FormulaCosts formula_costs(PlannerInfo *root, const CompiledQuery *compiled, double table_rows,
                           double selected_rows);

#endif

/* Turns a CountQuery into input columns and a program over them. */
#ifndef GPUCOUNT_PLANNER_COMPILE_H
#define GPUCOUNT_PLANNER_COMPILE_H

#include "planner/match.h"
#include "planner/star.h"

typedef struct CompiledQuery {
	CountPlan plan;
	List *inputs;      /* an expression per input column */
	Bitmapset *valued; /* the inputs whose values matter, and not only whether they are NULL */
	List *scan_list;   /* an expression per column of the scan tuple */
	List *run_time;    /* the node's custom_exprs */
	List *formulas;    /* their expressions */
	List *where;       /* what the engine evaluates of it */
	Star *star;        /* NULL for one table */
	bool sorted;       /* as ORDER BY asks */
} CompiledQuery;

/* Every input is a table's column, and the engine evaluates the rest: also these conditions, from in_stock_order().
 */
HeapObstacle compile_for_heap(PlannerInfo *root, const CountQuery *query, List *where, Star *star,
                              CompiledQuery *compiled);
/* A child plan evaluates all expressions. False if the query needs no column, or more than a program can have. */
bool compile_for_child(PlannerInfo *root, const CountQuery *query, CompiledQuery *compiled);

#endif

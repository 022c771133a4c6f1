/* Turns a CountQuery into input columns and passes over them. */
#ifndef GPUCOUNT_PLAN_COMPILE_H
#define GPUCOUNT_PLAN_COMPILE_H

#include "plan/match.h"

typedef struct CompiledQuery {
	CountPlan plan;
	List *inputs;    /* an expression per input column */
	List *scan_list; /* an expression per column of the scan tuple */
	bool sorted;     /* as ORDER BY asks */
} CompiledQuery;

/* False if it needs no column, or more columns or passes than a job has. */
bool compile_query(PlannerInfo *root, const CountQuery *query, CompiledQuery *compiled);

#endif

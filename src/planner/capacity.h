/* What dictionaries would come to. A job fails when one is full, so such an input is left to PostgreSQL. */
#ifndef GPUCOUNT_PLANNER_CAPACITY_H
#define GPUCOUNT_PLANNER_CAPACITY_H

#include "planner/compile.h"
#include "planner/heap_source.h"

/*
 * How the heap reader is to store each input; NULL if one would fill a dictionary. It takes all of a table's rows
 * whatever the WHERE clause.
 */
StoredType *choose_encodings(PlannerInfo *root, const CompiledQuery *compiled, const HeapSource *source,
                             double table_rows);
/* 0 if unknown. The planner's own estimates are of the rows that pass the WHERE clause. */
double distinct_in_table(PlannerInfo *root, Node *column, double rows);
double distinct_in_column(PlannerInfo *root, Var *column);
/* What its values come to in all rows, uncompressed. */
double bytes_in_table(PlannerInfo *root, Node *column, const HeapSource *source);
/* For a query that reads only their elements, and so could do without a dictionary of the arrays. */
bool arrays_fit_cache(PlannerInfo *root, const RelOptInfo *table, Var *column);
/* For the rows of a child plan. */
bool inputs_fit_dictionaries(PlannerInfo *root, List *inputs, double rows);

/* Of all the look-up tables of a query. */
double look_up_bytes(PlannerInfo *root, const CompiledQuery *compiled, double table_rows, double selected_rows);

#endif

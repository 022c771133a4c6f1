/*
 * Counting by ts::date or date_trunc() over cached columns. A probe finds where the column's values lie. There the
 * backend lists the stretches on which the expression cannot change, evaluates it once for each, and has the engine
 * map every value to the rank of its result.
 */
#ifndef GPUCOUNT_TYPES_BUCKETS_H
#define GPUCOUNT_TYPES_BUCKETS_H

#include "client/result_store.h"
#include "nodes/execnodes.h"

#include "program/selection.h"
#include "executor/count_plan.h"

/* For an expression of that kind: returns its column, and sets a copy that reads a CaseTestExpr instead. */
Var *match_buckets(Expr *expression, PlannedBuckets *planned, Expr **of_value);

/* The least and greatest value in each stretch of the column that is about a bucket long. */
CountRequest bucket_probe(const PlannedBuckets *planned, uint8 input, uint8 where);

/* Also sets the expression's result for each id. */
Buckets resolve_buckets(const PlannedBuckets *planned, const CountRequest *probe, ResultStore *found,
                        ExprState *of_value, ExprContext *context, const int64 **results);

#endif

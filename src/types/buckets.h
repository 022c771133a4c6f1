/*
 * Counting by ts::date or date_trunc() over cached columns. The backend cuts time into pieces on which the
 * expression cannot change, and evaluates it once for each. The engine then searches each value's piece, and looks
 * up the rank of its result. Where the column's range has too many pieces, a probe first finds where its values
 * lie.
 */
#ifndef GPUCOUNT_TYPES_BUCKETS_H
#define GPUCOUNT_TYPES_BUCKETS_H

#include "nodes/execnodes.h"

#include "program/vector.h"
#include "types/integers.h"

typedef struct PlannedBuckets {
	int64 unit; /* the expression is constant within each local unit of this many stored steps */
	Oid column_type;
	Oid result_type;
	int input;
} PlannedBuckets;

/* For an expression of that kind: returns its column, and sets a copy that reads a CaseTestExpr instead. */
Var *match_buckets(Expr *expression, PlannedBuckets *planned, Expr **of_value);

/* Start it zeroed. */
typedef struct Buckets {
	Integers edges;   /* where each piece starts */
	Integers ranks;   /* of each piece's result */
	Integers results; /* by rank */
} Buckets;

/* Whether the expression may be evaluated over the whole range, with no probe, for that many rows. */
bool buckets_are_few(const PlannedBuckets *planned, ValueRange range, double rows);
/* Takes ranges in ascending order, and then ranks their results. */
void buckets_add_range(Buckets *buckets, const PlannedBuckets *planned, ValueRange range, ExprState *of_value,
                       ExprContext *context);
void buckets_rank(Buckets *buckets);

#endif

/*
 * A placeholder wraps an expression of a view, which must be NULL where an outer join has found no row of the view.
 * The engine evaluates expressions above the joins, so each becomes the bare expression, or a CASE around it.
 */
#ifndef GPUCOUNT_PLANNER_PLACEHOLDERS_H
#define GPUCOUNT_PLANNER_PLACEHOLDERS_H

#include "nodes/pathnodes.h"

/* The right side of a join that is not inner. */
typedef struct NullableRelation {
	Relids relids;
	Expr *witness; /* a column that is NULL just where the join has found no row; NULL if it has none */
} NullableRelation;

NullableRelation *nullable_relation(Relids relids, List *join_clauses);

/*
 * The expression as it is above the joins to `nullable`, but below that to `below`, which may be NULL. A
 * placeholder stays if only part of such a relation is its view, or there is no witness.
 */
Node *without_placeholders(Node *expression, List *nullable, Relids below);
bool has_placeholders(Node *expression);

#endif

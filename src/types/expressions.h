/* What the planner asks of an expression to see whether the engine can stand in for it. */
#ifndef GPUCOUNT_TYPES_EXPRESSIONS_H
#define GPUCOUNT_TYPES_EXPRESSIONS_H

#include "nodes/primnodes.h"

Oid base_type_of(const Expr *expression);

/* Subqueries and outer columns are parameters, once the planner has begun. */
bool has_parameter(Node *node, void *unused);

/* A dictionary has a value's bytes, which a relabelling keeps; another encoding is particular to its type. */
bool keeps_encoding(const RelabelType *relabelled);

/* The table column that an expression merely relabels, if the engine can read its type; else NULL. */
Var *plain_column(Expr *expression);
/* For a call of pg_column_size() or its kin. The cache does not keep how a row stores a value. */
bool asks_for_storage(const Node *node);

#endif

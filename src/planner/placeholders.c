/* See placeholders.h. */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "planner/compiler.h"
#include "planner/placeholders.h"

typedef struct Place {
	List *nullable;
	Relids below;
} Place;

static bool find_placeholder(Node *node, void *unused)
{
	return node && (IsA(node, PlaceHolderVar) || expression_tree_walker(node, find_placeholder, unused));
}

bool has_placeholders(Node *expression)
{
	return find_placeholder(expression, NULL);
}

/* A strict operator lets no NULL match. */
NullableRelation *nullable_relation(Relids relids, List *join_clauses)
{
	NullableRelation *relation = palloc(sizeof(NullableRelation));
	ListCell *cell;
	ListCell *argument;

	*relation = (NullableRelation){relids};
	foreach (cell, (List *)without_placeholders((Node *)join_clauses, NIL, NULL)) {
		const OpExpr *clause = lfirst(cell);

		foreach (argument, IsA(clause, OpExpr) && op_strict(clause->opno) ? clause->args : NIL) {
			Var *column = plain_column(lfirst(argument));

			if (column && bms_is_member(column->varno, relids))
				relation->witness = (Expr *)column;
		}
	}
	return relation;
}

static Node *replace_placeholders(Node *node, void *context)
{
	const Place *place = context;
	PlaceHolderVar *placeholder = (PlaceHolderVar *)node;
	Node *bare;
	ListCell *cell;

	if (!node || !IsA(node, PlaceHolderVar))
		return expression_tree_mutator(node, replace_placeholders, context);
	bare = replace_placeholders((Node *)placeholder->phexpr, context);
	foreach (cell, place->nullable) {
		const NullableRelation *relation = lfirst(cell);

		if (!bms_is_subset(placeholder->phrels, relation->relids))
			continue;
		if (!bms_equal(placeholder->phrels, relation->relids))
			return node;
		if (bms_equal(relation->relids, place->below))
			return bare;
		return relation->witness ? (Node *)null_unless(is_not_null(relation->witness), (Expr *)bare) : node;
	}
	return bare;
}

Node *without_placeholders(Node *expression, List *nullable, Relids below)
{
	return has_placeholders(expression) ? replace_placeholders(expression, &(Place){nullable, below}) : expression;
}

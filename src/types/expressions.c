/* See expressions.h. */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"

#include "types/encodings.h"
#include "types/expressions.h"

Oid base_type_of(const Expr *expression)
{
	return getBaseType(exprType((const Node *)expression));
}

bool keeps_encoding(const RelabelType *relabelled)
{
	Oid from = base_type_of(relabelled->arg);
	Oid to = getBaseType(relabelled->resulttype);

	return from == to ||
	       (stored_type(from).encoding == ENCODING_DICTIONARY && stored_type(to).encoding == ENCODING_DICTIONARY);
}

Var *plain_column(Expr *expression)
{
	while (IsA(expression, RelabelType) && keeps_encoding((RelabelType *)expression))
		expression = ((RelabelType *)expression)->arg;
	return IsA(expression, Var) && ((Var *)expression)->varattno > 0 &&
	               stored_type(((Var *)expression)->vartype).encoding != ENCODING_NONE
	           ? (Var *)expression
	           : NULL;
}

bool has_parameter(Node *node, void *unused)
{
	return node && (IsA(node, Param) || expression_tree_walker(node, has_parameter, unused));
}

bool asks_for_storage(const Node *node)
{
	return IsA(node, FuncExpr) && ((FuncExpr *)node)->funcid < FirstGenbkiObjectId &&
	       strncmp(get_func_name(((FuncExpr *)node)->funcid), "pg_column_", strlen("pg_column_")) == 0;
}

#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "types/expressions.h"
#include "types/integer_types.h"

Oid base_type_of(const Expr *expression)
{
	return getBaseType(exprType((const Node *)expression));
}

Var *plain_column(Expr *expression)
{
	while (IsA(expression, RelabelType) &&
	       base_type_of(((RelabelType *)expression)->arg) == base_type_of(expression))
		expression = ((RelabelType *)expression)->arg;
	return IsA(expression, Var) && ((Var *)expression)->varattno > 0 &&
	               countable_width(base_type_of(expression)) > 0
	           ? (Var *)expression
	           : NULL;
}

bool has_parameter(Node *node, void *unused)
{
	return node && (IsA(node, Param) || expression_tree_walker(node, has_parameter, unused));
}

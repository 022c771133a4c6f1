/*
 * An aggregate over a grouped or DISTINCT subquery, in one job. The subquery's grouping comes first in the program
 * and is the source of the query's own, whose keys and arguments are then columns of its groups.
 */
#ifndef GPUCOUNT_PLANNER_INNER_GROUPS_H
#define GPUCOUNT_PLANNER_INNER_GROUPS_H

#include "planner/compiler.h"

struct InnerGroups {
	const CountQuery *query;
	const Output *outputs;
};

/* Whether a job can count the query's groups from the inner one's, as far as that shows before compiling. */
bool can_read_groups(const CountQuery *query, const CountQuery *inner);

/* In place of compile_value(). If the engine cannot take it, the compiler has an obstacle afterwards. */
CompiledValue compile_group_value(Compiler *compiler, Expr *value, Expr *filter, Need need);

/* Turns a coding's integers into ones of the expression's order, unless they are. Returns the coding of those. */
int emit_ranked(ConditionBuilder *conditions, int coding, const Expr *expression);

/* For a condition on groups, whose operands are evaluated even if there turn out to be none. */
bool is_having_operand(Node *expression);

#endif

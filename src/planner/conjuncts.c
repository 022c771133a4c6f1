/* See conjuncts.h. */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "planner/compile_joins.h"
#include "planner/conjuncts.h"

typedef struct Conjunct {
	const RestrictInfo *restriction;
	Index security_level;
	Cost cost;
	int place;
} Conjunct;

static int compare_conjuncts(const ListCell *left, const ListCell *right)
{
	const Conjunct *a = lfirst(left);
	const Conjunct *b = lfirst(right);

	if (a->restriction->pseudoconstant != b->restriction->pseudoconstant)
		return a->restriction->pseudoconstant ? -1 : 1;
	if (a->security_level != b->security_level)
		return a->security_level < b->security_level ? -1 : 1;
	return a->cost != b->cost ? (a->cost < b->cost ? -1 : 1) : a->place - b->place;
}

/* The rule of order_qual_clauses(), which is not exported: a cheap clause that cannot leak may pass a policy. */
List *in_stock_order(PlannerInfo *root, List *restrictions)
{
	List *conjuncts = NIL;
	ListCell *cell;

	foreach (cell, restrictions) {
		RestrictInfo *restriction = lfirst(cell);
		Conjunct *conjunct = palloc(sizeof(Conjunct));
		QualCost cost;

		cost_qual_eval_node(&cost, (Node *)restriction, root);
		*conjunct = (Conjunct){
		    restriction,
		    restriction->leakproof && cost.per_tuple < 10 * cpu_operator_cost ? 0 : restriction->security_level,
		    cost.per_tuple, foreach_current_index(cell)};
		conjuncts = lappend(conjuncts, conjunct);
	}
	list_sort(conjuncts, compare_conjuncts);
	foreach (cell, conjuncts)
		lfirst(cell) = ((Conjunct *)lfirst(cell))->restriction->clause;
	return conjuncts;
}

static bool is_result_of_subquery(const PlannerInfo *root, const Param *parameter)
{
	ListCell *cell;

	for (; root && parameter->paramkind == PARAM_EXEC; root = root->parent_root)
		foreach (cell, root->init_plans)
			if (list_member_int(lfirst_node(SubPlan, cell)->setParam, parameter->paramid))
				return true;
	return false;
}

static bool can_fail(Node *node, void *root)
{
	List *arguments;
	Oid function = node ? called_function((Expr *)node, &arguments) : InvalidOid;

	if (!node || IsA(node, Const) || IsA(node, Param))
		return node && IsA(node, Param) && is_result_of_subquery(root, (Param *)node);
	return !(IsA(node, List) || IsA(node, RelabelType) ||
	         (IsA(node, ArrayExpr) && !((ArrayExpr *)node)->multidims) ||
	         (OidIsValid(function) && get_func_leakproof(function))) ||
	       expression_tree_walker(node, can_fail, root);
}

/* The planner has tried those of WHERE that have no parameters, for its estimates. */
static bool is_risky(const Compiler *compiler, Node *operand, bool in_where)
{
	return (!in_where || has_parameter(operand, NULL)) && can_fail(operand, compiler->root);
}

void defer_operands(Compiler *compiler, int first_test, bool in_where)
{
	ListCell *cell;

	for_each_from(cell, compiler->conditions.operands,
	              first_test)((PlannedTest *)compiler->conditions.tests.data)[foreach_current_index(cell)]
	    .is_lazy = is_risky(compiler, lfirst(cell), in_where);
}

/* In the order that they are evaluated. Only the start of a filter can prune tables and zones, before any rows. */
typedef enum Stage {
	STAGE_EARLY,
	STAGE_OF_DICTIONARY,
	STAGE_LAZY,
	STAGE_FORMULA,
	STAGE_COUNT
} Stage;

static bool reads_dictionary(Node *node, void *unused)
{
	if (node && IsA(node, Var))
		return stored_column_type(exprType(node), exprTypmod(node)).encoding == ENCODING_DICTIONARY;
	return node && expression_tree_walker(node, reads_dictionary, unused);
}

static bool find_any_column(void *compiler, Expr *expression, Subject *subject)
{
	*subject = (Subject){base_type_of(expression), 0, 1, NO_BUCKETS, NO_CODING};
	return own_column(compiler, expression) != NULL;
}

/* PostgreSQL evaluates the first operand of the first conjunct for every row. Those without columns, even for none.
 */
static int eager_operands(Expr *conjunct, bool is_first)
{
	return is_first || !contain_var_clause((Node *)conjunct);
}

static Stage stage_of(Compiler *compiler, Expr *conjunct, bool is_first)
{
	ConditionBuilder trial = conditions_over(builder_create(NULL), find_any_column, compiler);
	ListCell *cell;

	if (!emit_condition(&trial, conjunct))
		return STAGE_FORMULA;
	for_each_from(cell, trial.operands,
	              eager_operands(conjunct, is_first)) if (is_risky(compiler, lfirst(cell), true)) return STAGE_LAZY;
	return reads_dictionary((Node *)conjunct, NULL) ? STAGE_OF_DICTIONARY : STAGE_EARLY;
}

void compile_where(Compiler *compiler)
{
	List *stages[STAGE_COUNT] = {NIL};
	Expr *first = NULL;
	ListCell *cell;

	foreach (cell, sparing_stand_ins(compiler->compiled->star, compiler->compiled->where)) {
		Stage stage;

		first = !first && contain_var_clause(lfirst(cell)) ? lfirst(cell) : first;
		stage = stage_of(compiler, lfirst(cell), lfirst(cell) == first);
		stage = stage == STAGE_LAZY && stages[STAGE_FORMULA] ? STAGE_FORMULA : stage;
		stages[stage] = lappend(stages[stage], lfirst(cell));
	}
	for (Stage stage = 0; stage < STAGE_FORMULA; stage++)
		foreach (cell, stages[stage]) {
			int first_test = list_length(compiler->conditions.operands);

			emit_condition(&compiler->conditions, lfirst(cell));
			defer_operands(compiler, first_test + eager_operands(lfirst(cell), lfirst(cell) == first), true);
		}
	compiler->program->filter = builder_end_expression(compiler->program);
	foreach (cell, stages[STAGE_FORMULA])
		add_formula(compiler, lfirst(cell), ROLE_CONJUNCT, NO_FORMULA);
}

#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "plan/run_time_scan.h"

/* Equality is left out: the number of distinct values gives a fair estimate for it. */
static bool has_unknown_bound(Node *node, void *root)
{
	ListCell *cell;

	if (node && IsA(node, OpExpr) && get_oprrest(((OpExpr *)node)->opno) != F_EQSEL)
		foreach (cell, ((OpExpr *)node)->args)
			if (!contain_var_clause(lfirst(cell)) && !IsA(estimate_expression_value(root, lfirst(cell)), Const))
				return true;
	return node && expression_tree_walker(node, has_unknown_bound, root);
}

static bool any_searches_index(List *paths)
{
	ListCell *cell;

	foreach (cell, paths) {
		Path *path = IsA(lfirst(cell), ProjectionPath) ? ((ProjectionPath *)lfirst(cell))->subpath : lfirst(cell);

		if (IsA(path, BitmapHeapPath) || (IsA(path, IndexPath) && ((IndexPath *)path)->indexclauses))
			return true;
	}
	return false;
}

/* The planner has pruned by constants already, and the node prunes range and list partitions itself. */
static bool equates_hash_key_with_variable(Node *node, void *context)
{
	const RelOptInfo *rel = context;
	List *arguments;
	Oid operator_id;

	if (!node)
		return false;
	if (!IsA(node, OpExpr) && !IsA(node, ScalarArrayOpExpr))
		return expression_tree_walker(node, equates_hash_key_with_variable, context);
	arguments = IsA(node, OpExpr) ? ((OpExpr *)node)->args : ((ScalarArrayOpExpr *)node)->args;
	operator_id = IsA(node, OpExpr) ? ((OpExpr *)node)->opno : ((ScalarArrayOpExpr *)node)->opno;
	for (int side = 0; get_oprrest(operator_id) == F_EQSEL && side < 2; side++) {
		Node *operand = list_nth(arguments, 1 - side);

		for (int key = 0; key < rel->part_scheme->partnatts; key++)
			if (list_member(rel->partexprs[key], strip_implicit_coercions(list_nth(arguments, side))) &&
			    !IsA(operand, Const) && !contain_var_clause(operand))
				return true;
	}
	return false;
}

bool scan_narrows_at_run_time(PlannerInfo *root, RelOptInfo *rel)
{
	Node *clauses = (Node *)extract_actual_clauses(rel->baserestrictinfo, false);
	ListCell *cell;

	if (!clauses || !IS_SIMPLE_REL(rel) || rel->rtekind != RTE_RELATION || IS_DUMMY_REL(rel))
		return false;
	if (!root->simple_rte_array[rel->relid]->inh)
		return (any_searches_index(rel->pathlist) || any_searches_index(rel->partial_pathlist)) &&
		       has_unknown_bound(clauses, root);
	if (rel->part_scheme && rel->partexprs && rel->part_scheme->strategy == PARTITION_STRATEGY_HASH &&
	    equates_hash_key_with_variable(clauses, rel))
		return true;
	foreach (cell, root->append_rel_list) {
		const AppendRelInfo *link = lfirst_node(AppendRelInfo, cell);

		if (link->parent_relid == rel->relid &&
		    scan_narrows_at_run_time(root, find_base_rel(root, (int)link->child_relid)))
			return true;
	}
	return false;
}

/* See run_time_scan.h. */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "partitioning/partbounds.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "client/settings.h"
#include "planner/heap_source.h"
#include "planner/paths.h"
#include "planner/run_time_scan.h"

/* The operands if the clause is `=` or IN; else NIL. */
static List *equated_operands(const Expr *clause)
{
	if (IsA(clause, OpExpr) && get_oprrest(((OpExpr *)clause)->opno) == F_EQSEL)
		return ((OpExpr *)clause)->args;
	if (IsA(clause, ScalarArrayOpExpr) && get_oprrest(((ScalarArrayOpExpr *)clause)->opno) == F_EQSEL)
		return ((ScalarArrayOpExpr *)clause)->args;
	return NIL;
}

/* The planner runs stable functions, and the number of distinct values gives a fair estimate for equality. */
static bool has_unknown_bound(const IndexPath *path)
{
	ListCell *cell;

	foreach (cell, path->indexclauses) {
		Expr *clause = lfirst_node(IndexClause, cell)->rinfo->clause;

		if (!equated_operands(clause) && has_parameter((Node *)clause, NULL))
			return true;
	}
	return false;
}

static bool any_searches_unknown_range(const List *paths)
{
	ListCell *cell;

	foreach (cell, paths) {
		const Path *path = below_projection(lfirst(cell));

		if (IsA(path, BitmapHeapPath))
			path = ((BitmapHeapPath *)path)->bitmapqual;
		if ((IsA(path, IndexPath) && has_unknown_bound((IndexPath *)path)) ||
		    (IsA(path, BitmapAndPath) && any_searches_unknown_range(((BitmapAndPath *)path)->bitmapquals)) ||
		    (IsA(path, BitmapOrPath) && any_searches_unknown_range(((BitmapOrPath *)path)->bitmapquals)))
			return true;
	}
	return false;
}

/* What the conditions equate with this column of the partition key, or NULL. */
static Node *value_of_key(const RelOptInfo *rel, int key)
{
	ListCell *cell;

	foreach (cell, rel->baserestrictinfo) {
		List *operands = equated_operands(lfirst_node(RestrictInfo, cell)->clause);

		for (int side = 0; list_length(operands) == 2 && side < 2; side++)
			if (list_member(rel->partexprs[key], strip_implicit_coercions(list_nth(operands, side))) &&
			    !contain_var_clause(list_nth(operands, 1 - side)))
				return list_nth(operands, 1 - side);
	}
	return NULL;
}

/* The planner has pruned by constants already. */
static bool key_is_given_at_run_time(const RelOptInfo *rel)
{
	bool at_run_time = false;

	for (int key = 0; key < rel->part_scheme->partnatts; key++) {
		Node *value = value_of_key(rel, key);

		if (!value)
			return at_run_time && rel->part_scheme->strategy != PARTITION_STRATEGY_HASH;
		at_run_time |= !IsA(value, Const);
	}
	return at_run_time;
}

/* The node knows a partition by the least and greatest value of its first key, and always reads the default one. */
static bool node_prunes_as_well(const RelOptInfo *rel)
{
	PartitionScheme scheme = rel->part_scheme;
	PartitionBoundInfo bounds = rel->boundinfo;
	bool has_default = partition_bound_has_default(bounds);
	const RelOptInfo *fallback = has_default ? rel->part_rels[bounds->default_index] : NULL;

	if (!node_can_prune(scheme) || scheme->partnatts > 1 || (fallback && fallback->tuples >= settings.min_rows))
		return false;
	return scheme->strategy == PARTITION_STRATEGY_RANGE ||
	       (!partition_bound_accepts_nulls(bounds) && bounds->ndatums + has_default == rel->nparts);
}

bool scan_narrows_at_run_time(const PlannerInfo *root)
{
	for (int index = 1; index < root->simple_rel_array_size; index++) {
		RelOptInfo *rel = root->simple_rel_array[index];

		if (!rel)
			continue;
		if (any_searches_unknown_range(rel->pathlist) || any_searches_unknown_range(rel->partial_pathlist) ||
		    (rel->subroot && scan_narrows_at_run_time(rel->subroot)) ||
		    (IS_PARTITIONED_REL(rel) && key_is_given_at_run_time(rel) && !node_prunes_as_well(rel)))
			return true;
	}
	return false;
}

/* See run_time_scan.h. */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "partitioning/partbounds.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "client/settings.h"
#include "executor/narrowed_scan.h"
#include "planner/heap_source.h"
#include "planner/paths.h"
#include "planner/placeholders.h"
#include "planner/run_time_scan.h"
#include "planner/stock_paths.h"

/* The operands if the clause is `=` or IN; else NIL. */
static List *equated_operands(const Expr *clause)
{
	if (IsA(clause, OpExpr) && get_oprrest(((OpExpr *)clause)->opno) == F_EQSEL)
		return ((OpExpr *)clause)->args;
	if (IsA(clause, ScalarArrayOpExpr) && get_oprrest(((ScalarArrayOpExpr *)clause)->opno) == F_EQSEL)
		return ((ScalarArrayOpExpr *)clause)->args;
	return NIL;
}

/* The conditions by which a scan searches its indexes. */
static List *index_conditions(const Path *path)
{
	List *conditions = NIL;
	ListCell *cell;

	if (IsA(path, BitmapHeapPath))
		return index_conditions(((BitmapHeapPath *)path)->bitmapqual);
	foreach (cell, IsA(path, BitmapAndPath)  ? ((BitmapAndPath *)path)->bitmapquals
	               : IsA(path, BitmapOrPath) ? ((BitmapOrPath *)path)->bitmapquals
	                                         : NIL)
		conditions = list_concat(conditions, index_conditions(lfirst(cell)));
	foreach (cell, IsA(path, IndexPath) ? ((IndexPath *)path)->indexclauses : NIL)
		conditions = lappend(conditions, lfirst_node(IndexClause, cell)->rinfo->clause);
	return conditions;
}

/* The planner runs stable functions, and the number of distinct values gives a fair estimate for equality. */
bool searches_unknown_range(const Path *path)
{
	ListCell *cell;

	foreach (cell, index_conditions(path))
		if (!equated_operands(lfirst(cell)) && has_parameter(lfirst(cell), NULL))
			return true;
	return false;
}

static bool any_searches_by_parameter(const List *paths)
{
	ListCell *cell;

	foreach (cell, paths)
		if (has_parameter((Node *)index_conditions(below_projection(lfirst(cell))), NULL))
			return true;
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

static bool is_pruned_better_by_stock(RelOptInfo *rel)
{
	return IS_PARTITIONED_REL(rel) && key_is_given_at_run_time(rel) && !node_prunes_as_well(rel);
}

bool scan_narrows_at_run_time(const PlannerInfo *root)
{
	for (int index = 1; index < root->simple_rel_array_size; index++) {
		RelOptInfo *rel = root->simple_rel_array[index];

		if (rel && (any_searches_by_parameter(rel->pathlist) || any_searches_by_parameter(rel->partial_pathlist) ||
		            (rel->subroot && scan_narrows_at_run_time(rel->subroot)) || is_pruned_better_by_stock(rel)))
			return true;
	}
	return false;
}

/* Adds the columns that an expression reads, by their numbers in the table. A child's have the same names. */
static Bitmapset *add_columns(PlannerInfo *root, Oid table, Bitmapset *columns, Node *expression)
{
	ListCell *cell;

	foreach (cell, pull_var_clause(expression, PVC_RECURSE_PLACEHOLDERS)) {
		const Var *column = lfirst(cell);
		Oid owner = planner_rt_fetch(column->varno, root)->relid;

		if (column->varattno > 0 && OidIsValid(owner))
			columns = bms_add_member(columns, get_attnum(table, get_attname(owner, column->varattno, false)));
	}
	return columns;
}

List *find_narrowed_scan(PlannerInfo *root, const RelOptInfo *input, Path *rival)
{
	const RangeTblEntry *table = IS_SIMPLE_REL(input) ? planner_rt_fetch(input->relid, root) : NULL;
	List *narrowing = NIL;
	List *conditions;
	Bitmapset *columns;
	bool at_run_time;
	ListCell *cell;

	if (!table || table->rtekind != RTE_RELATION)
		return NIL;
	foreach (cell, paths_below(rival))
		narrowing = list_concat(narrowing, index_conditions(lfirst(cell)));
	at_run_time = has_parameter((Node *)narrowing, NULL);
	for (int index = 1; index < root->simple_rel_array_size; index++) {
		RelOptInfo *rel = root->simple_rel_array[index];

		for (int key = 0; rel && IS_PARTITIONED_REL(rel) && key < rel->part_scheme->partnatts; key++)
			narrowing = list_concat(narrowing, rel->partexprs[key]);
		at_run_time |= rel && is_pruned_better_by_stock(rel);
	}
	if (!at_run_time)
		return NIL;
	columns = add_columns(root, table->relid, NULL, (Node *)narrowing);
	/* First those without columns, which may keep the others from being evaluated. */
	conditions = extract_actual_clauses(input->baserestrictinfo, true);
	foreach (cell, extract_actual_clauses(input->baserestrictinfo, false))
		if (bms_is_subset(add_columns(root, table->relid, NULL, lfirst(cell)), columns))
			conditions = lappend(conditions, lfirst(cell));
	foreach (cell, conditions)
		if (contain_subplans(lfirst(cell)) || has_placeholders(lfirst(cell)))
			conditions = foreach_delete_current(conditions, cell);
	conditions = copyObject(conditions);
	ChangeVarNodes((Node *)conditions, (int)input->relid, 1, 0);
	return describe_narrowed_scan(table, conditions);
}

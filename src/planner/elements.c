/* See elements.h. */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/planmain.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "executor/elements_node.h"
#include "planner/capacity.h"
#include "planner/elements.h"
#include "planner/run_time_scan.h"
#include "planner/unnesting.h"
#include "planner/weighted_rows.h"

typedef struct ElementsPath {
	CustomPath custom;
	Unnesting unnesting;
	Path *arrays;
	Expr *weight;
	List *columns; /* of the scan tuple; custom_private has the source of each */
	List *keys;    /* by which the rows are counted, beside the array */
} ElementsPath;

/* Equal values may differ, as {2} and {2.0} do, so they are told apart by their bytes. NULL if that cannot be. */
static Expr *as_exact_key(Expr *column)
{
	if (has_order(base_type_of(column)) && !expression_has_spellings(column))
		return column;
	return get_typlen(base_type_of(column)) == -1
	           ? (Expr *)makeRelabelType(column, BYTEAOID, -1, InvalidOid, COERCE_IMPLICIT_CAST)
	           : NULL;
}

static bool is_element(const Unnesting *unnesting, const Node *expression)
{
	const Var *column = (const Var *)expression;
	const Var *element = (const Var *)unnesting->element;

	return IsA(column, Var) && IsA(element, Var) ? column->varno == element->varno && column->varattno == 1
	                                             : equal(expression, element);
}

/* Adds what the expression reads to the scan tuple. True if it needs more than the element and exact keys. */
static bool add_columns(Node *node, void *context)
{
	ElementsPath *path = context;
	const Unnesting *unnesting = &path->unnesting;
	Expr *column = (Expr *)node;
	int source = THE_ELEMENT;

	if (!node || list_member(path->columns, node))
		return false;
	if (unnesting->subquery && IsA(node, Var) && ((Var *)node)->varattno > 0)
		column = get_tle_by_resno(unnesting->root->processed_tlist, ((Var *)node)->varattno)->expr;
	else if (unnesting->subquery && IsA(node, Var))
		return true;
	if (column == path->weight)
		source = 0; /* set once the keys are known */
	else if (!is_element(unnesting, (Node *)column)) {
		if (!IsA(node, Var))
			return asks_for_storage(node) || expression_tree_walker(node, add_columns, context);
		if (!plain_column(column) || plain_column(column)->varno != (int)unnesting->table->relid ||
		    !as_exact_key(column))
			return true;
		source = list_length(path->keys);
		path->keys = lappend(path->keys, as_exact_key(column));
	} else if (list_member_int(path->custom.custom_private, THE_ELEMENT))
		return true;
	path->columns = lappend(path->columns, node);
	path->custom.custom_private = lappend_int(path->custom.custom_private, source);
	return false;
}

/*
 * A subquery is planned by its own state, and only a SubqueryScan brings its tables into the statement. This one
 * passes on every column, and so is removed again. The subquery has no other plan, so its select list can change.
 */
static Plan *plan_in_subquery(const RelOptInfo *subquery, Path *path)
{
	SubqueryScan *scan = makeNode(SubqueryScan);
	ListCell *cell;

	subquery->subroot->processed_tlist = make_tlist_from_pathtarget(path->pathtarget);
	scan->subplan = create_plan(subquery->subroot, path);
	scan->scan.scanrelid = subquery->relid;
	foreach (cell, scan->subplan->targetlist)
		scan->scan.plan.targetlist =
		    lappend(scan->scan.plan.targetlist,
		            makeTargetEntry((Expr *)makeVarFromTargetEntry((int)subquery->relid, lfirst(cell)),
		                            (AttrNumber)(foreach_current_index(cell) + 1), NULL, false));
	return &scan->scan.plan;
}

static Plan *plan_elements(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                           List *children)
{
	const ElementsPath *elements = (ElementsPath *)path;
	CustomScan *scan = makeNode(CustomScan);

	scan->methods = &elements_scan_methods;
	scan->flags = path->flags;
	scan->custom_scan_tlist = make_tlist_from_pathtarget(path->path.pathtarget);
	scan->custom_private = path->custom_private;
	scan->scan.plan.targetlist = tlist;
	scan->scan.plan.qual = elements->unnesting.conditions;
	scan->scan.plan.lefttree =
	    children ? linitial(children) : plan_in_subquery(elements->unnesting.subquery, elements->arrays);
	return &scan->scan.plan;
}

static const CustomPathMethods elements_path_methods = {"GpuCountElements", plan_elements};

static CountPath *arrays_path(const ElementsPath *path)
{
	const Unnesting *unnesting = &path->unnesting;
	Planning local;
	CountPath *arrays;

	if (!arrays_fit_cache(unnesting->root, unnesting->table, plain_column(unnesting->array)) ||
	    !begin_local_grouping(unnesting->root, unnesting->table,
	                          lappend(list_copy(path->keys), as_exact_key(unnesting->array)),
	                          list_make1(make_aggregate(F_COUNT_, NULL, NULL)), &local))
		return NULL;
	local.scan_narrows = scan_narrows_at_run_time(unnesting->root);
	arrays = local_count_path(&local);
	return arrays && !arrays->has_child_plan ? arrays : NULL;
}

/* Rows with the same array and keys give their elements once. What an element costs is mostly that of feeding it.
 */
static void set_costs(const Planning *planning, ElementsPath *elements)
{
	Path *path = &elements->custom.path;
	double share = Min(elements->arrays->rows / Max(elements->unnesting.table->rows, 1), 1);

	path->rows = clamp_row_est(planning->input->cheapest_total_path->rows * share);
	path->startup_cost = elements->arrays->startup_cost;
	path->total_cost = elements->arrays->total_cost + elements->arrays->rows * cpu_tuple_cost;
	add_disabled_nodes(path, elements->arrays);
}

/* Each expression is evaluated once for all the rows that are alike. */
static bool can_share_results(List *expressions)
{
	return !contain_volatile_functions((Node *)expressions) && !contain_subplans((Node *)expressions);
}

CountPath *elements_path(const Planning *planning)
{
	PlannerInfo *root = planning->root;
	ElementsPath *path = (ElementsPath *)newNode(sizeof(ElementsPath), T_CustomPath);
	CompiledQuery compiled;
	CountPath *arrays;
	CountPath *ours;
	List *read;
	ListCell *column;
	ListCell *source;

	if (!match_unnesting(planning, &path->unnesting) || !compile_for_child(root, &planning->query, &compiled))
		return NULL;
	path->weight = add_weight(root, &compiled);
	/* Inputs first: where they are plain columns, the scan tuple is then what the feed wants. */
	read = list_concat_copy(compiled.inputs, path->unnesting.conditions);
	if (!can_share_results(read) || add_columns((Node *)read, path) || !(arrays = arrays_path(path)))
		return NULL;
	forboth (column, path->columns, source, path->custom.custom_private)
		if (lfirst(column) == path->weight)
			lfirst_int(source) = list_length(path->keys) + 1;
	path->arrays = &arrays->custom.path;
	path->custom.methods = &elements_path_methods;
	path->custom.flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->custom.custom_paths = path->unnesting.subquery ? NIL : list_make1(arrays);
	path->custom.path.pathtype = T_CustomScan;
	path->custom.path.parent = planning->output;
	path->custom.path.pathtarget = create_empty_pathtarget();
	path->custom.path.pathtarget->exprs = path->columns;
	set_costs(planning, path);
	if (!planning->query.call && !inputs_fit_dictionaries(root, compiled.inputs, path->custom.path.rows))
		return NULL;
	ours = merging_path(planning, &compiled, NO_OBSTACLE, &path->custom.path);
	ours->arrays = arrays;
	return ours;
}

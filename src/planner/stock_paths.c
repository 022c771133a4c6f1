/* See stock_paths.h. */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "planner/stock_paths.h"

/* The input of a path that passes on all its rows, at most in another order or process. NULL for any other. */
static Path *input_passed_on(const Path *path)
{
	switch (nodeTag(path)) {
	case T_ProjectionPath:
		/* The planner's own projections compute their relation's target; any other changes the values. */
		return equal(path->pathtarget->exprs, path->parent->reltarget->exprs) ? ((ProjectionPath *)path)->subpath
		                                                                      : NULL;
	case T_SortPath:
	case T_IncrementalSortPath:
		return ((SortPath *)path)->subpath;
	case T_GatherPath:
		return ((GatherPath *)path)->single_copy ? NULL : ((GatherPath *)path)->subpath;
	case T_GatherMergePath:
		return ((GatherMergePath *)path)->subpath;
	default:
		return NULL;
	}
}

static bool is_append(const Path *path)
{
	return IsA(path, AppendPath) || IsA(path, MergeAppendPath);
}

static List *appended_paths(const Path *path)
{
	return IsA(path, AppendPath) ? ((AppendPath *)path)->subpaths : ((MergeAppendPath *)path)->subpaths;
}

static void collect_members(Path *path, bool partial, PathMembers *members)
{
	ListCell *cell;

	check_stack_depth();
	for (; input_passed_on(path); path = input_passed_on(path))
		if (IsA(path, GatherPath) || IsA(path, GatherMergePath)) {
			members->workers = Max(members->workers, input_passed_on(path)->parallel_workers);
			partial = true;
		}
	if (is_append(path)) {
		int first_partial = IsA(path, AppendPath) ? ((AppendPath *)path)->first_partial_path : 0;

		foreach (cell, appended_paths(path))
			collect_members(lfirst(cell),
			                partial && !(path->parallel_aware && foreach_current_index(cell) < first_partial),
			                members);
	} else if (partial)
		members->partial = lappend(members->partial, path);
	else
		members->whole = lappend(members->whole, path);
}

PathMembers members_of(Path *path)
{
	PathMembers members = {0};
	bool partial = list_member_ptr(path->parent->partial_pathlist, path);

	members.workers = partial ? path->parallel_workers : 0;
	collect_members(path, partial, &members);
	return members;
}

static bool is_stock_scan(const Path *path)
{
	return (IsA(path, Path) && path->pathtype == T_SeqScan) || IsA(path, IndexPath) || IsA(path, BitmapHeapPath) ||
	       IsA(path, TidPath) || IsA(path, TidRangePath);
}

static Relids plainly_scanned_by(Path *path)
{
	PathMembers members = members_of(path);
	Relids seen = NULL;
	Relids doubtful = NULL;
	ListCell *cell;

	foreach (cell, list_concat(members.whole, members.partial)) {
		const Path *member = lfirst(cell);
		Relids tables = member->parent->relids;

		if (!is_stock_scan(member) || bms_overlap(seen, tables))
			doubtful = bms_add_members(doubtful, tables);
		seen = bms_add_members(seen, tables);
	}
	return bms_del_members(seen, doubtful);
}

Relids plainly_scanned_tables(const RelOptInfo *rel)
{
	Relids tables = plainly_scanned_by(rel->cheapest_total_path);
	ListCell *cell;

	foreach (cell, list_concat_copy(rel->pathlist, rel->partial_pathlist))
		if (lfirst(cell) != rel->cheapest_total_path)
			tables = bms_int_members(tables, plainly_scanned_by(lfirst(cell)));
	return tables;
}

/* Whether a path takes rows that have been through the step already, as a wrapper around one of its paths does. */
static bool reads_from(Path *input, const RelOptInfo *output)
{
	PathMembers members = members_of(input);
	ListCell *cell;

	foreach (cell, list_concat(members.whole, members.partial))
		if (((Path *)lfirst(cell))->parent == output)
			return true;
	return false;
}

static bool is_stock_grouping(const PlannerInfo *root, Path *path, const RelOptInfo *output)
{
	switch (nodeTag(path)) {
	case T_AggPath:
		return !reads_from(((AggPath *)path)->subpath, output);
	case T_GroupingSetsPath:
		return !reads_from(((GroupingSetsPath *)path)->subpath, output);
	case T_GroupPath:
		return !reads_from(((GroupPath *)path)->subpath, output);
	case T_UpperUniquePath:
		return !reads_from(((UpperUniquePath *)path)->subpath, output);
	case T_LimitPath: /* a DISTINCT whose keys are all constant */
		return root->parse->distinctClause && !root->distinct_pathkeys &&
		       !reads_from(((LimitPath *)path)->subpath, output);
	case T_MinMaxAggPath:
	case T_GroupResultPath:
	case T_ForeignPath:
		return true;
	default: /* partitions that are grouped one by one */
		return (is_append(path) || input_passed_on(path)) && !reads_from(path, output);
	}
}

bool has_only_stock_grouping(const PlannerInfo *root, const RelOptInfo *output)
{
	ListCell *cell;

	foreach (cell, output->pathlist)
		if (!is_stock_grouping(root, lfirst(cell), output))
			return false;
	return true;
}

static List *children_of(const Path *path)
{
	switch (nodeTag(path)) {
	case T_AppendPath:
	case T_MergeAppendPath:
		return appended_paths(path);
	case T_CustomPath:
		return ((CustomPath *)path)->custom_paths;
	case T_NestPath:
	case T_MergePath:
	case T_HashPath:
		return list_make2(((JoinPath *)path)->outerjoinpath, ((JoinPath *)path)->innerjoinpath);
	case T_ProjectionPath:
		return list_make1(((ProjectionPath *)path)->subpath);
	case T_AggPath:
		return list_make1(((AggPath *)path)->subpath);
	case T_GroupPath:
		return list_make1(((GroupPath *)path)->subpath);
	case T_GroupingSetsPath:
		return list_make1(((GroupingSetsPath *)path)->subpath);
	case T_UpperUniquePath:
		return list_make1(((UpperUniquePath *)path)->subpath);
	default:
		return input_passed_on(path) ? list_make1(input_passed_on(path)) : NIL;
	}
}

List *paths_below(Path *path)
{
	List *paths = list_make1(path);

	for (int next = 0; next < list_length(paths); next++)
		paths = list_concat(paths, children_of(list_nth(paths, next)));
	return paths;
}

double share_of_rows_read(const PlannerInfo *root, const Path *path)
{
	double fraction = root->tuple_fraction;

	/* A sort above it would read all. */
	if (fraction <= 0 || !pathkeys_contained_in(root->sort_pathkeys, path->pathkeys))
		return 1;
	return fraction < 1 ? fraction : Min(fraction / Max(path->rows, 1), 1);
}

Path *stock_choice(PlannerInfo *root, RelOptInfo *output, List *pathkeys)
{
	bool has_final_order = pathkeys_contained_in(root->sort_pathkeys, pathkeys);
	Path *best = NULL;
	ListCell *cell;

	foreach (cell, output->pathlist) {
		Path *path = lfirst(cell);

		if (!pathkeys_contained_in(pathkeys, path->pathkeys))
			path = &create_sort_path(root, output, path, pathkeys, root->limit_tuples)->path;
		if (!best ||
		    compare_fractional_path_costs(path, best, has_final_order ? share_of_rows_read(root, path) : 1) < 0)
			best = path;
	}
	return best;
}

static bool is_custom(const Path *path)
{
	return IsA(IsA(path, ProjectionPath) ? ((const ProjectionPath *)path)->subpath : path, CustomPath);
}

/* Making a plan changes these parts of a subquery's planner state. Its grouping may be one of our own paths. */
static bool subquery_can_be_planned_twice(const PlannerInfo *root)
{
	return !root->init_plans && !root->rowMarks && !root->minmax_aggs && !root->parse->groupingSets &&
	       input_can_run_twice(root);
}

/* Another extension's path may change when it is made a plan. */
static bool can_be_planned_twice(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, list_concat_copy(rel->pathlist, rel->partial_pathlist))
		if (is_custom(lfirst(cell)))
			return false;
	return !rel->subroot || subquery_can_be_planned_twice(rel->subroot);
}

bool input_can_run_twice(const PlannerInfo *root)
{
	ListCell *cell;

	for (int index = 1; index < root->simple_rel_array_size; index++)
		if (root->simple_rel_array[index] && !can_be_planned_twice(root->simple_rel_array[index]))
			return false;
	foreach (cell, root->join_rel_list)
		if (!can_be_planned_twice(lfirst(cell)))
			return false;
	return !contain_volatile_functions((Node *)root->parse);
}

/* Each use of a subquery would renumber these again. Only EXPLAIN reads them now, to name a partition by its
 * parent. */
void finish_planning_twice(const PlannerInfo *root)
{
	for (int index = 1; index < root->simple_rel_array_size; index++) {
		PlannerInfo *subquery = root->simple_rel_array[index] ? root->simple_rel_array[index]->subroot : NULL;

		if (subquery) {
			subquery->append_rel_list = NIL;
			finish_planning_twice(subquery);
		}
	}
}

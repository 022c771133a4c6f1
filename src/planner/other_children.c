/* See other_children.h. */
#include "postgres.h"

#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "types/expressions.h"
#include "planner/heap_source.h"
#include "planner/other_children.h"

/* The table, if the query groups the rows of one and nothing else. */
static RelOptInfo *only_grouped_table(PlannerInfo *root)
{
	const Query *parse = root->parse;
	Node *from = (Node *)parse->jointree;

	while (IsA(from, FromExpr) && list_length(((FromExpr *)from)->fromlist) == 1)
		from = linitial(((FromExpr *)from)->fromlist);
	return IsA(from, RangeTblRef) && (parse->hasAggs || parse->groupClause || parse->distinctClause)
	           ? root->simple_rel_array[((RangeTblRef *)from)->rtindex]
	           : NULL;
}

/* Children are met in the order of their indexes, so where there are two kinds, some two neighbours differ. */
static bool differs_from_previous_child(const PlannerInfo *root, const RelOptInfo *child)
{
	for (Index index = child->relid - 1; index > 0; index--) {
		const RelOptInfo *previous = root->simple_rel_array[index];

		if (previous && bms_equal(previous->top_parent_relids, child->top_parent_relids) &&
		    !planner_rt_fetch(index, root)->inh)
			return is_heap(planner_rt_fetch(index, root)->relid) !=
			       is_heap(planner_rt_fetch(child->relid, root)->relid);
	}
	return false;
}

void keep_filter_columns(PlannerInfo *root, const RelOptInfo *child)
{
	RelOptInfo *parent = only_grouped_table(root);
	List *missing;
	ListCell *cell;

	if (!parent || parent->rtekind != RTE_RELATION || !bms_equal(child->top_parent_relids, parent->relids) ||
	    planner_rt_fetch(child->relid, root)->inh)
		return;
	missing = list_difference(
	    pull_var_clause((Node *)extract_actual_clauses(parent->baserestrictinfo, false), PVC_RECURSE_PLACEHOLDERS),
	    parent->reltarget->exprs);
	foreach (cell, missing)
		if (!plain_column(lfirst(cell)) || lfirst_node(Var, cell)->varno != (int)parent->relid)
			return;
	/* Only through that hook can an extension replace the scan of a heap child. */
	if (missing && (set_rel_pathlist_hook || differs_from_previous_child(root, child)))
		add_new_columns_to_pathtarget(parent->reltarget, copyObject(missing));
}

static List *paths_beside(const List *paths, Relids tables)
{
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, paths)
		if (!bms_overlap(((Path *)lfirst(cell))->parent->relids, tables))
			kept = lappend(kept, lfirst(cell));
	return kept;
}

PathMembers members_beside(Path *path, Relids tables)
{
	PathMembers members = members_of(path);

	members.whole = paths_beside(members.whole, tables);
	members.partial = paths_beside(members.partial, tables);
	return members;
}

List *columns_in(PlannerInfo *root, Index relid, const RelOptInfo *parent, List *columns)
{
	AppendRelInfo *link = root->append_rel_array ? root->append_rel_array[relid] : NULL;

	if (relid == parent->relid)
		return columns;
	return link ? (List *)adjust_appendrel_attrs(
	                  root, (Node *)columns_in(root, link->parent_relid, parent, columns), 1, &link)
	            : NIL;
}

static PathTarget *target_of(PlannerInfo *root, List *columns)
{
	PathTarget *target = create_empty_pathtarget();

	target->exprs = columns;
	return set_pathtarget_cost_width(root, target);
}

/* Replaces each member by one that returns just the columns. */
static bool project_members(PlannerInfo *root, const RelOptInfo *parent, List *members, List *columns)
{
	ListCell *cell;

	foreach (cell, members) {
		Path *member = lfirst(cell);
		List *own = columns_in(root, member->parent->relid, parent, columns);

		/* A projection of a projection replaces it. */
		if (!own || IsA(member, ProjectionPath) || list_difference(own, member->pathtarget->exprs))
			return false;
		lfirst(cell) = create_projection_path(root, member->parent, member, target_of(root, own));
	}
	return true;
}

Path *append_members(PlannerInfo *root, RelOptInfo *parent, PathMembers members, List *columns)
{
	bool parallel_aware = members.workers > 0 && (members.whole || enable_parallel_append);
	AppendPath *append;

	if (!project_members(root, parent, members.whole, columns) ||
	    !project_members(root, parent, members.partial, columns))
		return NULL;
	append = create_append_path(root, parent, members.whole, members.partial, NIL, NULL, members.workers,
	                            parallel_aware, -1);
	append->path.pathtarget = target_of(root, columns);
	return members.workers == 0 || append->path.parallel_safe ? &append->path : NULL;
}

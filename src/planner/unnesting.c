/* See unnesting.h. */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "planner/other_children.h"
#include "planner/unnesting.h"

/* The column, if the expression is unnest() of one; else NULL. */
static Expr *unnested_column(Node *expression)
{
	const FuncExpr *call = (FuncExpr *)expression;

	return IsA(call, FuncExpr) && call->funcid == F_UNNEST_ANYARRAY && plain_column(linitial(call->args))
	           ? linitial(call->args)
	           : NULL;
}

static bool is_table(const RelOptInfo *rel)
{
	return rel->reloptkind == RELOPT_BASEREL && rel->rtekind == RTE_RELATION && !rel->lateral_relids;
}

/* An inner join without conditions. In FROM, a composite element would be spread over columns. */
static bool match_join(PlannerInfo *root, RelOptInfo *table, const RelOptInfo *function, Unnesting *unnesting)
{
	const RangeTblEntry *entry = planner_rt_fetch(function->relid, root);
	Node *call;

	if (!is_table(table) || entry->rtekind != RTE_FUNCTION || list_length(entry->functions) != 1 ||
	    root->join_info_list || root->hasPseudoConstantQuals || table->joininfo || table->has_eclass_joins)
		return false;
	call = linitial_node(RangeTblFunction, entry->functions)->funcexpr;
	*unnesting = (Unnesting){root,
	                         NULL,
	                         table,
	                         unnested_column(call),
	                         (Expr *)makeVar((int)function->relid, 1, exprType(call), -1, exprCollation(call), 0),
	                         extract_actual_clauses(function->baserestrictinfo, false)};
	return unnesting->array && !type_is_rowtype(exprType(call));
}

/* True if it finds a set-returning function that is not the one unnest(). */
static bool has_other_sets(Node *node, void *context)
{
	Unnesting *unnesting = context;

	if (!node)
		return false;
	if ((!IsA(node, FuncExpr) || !((FuncExpr *)node)->funcretset) &&
	    (!IsA(node, OpExpr) || !((OpExpr *)node)->opretset))
		return expression_tree_walker(node, has_other_sets, context);
	if (unnesting->element)
		return !equal(node, unnesting->element);
	unnesting->element = (Expr *)node;
	unnesting->array = unnested_column(node);
	return !unnesting->array;
}

/* Adds the scans that the path's ProjectSet nodes read, of which each partition may have its own. */
static bool add_scans(Path *path, bool is_partial, bool is_below_sets, PathMembers *scans)
{
	PathMembers members = members_of(path);
	ListCell *cell;

	scans->workers = Max(scans->workers, members.workers);
	foreach (cell, list_concat_copy(members.whole, members.partial)) {
		Path *member = below_projection(lfirst(cell));
		bool partial = is_partial || foreach_current_index(cell) >= list_length(members.whole);
		List **list = partial ? &scans->partial : &scans->whole;

		if (IsA(member, ProjectSetPath)) {
			if (!add_scans(below_projection(((ProjectSetPath *)member)->subpath), partial, true, scans))
				return false;
		} else if (is_below_sets)
			*list = lappend(*list, lfirst(cell));
		else
			return false;
	}
	return true;
}

static RelOptInfo *with_target(const RelOptInfo *rel, PathTarget *target)
{
	RelOptInfo *copy = makeNode(RelOptInfo);

	*copy = *rel;
	copy->reltarget = target;
	return copy;
}

/* The same scan of the table without unnest(); NULL if the path does more than those two. */
static Path *without_sets(PlannerInfo *root, RelOptInfo *table, Path *path)
{
	PathMembers scans = {0};
	double rows = table->rows;
	ListCell *cell;

	if (path->parent->relid != table->relid || !add_scans(path, false, false, &scans))
		return NULL;
	path = append_members(root, table, scans, table->reltarget->exprs);
	if (!path)
		return NULL;
	/* A projection that does not compute its relation's target would be taken for another extension's. */
	foreach (cell, ((AppendPath *)path)->subpaths) {
		Path *projection = lfirst(cell);

		projection->parent = with_target(projection->parent, projection->pathtarget);
	}
	return scans.workers > 0 ? &create_gather_path(root, table, path, path->pathtarget, NULL, &rows)->path : path;
}

/* NULL unless the path only passes on its rows. */
static Path *path_of_subquery(Path *path)
{
	PathMembers members = members_of(below_projection(path));
	List *scans = list_concat(members.whole, members.partial);

	return list_length(scans) == 1 && IsA(linitial(scans), SubqueryScanPath)
	           ? ((SubqueryScanPath *)linitial(scans))->subpath
	           : NULL;
}

/* The planner has put unnest() on top of the table's own paths, so this makes a copy of the table without it. */
static bool match_select_list(const RelOptInfo *input, Unnesting *unnesting)
{
	List *target = unnesting->table->reltarget->exprs;
	RelOptInfo *table;
	ListCell *cell;

	if (!is_table(unnesting->table) || has_other_sets((Node *)target, unnesting) || !unnesting->element)
		return false;
	table = with_target(unnesting->table, create_empty_pathtarget());
	table->reltarget->exprs = list_concat_unique(NIL, pull_var_clause((Node *)target, PVC_RECURSE_PLACEHOLDERS));
	table->pathlist = table->partial_pathlist = NIL;
	foreach (cell, input->pathlist) {
		Path *path = unnesting->subquery ? path_of_subquery(lfirst(cell)) : below_projection(lfirst(cell));

		path = path ? without_sets(unnesting->root, table, path) : NULL;
		if (!path)
			return false;
		table->pathlist = lappend(table->pathlist, path);
	}
	set_cheapest(table);
	unnesting->table = table;
	return true;
}

static bool match_subquery(RelOptInfo *input, Unnesting *unnesting)
{
	PlannerInfo *root = input->subroot;
	const Query *parse = root->parse;
	int table;

	if (!parse->hasTargetSRFs || parse->hasAggs || parse->groupClause || parse->groupingSets ||
	    root->hasHavingQual || parse->hasWindowFuncs || parse->distinctClause || parse->sortClause ||
	    parse->limitCount || parse->limitOffset || parse->rowMarks || input->lateral_relids ||
	    contain_volatile_functions((Node *)parse) || !bms_get_singleton_member(root->all_baserels, &table))
		return false;
	*unnesting = (Unnesting){root, input, find_base_rel(root, table),
	                         .conditions = list_concat(extract_actual_clauses(input->baserestrictinfo, true),
	                                                   extract_actual_clauses(input->baserestrictinfo, false))};
	return match_select_list(input, unnesting);
}

bool match_unnesting(const Planning *planning, Unnesting *unnesting)
{
	PlannerInfo *root = planning->root;
	RelOptInfo *input = planning->input;
	RelOptInfo *first;
	RelOptInfo *second;

	if (IS_DUMMY_REL(input))
		return false;
	*unnesting = (Unnesting){root, NULL, input};
	if (input->reloptkind == RELOPT_BASEREL && input->rtekind == RTE_RELATION)
		return match_select_list(input, unnesting);
	if (expression_returns_set((Node *)input->reltarget->exprs))
		return false;
	if (input->reloptkind == RELOPT_BASEREL && input->rtekind == RTE_SUBQUERY && input->subroot)
		return match_subquery(input, unnesting);
	if (input->reloptkind != RELOPT_JOINREL || bms_num_members(root->all_baserels) != 2)
		return false;
	first = find_base_rel(root, bms_next_member(root->all_baserels, -1));
	second = find_base_rel(root, bms_next_member(root->all_baserels, (int)first->relid));
	return match_join(root, first, second, unnesting) || match_join(root, second, first, unnesting);
}

/* See shards.h. */
#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "client/settings.h"
#include "executor/privileges.h"
#include "executor/shards_node.h"
#include "planner/compiler.h"
#include "planner/other_children.h"
#include "planner/remote_groups.h"
#include "planner/shards.h"
#include "planner/weighted_rows.h"

typedef struct Parts {
	List *shards;
	List *local; /* the RelOptInfos of all others */
	bool keeps_rows;
} Parts;

/* Each query reads the parts anew, and only their own columns can be named in SQL. */
static bool can_be_split(PlannerInfo *root, const RelOptInfo *table)
{
	Node *read = (Node *)list_make3(table->reltarget->exprs, root->processed_tlist,
	                                extract_actual_clauses(table->baserestrictinfo, false));
	Bitmapset *columns = NULL;

	pull_varattnos(read, table->relid, &columns);
	return (bms_is_empty(columns) || bms_next_member(columns, -1) + FirstLowInvalidHeapAttributeNumber > 0) &&
	       !contain_volatile_functions(read) && input_can_run_twice(root);
}

/* False if none is a shard, or another extension scans a parent. */
static bool find_parts(PlannerInfo *root, const RelOptInfo *table, Parts *parts)
{
	PathMembers members = members_of(table->cheapest_total_path);
	ListCell *cell;

	foreach (cell, list_concat(members.whole, members.partial)) {
		Path *scan = lfirst(cell);
		Shard *shard;

		if (!IS_SIMPLE_REL(scan->parent) || planner_rt_fetch(scan->parent->relid, root)->inh)
			return false;
		shard = shard_of(root, scan);
		if (shard) {
			parts->shards = lappend(parts->shards, shard);
			parts->keeps_rows |= shard->keeps_rows;
		} else
			parts->local = lappend(parts->local, scan->parent);
	}
	return parts->shards != NIL;
}

/* By a node of its own, and so from the cache, where the same query on the part alone would be. */
static Path *local_groups_path(const Planning *planning, RelOptInfo *part, List *keys, const ShardQuery *query)
{
	PlannerInfo *root = planning->root;
	Planning local;
	Path *groups;
	const CountPath *ours = NULL;
	ListCell *cell;

	foreach (cell, query->by_spelling ? query->values : NIL)
		if (spelling_varies(lfirst(cell), exprCollation(lfirst(cell))))
			return NULL;
	groups = begin_local_grouping(root, part, list_concat_copy(keys, query->values), query->aggregates, &local);
	if (!groups)
		return NULL;
	if (!planner_rt_fetch(planning->input->relid, root)->securityQuals)
		ours = local_count_path(&local);
	/* The Append knows a partition by its path's relation. */
	return &create_projection_path(root, part, ours ? (Path *)ours : groups, groups->pathtarget)->path;
}

/* Each row as a group of its own. NULL unless the query only counts rows. */
static Path *local_rows_path(PlannerInfo *root, RelOptInfo *part, List *keys, const ShardQuery *query)
{
	Expr *filter = linitial_node(Aggref, query->aggregates)->aggfilter;
	Expr *one = (Expr *)makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(1), false, true);
	PathTarget *target = create_empty_pathtarget();

	if (list_length(query->aggregates) > 1)
		return NULL;
	target->exprs = lappend(list_concat_copy(keys, query->values), filter ? null_unless(filter, one) : one);
	return &create_projection_path(root, part, part->cheapest_total_path, set_pathtarget_cost_width(root, target))
	            ->path;
}

/* NULL if a local part cannot group by the keys. */
static Path *part_path(const Planning *planning, const Parts *parts, int index, List *keys, ShardQuery query)
{
	PlannerInfo *root = planning->root;
	int local = index - list_length(parts->shards);
	const Shard *shard = local < 0 ? list_nth(parts->shards, index) : NULL;
	RelOptInfo *part = shard ? shard->table : list_nth(parts->local, local);
	List *own = columns_in(root, part->relid, planning->input, list_make3(keys, query.values, query.aggregates));
	Path *groups;

	query.values = lsecond(own);
	query.aggregates = lthird(own);
	if (shard)
		return remote_groups_path(root, shard, linitial(own), &query, parts->keeps_rows);
	groups = local_groups_path(planning, part, linitial(own), &query);
	return groups ? groups : local_rows_path(root, part, linitial(own), &query);
}

/* Adds the rows that it expects from the shards to `shipped`. */
static Path *append_parts(const Planning *planning, const Parts *parts, List *keys, const ShardQuery *query,
                          double *shipped)
{
	List *paths = NIL;
	AppendPath *append;

	for (int index = 0; index < list_length(parts->shards) + list_length(parts->local); index++) {
		Path *path = part_path(planning, parts, index, keys, *query);

		if (!path)
			return NULL;
		paths = lappend(paths, path);
		*shipped += IsA(path, ForeignPath) ? path->rows : 0;
	}
	append = create_append_path(planning->root, planning->input, paths, NIL, NIL, NULL, 0, false, -1);
	append->path.pathtarget = create_empty_pathtarget();
	append->path.pathtarget->exprs = list_concat(list_concat_copy(keys, query->values), query->aggregates);
	return &append->path;
}

static Plan *plan_shards(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                         List *children)
{
	CustomScan *scan = makeNode(CustomScan);

	scan->methods = &shards_scan_methods;
	scan->flags = path->flags;
	scan->custom_scan_tlist = make_tlist_from_pathtarget(path->path.pathtarget);
	scan->custom_private = path->custom_private;
	scan->custom_plans = children;
	scan->scan.plan.targetlist = tlist;
	return &scan->scan.plan;
}

static const CustomPathMethods shards_path_methods = {"GpuCountShards", plan_shards};

/* Several queries can together send more rows than there are. Of a table that was never analyzed, nobody knows. */
static bool is_worth_shipping(const Parts *parts, double shipped)
{
	double rows = 0;
	ListCell *cell;

	foreach (cell, parts->shards)
		rows += ((Shard *)lfirst(cell))->scan->rows;
	return shipped <= rows || rows < settings.min_rows || settings.min_rows == 0;
}

static Path *weighted_rows_path(const Planning *planning, const Parts *parts, const SplitQuery *split)
{
	CustomPath *path = makeNode(CustomPath);
	List *shares = NIL;
	List *functions = NIL;
	double shipped = 0;
	ListCell *cell;

	foreach (cell, split->queries) {
		const ShardQuery *query = lfirst(cell);
		Path *groups = append_parts(planning, parts, split->keys, query, &shipped);

		if (!groups)
			return NULL;
		shares = lappend(shares, query->shares);
		path->custom_paths = lappend(path->custom_paths, groups);
		path->path.rows += groups->rows * list_length(query->shares);
		path->path.total_cost += groups->total_cost;
	}
	foreach (cell, parts->shards)
		functions = add_called_functions(functions, (Node *)((Shard *)lfirst(cell))->shipped);
	path->methods = &shards_path_methods;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->custom_private = list_make3(makeInteger(list_length(split->keys)), shares, functions);
	path->path.pathtype = T_CustomScan;
	path->path.parent = planning->output;
	path->path.pathtarget = create_empty_pathtarget();
	path->path.pathtarget->exprs = split->columns;
	return is_worth_shipping(parts, shipped) ? &path->path : NULL;
}

CountPath *shards_path(const Planning *planning)
{
	PlannerInfo *root = planning->root;
	const RelOptInfo *table = planning->input;
	const CountCall *call = planning->query.call;
	Parts parts = {0};
	SplitQuery split;
	Path *rows;

	if (table->reloptkind != RELOPT_BASEREL || table->rtekind != RTE_RELATION || (call && call->cache_only) ||
	    !find_parts(root, table, &parts) || !can_be_split(root, table) ||
	    !split_query(root, &planning->query,
	                 (RemoteSql){planner_rt_fetch(table->relid, root)->eref->colnames, NIL, parts.keeps_rows},
	                 &split))
		return NULL;
	rows = weighted_rows_path(planning, &parts, &split);
	return rows ? merging_path(planning, &split.merge, OBSTACLE_SHARDS, rows) : NULL;
}

bool foreign_servers_group(const PlannerInfo *root)
{
	ListCell *grouping;
	ListCell *path;

	foreach (grouping, root->upper_rels[UPPERREL_GROUP_AGG])
		foreach (path, lfirst_node(RelOptInfo, grouping)->pathlist)
			if (IsA(lfirst(path), ForeignPath))
				return true;
	return false;
}

/*
 * The hooks: which queries are offered the node, and when it has no rival.
 *
 * Nothing here relies on planner_hook. Without preloading, the library loads while its first query is being
 * planned, which is too late for that one; and another extension's planner_hook need not call the next.
 */
#include "postgres.h"

#include "access/transam.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"

#include "client/counters.h"
#include "client/settings.h"
#include "executor/early_stop.h"
#include "executor/elements_node.h"
#include "executor/shards_node.h"
#include "planner/citus.h"
#include "planner/hooks.h"
#include "planner/offer.h"
#include "planner/other_children.h"
#include "planner/paths.h"
#include "planner/run_time_scan.h"
#include "planner/shards.h"
#include "planner/subquery_path.h"
#include "planner/verdicts.h"

static create_upper_paths_hook_type next_upper_paths_hook;
static get_relation_info_hook_type next_relation_info_hook;
static ExecutorStart_hook_type next_executor_start_hook;

static bool has_our_aggregate(const CountQuery *query)
{
	ListCell *cell;

	foreach (cell, query->aggregates)
		if (((QueryAggregate *)lfirst(cell))->ours)
			return true;
	return false;
}

static bool has_extension_aggregate(Node *node, void *context)
{
	if (node && IsA(node, Aggref))
		return ((Aggref *)node)->aggfnoid >= FirstNormalObjectId;
	return node && expression_tree_walker(node, has_extension_aggregate, context);
}

static bool joins_only_small_tables(const PlannerInfo *root)
{
	for (int index = 1; index < root->simple_rel_array_size; index++)
		if (root->simple_rel_array[index] && root->simple_rel_array[index]->tuples >= settings.min_rows)
			return false;
	return true;
}

/* Nested loops over indexes, as for one customer's orders. */
static bool is_cheap_join(const Planning *planning)
{
	return IS_JOIN_REL(planning->input) &&
	       (planning->input->cheapest_total_path->total_cost < 2 * empty_job_cost() ||
	        joins_only_small_tables(planning->root));
}

/* A plain query over a small table, or a few rows from an index, must not even pay for being matched. */
static bool is_plainly_small(const Planning *planning)
{
	PlannerInfo *root = planning->root;
	const RelOptInfo *input = planning->input;
	const Path *scan = below_projection(input->cheapest_total_path);

	return input->rows < settings.min_rows &&
	       (IsA(scan, IndexPath) || IsA(scan, BitmapHeapPath)
	            ? input->tuples < settings.min_rows || !searches_unknown_range(scan)
	            : (scan->pathtype == T_SeqScan && input->tuples < settings.min_rows) || is_cheap_join(planning)) &&
	       !has_extension_aggregate((Node *)root->processed_tlist, NULL) &&
	       !has_extension_aggregate(root->parse->havingQual, NULL);
}

static bool match(Planning *planning, UpperRelationKind stage, const GroupPathExtraData *extra, DeclineCause *cause)
{
	PlannerInfo *root = planning->root;
	const CountCall *call = root->parent_root ? NULL : count_call_of(root->glob->boundParams);
	bool must_load = call && call->cache_only;

	if (!must_load && !settings.enable)
		*cause = DECLINE_DISABLED;
	else if (!call && is_plainly_small(planning))
		*cause = DECLINE_SMALL;
	/* What another extension has added or wrapped already may differ in its rows, and so must not be outbid. */
	else if ((!must_load && foreign_servers_group(root)) || !has_only_stock_grouping(root, planning->output) ||
	         is_citus_subplan(planning->input))
		*cause = DECLINE_OTHER_PLANNER;
	else if (call) {
		planning->query = (CountQuery){.call = call, .target = planning->output->reltarget};
		return true;
	} else {
		*cause = DECLINE_UNSUPPORTED;
		return stage == UPPERREL_DISTINCT
		           ? match_distinct(root, planning->input->cheapest_total_path->pathtarget, &planning->query)
		           : match_grouping(root, planning->output->reltarget, (List *)extra->havingQual, &planning->query);
	}
	return false;
}

static void offer_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
                        void *extra)
{
	Planning planning = {root, input, output,
	                     .grouping =
	                         stage == UPPERREL_DISTINCT ? root->parse->distinctClause : root->parse->groupClause};
	CountPath *path = NULL;
	DeclineCause cause = DECLINE_UNSUPPORTED;

	if (match(&planning, stage, extra, &cause)) {
		planning.forced = planning.query.call || settings.min_rows == 0 || has_our_aggregate(&planning.query);
		planning.scan_narrows = scan_narrows_at_run_time(root);
		path = groups_path(&planning);
		path = path ? path : subquery_path(&planning);
		path = path ? path : best_count_path(&planning, &cause);
	}
	if (path)
		replace_stock_paths(&planning, path);
	if (verdicts_are_wanted(root))
		add_verdict(&planning, path, cause);
	else if (!path && cause != DECLINE_DISABLED)
		counters_add_declined(cause);
}

/* Our path comes before the next hook's turn, so that another extension can wrap it in either load order. */
static void upper_paths_hook(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
                             void *extra)
{
	if ((stage == UPPERREL_GROUP_AGG || stage == UPPERREL_DISTINCT) && output->reloptkind == RELOPT_UPPER_REL &&
	    output->pathlist && input->cheapest_total_path && !input->cheapest_total_path->param_info)
		offer_paths(root, stage, input, output, extra);
	if (next_upper_paths_hook)
		next_upper_paths_hook(root, stage, input, output, extra);
}

static void relation_info_hook(PlannerInfo *root, Oid relation, bool is_parent, RelOptInfo *rel)
{
	if (next_relation_info_hook)
		next_relation_info_hook(root, relation, is_parent, rel);
	if (settings.enable && rel->top_parent_relids)
		keep_filter_columns(root, rel);
}

/* Looks below a chain of single nodes only. */
static const Plan *find_node(const Plan *plan, const CustomScanMethods *methods)
{
	while (plan && !(IsA(plan, CustomScan) && ((CustomScan *)plan)->methods == methods))
		plan = plan->righttree ? NULL : IsA(plan, SubqueryScan) ? ((SubqueryScan *)plan)->subplan : plan->lefttree;
	return plan;
}

/* The table's size makes a heap feed dear enough for JIT, which would take far longer than a cached query. */
static void executor_start_hook(QueryDesc *query, int flags)
{
	PlannedStmt *planned = query->plannedstmt;
	const Plan *feed = planned->jitFlags ? find_node(planned->planTree, &feed_scan_methods) : NULL;

	if (feed && is_elements_node(feed->lefttree))
		feed = find_node(feed->lefttree, &feed_scan_methods);
	if (feed && !feed->lefttree)
		planned->jitFlags = 0;
	(next_executor_start_hook ? next_executor_start_hook : standard_ExecutorStart)(query, flags);
}

void install_planner_hooks(void)
{
	RegisterCustomScanMethods(&count_scan_methods);
	RegisterCustomScanMethods(&elements_scan_methods);
	RegisterCustomScanMethods(&feed_scan_methods);
	RegisterCustomScanMethods(&groups_scan_methods);
	RegisterCustomScanMethods(&shards_scan_methods);
	next_upper_paths_hook = create_upper_paths_hook;
	create_upper_paths_hook = upper_paths_hook;
	next_relation_info_hook = get_relation_info_hook;
	get_relation_info_hook = relation_info_hook;
	next_executor_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = executor_start_hook;
	install_early_stop_hook();
	install_citus_hook();
}

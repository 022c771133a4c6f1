/* The planner hooks: which queries are offered the node, and when it has no rival. */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"

#include "client/settings.h"
#include "plan/paths.h"
#include "plan/shards.h"

static create_upper_paths_hook_type next_upper_paths_hook;
static planner_hook_type next_planner_hook;

static bool has_our_aggregate(const CountQuery *query)
{
	for (int a = 0; a < query->aggregate_count; a++)
		if (query->aggregates[a].ours)
			return true;
	return false;
}

/* Stock costs leave out the sort inside these aggregates, which is most of their time, so they are no guide. */
static bool stock_would_sort_everything(const Planning *planning)
{
	const CountQuery *query = &planning->query;

	if (query->key_count > 0 && planning->root->tuple_fraction > 0)
		return false;
	for (int a = 0; a < query->aggregate_count; a++)
		if (query->aggregates[a].call->aggorder ||
		    (query->aggregates[a].call->aggdistinct && query->aggregates[a].question == ASKS_DISTINCT_COUNT))
			return true;
	return false;
}

static bool has_extension_aggregate(Node *node, void *context)
{
	if (node && IsA(node, Aggref))
		return ((Aggref *)node)->aggfnoid >= FirstNormalObjectId;
	return node && expression_tree_walker(node, has_extension_aggregate, context);
}

/* A plain query over a small table, or a few rows from an index, must not even pay for being matched. */
static bool is_plainly_small(const Planning *planning)
{
	PlannerInfo *root = planning->root;
	const RelOptInfo *input = planning->input;
	const Path *scan = input->cheapest_total_path;

	if (IsA(scan, ProjectionPath))
		scan = ((ProjectionPath *)scan)->subpath;
	return input->rows < settings.min_rows &&
	       (IsA(scan, IndexPath) || IsA(scan, BitmapHeapPath) ||
	        (scan->pathtype == T_SeqScan && input->tuples < settings.min_rows)) &&
	       !has_extension_aggregate((Node *)root->processed_tlist, NULL) &&
	       !has_extension_aggregate(root->parse->havingQual, NULL);
}

static bool match(Planning *planning, UpperRelationKind stage, const GroupPathExtraData *extra)
{
	PlannerInfo *root = planning->root;
	const CountCall *call = root->parent_root ? NULL : count_call_of(root->glob->boundParams);

	if (call) {
		planning->query = (CountQuery){.call = call, .target = planning->output->reltarget};
		/* A foreign server can count its rows itself, and send only the counts. */
		return call->cache_only || (settings.enable && !planning->input->fdwroutine);
	}
	if (!settings.enable || is_plainly_small(planning) || foreign_servers_group(root))
		return false;
	if (stage == UPPERREL_DISTINCT)
		return match_distinct(root, planning->input->cheapest_total_path->pathtarget, &planning->query);
	return match_grouping(root, planning->output->reltarget, (List *)extra->havingQual, &planning->query);
}

static void offer_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
                        void *extra)
{
	Planning planning = {root, input, output};
	Path *path;

	if (!match(&planning, stage, extra))
		return;
	planning.forced = planning.query.call || settings.min_rows == 0 || has_our_aggregate(&planning.query);
	path = groups_path(&planning);
	planning.forced |= path != NULL;
	path = path ? path : best_count_path(&planning);
	if (!path)
		return;
	if (planning.forced || stock_would_sort_everything(&planning))
		output->pathlist = output->partial_pathlist = NIL;
	add_path(output, path);
}

static void upper_paths_hook(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
                             void *extra)
{
	if (next_upper_paths_hook)
		next_upper_paths_hook(root, stage, input, output, extra);
	if ((stage == UPPERREL_GROUP_AGG || stage == UPPERREL_DISTINCT) && output->reloptkind == RELOPT_UPPER_REL &&
	    output->pathlist && input->cheapest_total_path && !input->cheapest_total_path->param_info)
		offer_paths(root, stage, input, output, extra);
}

/* Whether all that the plan reads is a heap feed, under a chain of single nodes. */
static bool only_feeds_from_heap(const Plan *plan)
{
	while (!plan->righttree && (plan->lefttree || IsA(plan, SubqueryScan)))
		plan = plan->lefttree ? plan->lefttree : ((SubqueryScan *)plan)->subplan;
	return IsA(plan, CustomScan) && ((CustomScan *)plan)->methods == &feed_scan_methods;
}

/* The table's size makes such a plan dear enough for JIT, which would take far longer than a cached query. */
static PlannedStmt *plan_without_needless_jit(Query *parse, const char *text, int options, ParamListInfo parameters)
{
	PlannedStmt *planned =
	    (next_planner_hook ? next_planner_hook : standard_planner)(parse, text, options, parameters);

	if (planned->jitFlags && only_feeds_from_heap(planned->planTree))
		planned->jitFlags = 0;
	return planned;
}

void install_planner_hooks(void)
{
	RegisterCustomScanMethods(&count_scan_methods);
	RegisterCustomScanMethods(&feed_scan_methods);
	RegisterCustomScanMethods(&groups_scan_methods);
	next_upper_paths_hook = create_upper_paths_hook;
	create_upper_paths_hook = upper_paths_hook;
	next_planner_hook = planner_hook;
	planner_hook = plan_without_needless_jit;
}

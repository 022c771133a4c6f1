/* See subquery_path.h. */
#include "postgres.h"

#include "planner/inner_groups.h"
#include "planner/stock_paths.h"
#include "planner/subquery_path.h"

/* Its ORDER BY has no LIMIT, or that would be a node of its own. */
static const CountQuery *without_order(const CountQuery *query)
{
	CountQuery *copy = palloc(sizeof(CountQuery));

	*copy = *query;
	copy->sortable = false;
	copy->order = NIL;
	copy->limit = PG_UINT64_MAX;
	return copy;
}

/* The subquery's node has been weighed against PostgreSQL's scan, and this one reads the same rows. */
static void take_over_choice(CountPath *ours, const CountPath *below)
{
	ours->choice.is_weighed = below->choice.is_weighed;
	ours->choice.alternative_cost = below->choice.alternative_cost;
	ours->choice.cost_per_row_fetched = below->choice.cost_per_row_fetched;
	ours->narrowed_scan = below->narrowed_scan;
}

CountPath *subquery_path(const Planning *planning)
{
	const CountPath *below = count_path_below(planning->input);
	HeapObstacle obstacle;
	Planning both;
	CountPath *ours;
	Path *path;

	/* Child plans and InitPlans are the subquery's, and cannot run outside it. */
	if (!below || below->has_child_plan || planning->input->subroot->init_plans ||
	    !can_read_groups(&planning->query, &below->planning.query))
		return NULL;
	both = (Planning){below->planning.root, below->planning.input, planning->output, planning->query,
	                  planning->grouping};
	both.query.inner = without_order(&below->planning.query);
	ours = heap_fed_path(&both, &obstacle);
	if (!ours || ours->has_child_plan)
		return NULL;
	path = &ours->custom.path;
	lsecond(ours->custom.custom_private) =
	    list_concat_unique_oid(lsecond(ours->custom.custom_private), lsecond(below->custom.custom_private));
	keep_alternative(ours, stock_choice(planning->root, planning->output, path->pathkeys));
	take_over_choice(ours, below);
	path->total_cost = Min(path->total_cost, ours->alternative->total_cost);
	path->startup_cost = Min(path->startup_cost, path->total_cost);
	return ours;
}

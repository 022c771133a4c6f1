/*
 * The planner only rules the node out. It offers the heap reader if that would win with all that can be cached in
 * the cache, and leaves the rest to execution; see executor/chooser.h. A child plan gains nothing from the cache,
 * so for one of those the planner's word is final.
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"

#include "client/settings.h"
#include "planner/costs.h"
#include "planner/elements.h"
#include "planner/offer.h"
#include "planner/run_time_scan.h"
#include "planner/shards.h"
#include "planner/stock_paths.h"

static CountPath *declined(DeclineCause why, DeclineCause *cause)
{
	*cause = why;
	return NULL;
}

static bool costs_are_ignored(const Planning *planning)
{
	return settings.min_rows == 0 || (planning->query.call && planning->query.call->cache_only);
}

static bool has_sorting_aggregate(const CountQuery *query)
{
	ListCell *cell;

	foreach (cell, query->aggregates)
		if (((QueryAggregate *)lfirst(cell))->call->aggorder || ((QueryAggregate *)lfirst(cell))->call->aggdistinct)
			return true;
	return false;
}

/* A child plan would have no column to send. */
static bool reads_no_column(const CountQuery *query)
{
	ListCell *cell;

	foreach (cell, query->aggregates)
		if (((QueryAggregate *)lfirst(cell))->value || ((QueryAggregate *)lfirst(cell))->call->aggfilter)
			return false;
	return !query->keys && !query->call;
}

/* It returns each group as its scan passes it, as over an index. */
static bool streams(const Path *path)
{
	return path->pathkeys && path->rows > 1 && path->startup_cost < path->total_cost / 100;
}

/* What the planner expects to be spent of a path, under a LIMIT or for a cursor. */
static double share_read(PlannerInfo *root, const Path *path)
{
	double rows = share_of_rows_read(root, path);

	return path->total_cost > 0
	           ? (path->startup_cost + rows * (path->total_cost - path->startup_cost)) / path->total_cost
	           : 1;
}

static bool can_keep_alternative(const Planning *planning, const CountPath *ours)
{
	return !ours->has_child_plan || input_can_run_twice(planning->root);
}

/* For a path that is not weighed. */
static CountPath *with_way_out(const Planning *planning, CountPath *ours, DeclineCause *cause)
{
	if (!ours->may_give_up)
		return ours;
	if (!can_keep_alternative(planning, ours))
		return declined(DECLINE_UNSUPPORTED, cause);
	keep_alternative(ours, stock_choice(planning->root, planning->output, ours->custom.path.pathkeys));
	return ours;
}

static CountPath *best_child_fed_path(const Planning *planning, HeapObstacle obstacle, DeclineCause *cause)
{
	CountPath *ours;
	Path *stock;

	if (!planning->forced && planning->input->cheapest_total_path->rows < settings.min_rows)
		return declined(DECLINE_SMALL, cause);
	/* Should the scan turn out small, only a sort in each group would be worth saving. */
	if (!planning->forced && planning->scan_narrows && !has_sorting_aggregate(&planning->query))
		return declined(DECLINE_COST, cause);
	if (reads_no_column(&planning->query))
		return declined(DECLINE_COST, cause);
	ours = cheapest_child_fed_path(planning, obstacle);
	if (!ours)
		return declined(DECLINE_TOO_LARGE, cause);
	if (planning->forced)
		return with_way_out(planning, ours, cause);
	stock = stock_choice(planning->root, planning->output, ours->custom.path.pathkeys);
	if (streams(stock))
		return declined(DECLINE_EARLY_STOP, cause);
	if (rival_cost(planning, stock).total <= rival_cost(planning, &ours->custom.path).total)
		return declined(DECLINE_COST, cause);
	return with_way_out(planning, ours, cause);
}

/* If a child plan is not worth it either, the obstacle is what the user can do something about. */
static CountPath *without_cache(const Planning *planning, HeapObstacle obstacle, DeclineCause *cause)
{
	CountPath *ours = best_child_fed_path(planning, obstacle, cause);

	if (!ours && (*cause == DECLINE_COST || *cause == DECLINE_EARLY_STOP))
		*cause = DECLINE_NOT_CACHEABLE;
	return ours;
}

/* For a query whose rows the heap reader cannot supply, though it may supply the arrays that they come from. */
static CountPath *best_indirect_path(const Planning *planning, HeapObstacle obstacle, DeclineCause *cause)
{
	CountPath *ours = elements_path(planning);
	CountPath *child_fed;
	Path *rival;

	if (!ours || (ours->may_give_up && !can_keep_alternative(planning, ours)))
		return without_cache(planning, obstacle, cause);
	child_fed = best_child_fed_path(planning, OBSTACLE_COST, cause);
	rival = child_fed ? &child_fed->custom.path
	                  : stock_choice(planning->root, planning->output, ours->custom.path.pathkeys);
	*cause = DECLINE_COST;
	return costs_are_ignored(planning) || ours->custom.path.total_cost < rival_cost(planning, rival).total
	           ? with_way_out(planning, ours, cause)
	           : child_fed;
}

static void weigh_against(const Planning *planning, CountPath *ours, Path *rival)
{
	RivalCost cost = rival_cost(planning, rival);
	Path *path = &ours->custom.path;

	keep_alternative(ours, rival);
	ours->narrowed_scan = find_narrowed_scan(planning->root, planning->input, rival);
	ours->choice.is_weighed = true;
	ours->choice.alternative_cost = cost.total;
	ours->choice.cost_per_row_fetched = cost.per_row_fetched;
	path->total_cost = Min(path->total_cost, rival->total_cost);
	path->startup_cost = Min(path->startup_cost, path->total_cost);
	if (streams(rival)) {
		ours->choice.cost_per_row_returned = cost.total / rival->rows;
		/* For that, all rows would be stored before the first is returned. Nor could the rival be read backward. */
		ours->custom.flags &= ~CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	}
}

CountPath *best_count_path(const Planning *planning, DeclineCause *cause)
{
	HeapObstacle obstacle;
	CountPath *ours = shards_path(planning);
	CountPath *child_fed = NULL;
	Cost least;
	Path *rival;

	if (ours)
		return with_way_out(planning, ours, cause);
	ours = heap_fed_path(planning, &obstacle);
	if (!ours)
		return best_indirect_path(planning, obstacle, cause);
	if (!planning->forced && ours->input_rows < settings.min_rows)
		return declined(DECLINE_SMALL, cause);
	if (costs_are_ignored(planning) || ours->choice.blocks == 0)
		return with_way_out(planning, ours, cause);
	if (planning->scan_narrows && (!IS_SIMPLE_REL(planning->input) || !can_keep_alternative(planning, ours)))
		return without_cache(planning, OBSTACLE_RUN_TIME_SCAN, cause);

	/* Where a child plan would beat PostgreSQL by far, it is the rival. */
	if (planning->forced || has_sorting_aggregate(&planning->query))
		child_fed = best_child_fed_path(planning, OBSTACLE_COST, cause);
	rival = child_fed && pathkeys_contained_in(ours->custom.path.pathkeys, child_fed->custom.path.pathkeys)
	            ? &child_fed->custom.path
	            : stock_choice(planning->root, planning->output, ours->custom.path.pathkeys);
	least = ours->custom.path.total_cost;
	weigh_against(planning, ours, rival);
	/* A child plan's job builds dictionaries too, of the rows that it is sent. */
	if (is_count_path(rival))
		ours->choice.alternative_cost += ours->choice.job.encoding * ours->choice.blocks *
		                                 Min(planning->input->rows / Max(ours->input_rows, 1), 1);
	if (!ours->narrowed_scan && ours->choice.alternative_cost * share_read(planning->root, rival) < least) {
		child_fed = child_fed ? child_fed : best_child_fed_path(planning, OBSTACLE_COST, cause);
		*cause = ours->choice.alternative_cost >= least ? DECLINE_EARLY_STOP
		         : ours->choice.alternative_cost >= job_cost(&ours->choice.job, ours->choice.blocks, 0, true)
		             ? DECLINE_CACHE_BYPASSED
		             : DECLINE_COST;
		return child_fed;
	}
	return can_keep_alternative(planning, ours) ? ours
	                                            : with_way_out(planning, heap_fed_path(planning, &obstacle), cause);
}

/* The grouping clauses in the order of a path's rows; NIL unless that order leaves no two groups tied. */
static List *clauses_in_order_of(const Planning *planning, const Path *path, List **pathkeys)
{
	List *unplaced = list_copy(planning->grouping);
	List *clauses = NIL;
	ListCell *key;
	ListCell *cell;

	*pathkeys = NIL;
	foreach (key, path->pathkeys) {
		foreach (cell, unplaced)
			if (OidIsValid(lfirst_node(SortGroupClause, cell)->sortop) &&
			    list_member_ptr(make_pathkeys_for_sortclauses(planning->root, list_make1(lfirst(cell)),
			                                                  planning->root->processed_tlist),
			                    lfirst(key)))
				break;
		if (!cell)
			break;
		*pathkeys = lappend(*pathkeys, lfirst(key));
		clauses = lappend(clauses, lfirst(cell));
		unplaced = list_delete_cell(unplaced, cell);
	}
	return unplaced ? NIL : clauses;
}

/*
 * A path that stands in for one that streams. It has the same order, so that a job can take over after any row, and
 * it starts as cheaply. It costs as much more than `ours` as the rival costs more than PostgreSQL's choice, so that
 * the plan above is the one that PostgreSQL would choose, wherever that may stop early. NULL if there can be none.
 */
static Path *streaming_path(const Planning *planning, const CountPath *ours, Path *rival)
{
	PlannerInfo *root = planning->root;
	const Path *choice = stock_choice(root, planning->output, ours->custom.path.pathkeys);
	Planning ordered = *planning;
	HeapObstacle obstacle;
	CountPath *path;
	List *pathkeys;
	List *clauses = clauses_in_order_of(planning, rival, &pathkeys);

	/* The job must return the very rows that the rival would. */
	if (!clauses || root->parse->groupingSets || ours->has_child_plan ||
	    contain_volatile_functions((Node *)planning->query.having) ||
	    contain_subplans((Node *)planning->query.having) || !reorder_query(root, clauses, &ordered.query))
		return NULL;
	if (!pathkeys_contained_in(root->sort_pathkeys, pathkeys))
		ordered.query.limit = PG_UINT64_MAX;
	ordered.pathkeys = pathkeys;
	path = heap_fed_path(&ordered, &obstacle);
	if (!path || !path->custom.path.pathkeys)
		return NULL;
	weigh_against(&ordered, path, rival);
	path->choice.can_take_over = true;
	path->custom.path.total_cost = ours->custom.path.total_cost + Max(rival->total_cost - choice->total_cost, 0);
	path->custom.path.startup_cost = Min(rival->startup_cost, path->custom.path.total_cost);
	return &path->custom.path;
}

/* A subquery is not told of a LIMIT that follows an ORDER BY outside it. */
static bool limit_follows(const PlannerInfo *root)
{
	return root && (root->tuple_fraction > 0 || limit_follows(root->parent_root));
}

/* A path that is an alternative must not stay in the list, where another extension's add_path() could free it. */
void replace_stock_paths(const Planning *planning, CountPath *ours)
{
	List *paths = list_make1(ours);
	ListCell *cell;

	foreach (cell, costs_are_ignored(planning) || planning->query.call ? NIL : planning->output->pathlist) {
		Path *rival = lfirst(cell);
		Path *stand_in = streams(rival) && ours->choice.is_weighed ? streaming_path(planning, ours, rival) : NULL;

		if (stand_in)
			paths = lappend(paths, stand_in);
		else if (streams(rival) && limit_follows(planning->root) &&
		         !(ours->alternative && list_member_ptr(paths_below(&ours->custom.path), rival)))
			paths = lappend(paths, rival);
	}
	planning->output->pathlist = paths;
	planning->output->partial_pathlist = NIL;
}

/* Builds the paths of GpuCount and its feeds, costs them, and turns the chosen ones into plan nodes. */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "client/settings.h"
#include "compat.h"
#include "executor/privileges.h"
#include "planner/capacity.h"
#include "planner/compile.h"
#include "planner/heap_source.h"
#include "planner/paths.h"
#include "planner/stock_paths.h"
#include "types/integer_types.h"

/* In units of cpu_operator_cost. A cached block is charged a share of a page read: some query had to read it. */
#define JOB_COST 4000
#define FEED_COST_PER_VALUE 0.25
#define COUNT_COST_PER_ROW 0.25
#define CACHED_PAGE_SHARE 0.25

/* Places in the custom_private of the paths, after those that go into the plan as they are. */
enum {
	PATH_SCAN_LIST = PRIVATE_CHOICE + 1,
	PATH_HAVING,
	PATH_RUN_TIME,
	PATH_ALTERNATIVE, /* if present, it is the last of the custom_paths too */
};

static const CustomPathMethods count_path_methods;

/* The children become the outer and the inner plan, which EXPLAIN and rescans handle without further help. */
static CustomScan *make_scan(const CustomScanMethods *methods, CustomPath *path, List *columns, List *tlist,
                             List *children)
{
	CustomScan *scan = makeNode(CustomScan);
	ListCell *cell;

	scan->methods = methods;
	scan->flags = path->flags;
	foreach (cell, columns)
		scan->custom_scan_tlist =
		    lappend(scan->custom_scan_tlist,
		            makeTargetEntry(copyObject(lfirst(cell)), foreach_current_index(cell) + 1, NULL, false));
	scan->scan.plan.targetlist = tlist;
	scan->scan.plan.lefttree = children ? linitial(children) : NULL;
	scan->scan.plan.righttree = list_length(children) > 1 ? lsecond(children) : NULL;
	return scan;
}

static Plan *plan_feed(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                       List *children)
{
	CustomScan *scan = make_scan(&feed_scan_methods, path, lsecond(path->custom_private), tlist, children);

	scan->custom_private = linitial(path->custom_private);
	return &scan->scan.plan;
}

static Plan *plan_count(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                        List *children)
{
	int feeds = list_length(children) - (list_length(path->custom_private) > PATH_ALTERNATIVE);
	CustomScan *scan =
	    make_scan(path->methods == &count_path_methods ? &count_scan_methods : &groups_scan_methods, path,
	              list_nth(path->custom_private, PATH_SCAN_LIST), tlist, list_truncate(list_copy(children), feeds));

	scan->custom_plans = list_copy_tail(children, feeds);
	scan->scan.plan.qual = list_nth(path->custom_private, PATH_HAVING);
	scan->custom_exprs = list_nth(path->custom_private, PATH_RUN_TIME);
	scan->custom_private = list_truncate(list_copy(path->custom_private), PATH_SCAN_LIST);
	return &scan->scan.plan;
}

static const CustomPathMethods feed_path_methods = {"GpuCountFeed", plan_feed};
static const CustomPathMethods count_path_methods = {"GpuCount", plan_count};
static const CustomPathMethods groups_path_methods = {"GpuCountGroups", plan_count};

static void add_child(CustomPath *path, Path *child)
{
	path->custom_paths = lappend(path->custom_paths, child);
	path->path.startup_cost += child->total_cost;
	path->path.total_cost += child->total_cost;
	add_disabled_nodes(&path->path, child);
}

static CustomPath *make_path(const Planning *planning, const CustomPathMethods *methods, Path *child, Cost cost)
{
	CustomPath *path = makeNode(CustomPath);

	path->methods = methods;
	path->path.pathtype = T_CustomScan;
	path->path.parent = planning->output;
	path->path.startup_cost = path->path.total_cost = cost;
	if (child)
		add_child(path, child);
	return path;
}

static FeedPlan feed_plan(const CompiledQuery *compiled, HeapObstacle obstacle, double expected_rows)
{
	int columns = list_length(compiled->inputs);
	StoredType *types = palloc(columns * sizeof(StoredType));
	DictionaryKey *dictionaries = palloc(columns * sizeof(DictionaryKey));

	for (int c = 0; c < columns; c++) {
		types[c] = stored_type(exprType(list_nth(compiled->inputs, c)));
		dictionaries[c] = (DictionaryKey){.column = c};
	}
	return (FeedPlan){columns, .types = types, dictionaries, .obstacle = obstacle, .expected_rows = expected_rows};
}

/* Reads the plan's tables, or `child`. With workers, it comes under a Gather. `where` is only for EXPLAIN. */
static Path *feed_path(const Planning *planning, FeedPlan plan, List *where, Path *child, Cost cost, int workers)
{
	CustomPath *feed = make_path(planning, &feed_path_methods, child, cost);
	double no_rows = 0;

	feed->custom_private = list_make2(pack_feed_plan(&plan), where ? list_make1(make_ands_explicit(where)) : NIL);
	feed->path.pathtarget = create_empty_pathtarget();
	if (workers == 0)
		return &feed->path;
	feed->path.parallel_aware = feed->path.parallel_safe = true;
	feed->path.parallel_workers = workers;
	return &create_gather_path(planning->root, planning->output, &feed->path, feed->path.pathtarget, NULL, &no_rows)
	            ->path;
}

/* What the stock nodes that GpuCount replaces would call. A table function answers for its own grouping. */
static List *replaced_functions(const Planning *planning, bool replaces_scan)
{
	const CountQuery *query = &planning->query;
	List *functions = NIL;
	ListCell *cell;

	if (replaces_scan && !IS_DUMMY_REL(planning->input))
		foreach (cell, planning->input->baserestrictinfo)
			functions = add_called_functions(functions, (Node *)lfirst_node(RestrictInfo, cell)->clause);
	if (query->call)
		return functions;
	foreach (cell, planning->grouping)
		functions = list_append_unique_oid(functions, get_opcode(lfirst_node(SortGroupClause, cell)->eqop));
	return add_called_functions(functions, (Node *)list_make2(query->target->exprs, query->having));
}

/* All counts, sums and extremes share a scan of the rows, and each other aggregate may need its own. */
static int scans_of(const Program *program)
{
	int scans = Max((int)program->grouping_count, 1);

	for (uint32 a = 0; a < program->aggregate_count; a++)
		scans += program->aggregates[a].kind >= AGGREGATE_DISTINCT && program->aggregate_count > 1;
	return scans;
}

static Path *count_path(const Planning *planning, const CompiledQuery *compiled, bool replaces_scan, Path *feed,
                        double rows)
{
	const CountQuery *query = &planning->query;
	double groups = ((Path *)linitial(planning->output->pathlist))->rows;
	Cost cost = (JOB_COST + COUNT_COST_PER_ROW * rows * scans_of(&compiled->plan.program)) * cpu_operator_cost;
	CustomPath *path = make_path(planning, &count_path_methods, feed, cost);
	ChoicePlan choice = {replaces_scan || !contain_volatile_functions((Node *)planning->root->parse),
	                     compiled->sorted && query->limit <= PG_INT64_MAX ? (int64)query->limit : -1};

	path->custom_private =
	    list_concat(list_make3(pack_count_plan(&compiled->plan), replaced_functions(planning, replaces_scan),
	                           pack_choice_plan(&choice)),
	                list_make3(compiled->scan_list, query->having, compiled->run_time));
	path->path.pathtarget = query->target;
	path->path.pathkeys = compiled->sorted ? planning->root->sort_pathkeys : NIL;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION | (path->path.pathkeys ? CUSTOMPATH_SUPPORT_BACKWARD_SCAN : 0);
	path->path.rows = groups;
	path->path.total_cost += groups * (cpu_tuple_cost + query->target->cost.per_tuple);
	return &path->path;
}

static Cost feed_cost(const CountPlan *plan, double rows)
{
	return FEED_COST_PER_VALUE * cpu_operator_cost * plan->program.columns * rows;
}

/* The stock formula gives 6 workers for 5 GB, but reading scales with every core that it can have. */
static int heap_workers(const Planning *planning, const HeapSource *source)
{
	double workers = 2 * source->blocks / Max(blocks_worth_workers(), 1);

	if (!source->parallel_safe || source->blocks < blocks_worth_workers())
		return 0;
	if (planning->input->rel_parallel_workers >= 0)
		workers = planning->input->rel_parallel_workers;
	return (int)Min(workers, max_parallel_workers_per_gather);
}

static Cost heap_cost(const Planning *planning, const CountPlan *plan, const HeapSource *source)
{
	double saved_blocks =
	    settings.cache && !IsolationIsSerializable() ? source->cacheable_blocks * (1 - CACHED_PAGE_SHARE) : 0;

	return (source->blocks - saved_blocks) * seq_page_cost +
	       feed_cost(plan, source->rows) / (heap_workers(planning, source) + 1);
}

/* A partial path's estimate is for one process. */
static double source_rows(const HeapSource *source)
{
	return source->rows + (source->others ? source->others->rows * Max(source->others->parallel_workers, 1) : 0);
}

static Path *heap_fed_path(const Planning *planning, const CompiledQuery *compiled, const HeapSource *source)
{
	FeedPlan plan = feed_plan(compiled, NO_OBSTACLE, source->rows / Max(source->blocks, 1));
	FeedPlan other_plan = feed_plan(compiled, NO_OBSTACLE, source_rows(source) - source->rows);
	Path *others = source->others;
	Path *path;

	plan.types = other_plan.types = source->types;
	plan.dictionaries = source->dictionaries;
	plan.table_count = item_count(&source->relations, Oid);
	plan.relations = (Oid *)source->relations.data;
	plan.attnums = (AttrNumber *)source->attnums.data;
	plan.ranges = (ValueRange *)source->ranges.data;
	path = count_path(planning, compiled, true,
	                  feed_path(planning, plan, compiled->where, NULL, heap_cost(planning, &compiled->plan, source),
	                            heap_workers(planning, source)),
	                  source_rows(source));
	if (others)
		add_child((CustomPath *)path,
		          feed_path(planning, other_plan, NIL, others, feed_cost(&compiled->plan, others->rows),
		                    others->parallel_workers));
	return path;
}

static Path *child_fed_path(const Planning *planning, const CompiledQuery *compiled, HeapObstacle obstacle,
                            Path *child, int workers)
{
	PathTarget *target = create_empty_pathtarget();
	double rows = planning->input->cheapest_total_path->rows;

	target->exprs = compiled->inputs;
	child = &create_projection_path(planning->root, planning->input, child,
	                                set_pathtarget_cost_width(planning->root, target))
	             ->path;
	if (workers > 0 && !child->parallel_safe)
		return NULL;
	/* Alone, the feed can wait and see how many rows come; workers need a job from the start. */
	return count_path(planning, compiled, false,
	                  feed_path(planning, feed_plan(compiled, obstacle, workers > 0 ? rows : 0), NIL, child,
	                            feed_cost(&compiled->plan, child->rows), workers),
	                  rows);
}

static Path *cheaper(Path *a, Path *b)
{
	return !a || (b && compare_path_costs(b, a, TOTAL_COST) < 0) ? b : a;
}

static Path *cheapest_child_fed_path(const Planning *planning, const CompiledQuery *compiled, HeapObstacle obstacle)
{
	RelOptInfo *input = planning->input;
	bool large = input->cheapest_total_path->rows >= settings.min_rows;
	Path *path = large || planning->forced
	                 ? child_fed_path(planning, compiled, obstacle, input->cheapest_total_path, 0)
	                 : NULL;
	Path *partial = input->partial_pathlist ? linitial(input->partial_pathlist) : NULL;

	if (large && partial && !planning->scan_narrows)
		path = cheaper(path, child_fed_path(planning, compiled, obstacle, partial, partial->parallel_workers));
	return path;
}

/* NULL if the path needs an alternative, and can have none. */
static Path *with_alternative(const Planning *planning, const CompiledQuery *compiled, Path *ours,
                              bool shares_paths)
{
	CustomPath *path = (CustomPath *)ours;
	Path *stock;

	if (!ours || !compiled->plan.may_give_up)
		return ours;
	if (shares_paths && !input_can_run_twice(planning->root))
		return NULL;
	stock = stock_choice(planning->root, planning->output, ours->pathkeys);
	path->custom_paths = lappend(path->custom_paths, stock);
	path->custom_private = lappend(path->custom_private, stock);
	/* The alternative would not compute another target. */
	path->flags &= ~CUSTOMPATH_SUPPORT_PROJECTION;
	return ours;
}

Path *best_count_path(const Planning *planning)
{
	CompiledQuery compiled;
	HeapSource source;
	HeapObstacle obstacle = find_heap_source(planning->root, planning->input, &planning->query, &compiled, &source);

	if (obstacle == NO_OBSTACLE && planning->scan_narrows)
		obstacle = OBSTACLE_RUN_TIME_SCAN;
	if (obstacle == NO_OBSTACLE &&
	    !(source.types = choose_encodings(planning->root, &compiled, &source, source_rows(&source))))
		obstacle = OBSTACLE_TOO_MANY_VALUES;
	/* A selective index, say. */
	if (obstacle == NO_OBSTACLE && planning->input->baserestrictinfo && source.blocks > 0 &&
	    !has_disabled_nodes(planning->input->cheapest_total_path) &&
	    planning->input->cheapest_total_path->total_cost +
	            feed_cost(&compiled.plan, planning->input->cheapest_total_path->rows) <
	        heap_cost(planning, &compiled.plan, &source) + (source.others ? source.others->total_cost : 0))
		obstacle = OBSTACLE_COST;
	if (obstacle == NO_OBSTACLE)
		return planning->forced || source_rows(&source) >= settings.min_rows
		           ? with_alternative(planning, &compiled, heap_fed_path(planning, &compiled, &source),
		                              source.others != NULL)
		           : NULL;
	if (!compile_for_child(planning->root, &planning->query, &compiled))
		return NULL;
	/* gpucount_load reads no rows from a child plan, and reports the obstacle. */
	if (!planning->query.call &&
	    !inputs_fit_dictionaries(planning->root, compiled.inputs, planning->input->cheapest_total_path->rows))
		return NULL;
	return with_alternative(planning, &compiled, cheapest_child_fed_path(planning, &compiled, obstacle), true);
}

static bool is_count_path(Path *path)
{
	while (IsA(path, ProjectionPath) || IsA(path, SubqueryScanPath))
		path = IsA(path, ProjectionPath) ? ((ProjectionPath *)path)->subpath : ((SubqueryScanPath *)path)->subpath;
	return IsA(path, CustomPath) && ((CustomPath *)path)->methods == &count_path_methods;
}

Path *groups_path(const Planning *planning)
{
	const CountQuery *query = &planning->query;
	RelOptInfo *input = planning->input;
	const QueryAggregate *only = list_length(query->aggregates) == 1 ? linitial(query->aggregates) : NULL;
	CustomPath *path;

	if (query->keys || query->sets || !only || only->value || only->call->aggfilter ||
	    input->rtekind != RTE_SUBQUERY || input->baserestrictinfo || !input->subroot ||
	    !input->subroot->parse->distinctClause || input->subroot->parse->hasAggs ||
	    input->subroot->parse->groupClause || !is_count_path(input->cheapest_total_path))
		return NULL;
	path = make_path(planning, &groups_path_methods, input->cheapest_total_path, 0);
	path->path.startup_cost = path->path.total_cost = input->cheapest_total_path->startup_cost;
	path->custom_private = lcons(NIL, list_make5(NIL, NIL, list_make1(only->call), query->having, NIL));
	path->path.pathtarget = query->target;
	path->path.rows = 1;
	return &path->path;
}

List *paths_within(const Path *path)
{
	const List *private = ((const CustomPath *)path)->custom_private;
	Path *alternative = list_length(private) > PATH_ALTERNATIVE ? list_nth(private, PATH_ALTERNATIVE) : NULL;

	return alternative && IsA(alternative, SortPath) ? list_make2(alternative, ((SortPath *)alternative)->subpath)
	                                                 : list_make1(alternative);
}

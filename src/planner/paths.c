/* Builds the paths of GpuCount and its feeds, and turns the chosen ones into plan nodes. */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "client/settings.h"
#include "compat.h"
#include "executor/privileges.h"
#include "executor/sides.h"
#include "planner/capacity.h"
#include "planner/compile.h"
#include "planner/costs.h"
#include "planner/heap_source.h"
#include "planner/paths.h"
#include "planner/stock_paths.h"
#include "types/integer_types.h"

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
	CountPath *count = (CountPath *)path;
	int feeds = list_length(children) - count->sides - (count->alternative != NULL);
	CustomScan *scan = make_scan(path->methods == &count_path_methods ? &count_scan_methods : &groups_scan_methods,
	                             path, count->scan_list, tlist, list_truncate(list_copy(children), feeds));

	/* Under a cursor, the feed enters parallel mode by itself, for as long as its Gather runs. */
	root->glob->parallelModeNeeded &= root->glob->parallelModeOK;
	if (count->alternative && count->has_child_plan)
		finish_planning_twice(root);
	scan->custom_plans = list_copy_tail(children, feeds);
	scan->scan.plan.qual = count->having;
	scan->custom_exprs = count->run_time;
	count->plan = &scan->scan.plan;
	scan->custom_private =
	    list_concat_copy(path->custom_private, list_make2(pack_choice_plan(&count->choice), count->narrowed_scan));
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
	CustomPath *path =
	    (CustomPath *)newNode(methods == &feed_path_methods ? sizeof(CustomPath) : sizeof(CountPath), T_CustomPath);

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

/* Reads the plan's tables, or `child`. With workers, it comes under a Gather. `shown` is for EXPLAIN. */
static Path *feed_path(const Planning *planning, FeedPlan plan, List *shown, Path *child, Cost cost, int workers)
{
	CustomPath *feed = make_path(planning, &feed_path_methods, child, cost);
	double no_rows = 0;

	feed->custom_private = list_make2(pack_feed_plan(&plan), shown);
	feed->path.pathtarget = create_empty_pathtarget();
	if (workers == 0)
		return &feed->path;
	feed->path.parallel_aware = feed->path.parallel_safe = true;
	feed->path.parallel_workers = workers;
	return &create_gather_path(planning->root, planning->output, &feed->path, feed->path.pathtarget, NULL, &no_rows)
	            ->path;
}

/* As explain.h has them. */
static List *conditions_to_show(const CompiledQuery *compiled)
{
	const Star *star = compiled->star;
	List *shown =
	    list_make1(make_ands_explicit(star ? list_concat_copy(star->gates, compiled->where) : compiled->where));
	ListCell *cell;

	foreach (cell, star ? star->sides : NIL)
		shown = lappend(shown, make_ands_explicit(((Side *)lfirst(cell))->clauses));
	return star ? lappend(shown, make_ands_explicit(star->conditions)) : shown;
}

/* What the stock nodes that GpuCount replaces would call. A table function answers for its own grouping. */
static List *replaced_functions(const Planning *planning, const CompiledQuery *compiled)
{
	const CountQuery *query = &planning->query;
	List *functions = NIL;
	ListCell *cell;

	if (!IS_DUMMY_REL(planning->input))
		functions = add_called_functions(functions, (Node *)conditions_to_show(compiled));
	if (query->call)
		return functions;
	foreach (cell, planning->grouping)
		functions = list_append_unique_oid(functions, get_opcode(lfirst_node(SortGroupClause, cell)->eqop));
	return add_called_functions(functions, (Node *)list_make2(query->target->exprs, query->having));
}

/* `cost` is beside that of the feed. */
static CountPath *count_path(const Planning *planning, const CompiledQuery *compiled, bool replaces_scan,
                             Path *feed, Cost cost)
{
	const CountQuery *query = &planning->query;
	CountPath *count = (CountPath *)make_path(planning, &count_path_methods, feed, cost);
	Path *path = &count->custom.path;

	count->custom.custom_private =
	    list_make2(pack_count_plan(&compiled->plan), replaced_functions(planning, compiled));
	count->choice.is_repeatable = replaces_scan || !contain_volatile_functions((Node *)planning->root->parse);
	count->choice.rows_needed = compiled->sorted && query->limit <= PG_INT64_MAX ? (int64)query->limit : -1;
	count->planning = *planning;
	count->scan_list = compiled->scan_list;
	count->having = query->having;
	count->run_time = compiled->run_time;
	count->may_give_up = compiled->plan.may_give_up;
	count->has_child_plan = !replaces_scan;
	path->pathtarget = query->target;
	if (compiled->sorted)
		path->pathkeys = planning->pathkeys ? planning->pathkeys : query->root->sort_pathkeys;
	count->custom.flags = CUSTOMPATH_SUPPORT_PROJECTION | (path->pathkeys ? CUSTOMPATH_SUPPORT_BACKWARD_SCAN : 0);
	path->rows = expected_groups(planning);
	return count;
}

void keep_alternative(CountPath *path, Path *alternative)
{
	path->alternative = alternative;
	path->custom.custom_paths = lappend(path->custom.custom_paths, alternative);
	/* The alternative would not compute another target. */
	path->custom.flags &= ~CUSTOMPATH_SUPPORT_PROJECTION;
}

/* A partial path's estimate is for one process. */
static double source_rows(const HeapSource *source)
{
	return source->rows + (source->others ? source->others->rows * Max(source->others->parallel_workers, 1) : 0);
}

/* EXPLAIN gives names only to the tables that some node says it reads. */
static RelOptInfo *output_reading(const Planning *planning, const RelOptInfo *table)
{
	RelOptInfo *output = makeNode(RelOptInfo);

	*output = *planning->output;
	output->relids = table->relids;
	return output;
}

static CountPath *path_over_heap(const Planning *planning, const CompiledQuery *compiled, const HeapSource *source)
{
	JobCosts costs = heap_job_costs(planning, compiled, source);
	FeedPlan plan = feed_plan(compiled, NO_OBSTACLE, costs.rows_per_block);
	FeedPlan other_plan = feed_plan(compiled, NO_OBSTACLE, source_rows(source) - source->rows);
	/* EXPLAIN would look for a subquery's columns among the query's own tables. */
	List *shown = planning->query.inner ? NIL : conditions_to_show(compiled);
	Planning feeding = {planning->root, .output = compiled->star ? output_reading(planning, compiled->star->table)
	                                                             : planning->output};
	Path *others = source->others;
	CountPath *path;
	ListCell *cell;

	plan.types = other_plan.types = source->types;
	plan.dictionaries = source->dictionaries;
	plan.table_count = item_count(&source->relations, Oid);
	plan.relations = (Oid *)source->relations.data;
	plan.attnums = (AttrNumber *)source->attnums.data;
	plan.ranges = (ValueRange *)source->ranges.data;
	path = count_path(
	    planning, compiled, true,
	    feed_path(&feeding, plan, shown, NULL, bypassed_blocks(source) * costs.reading, costs.workers), 0);
	if (others)
		add_child(&path->custom, feed_path(planning, other_plan, NIL, others,
		                                   feeding_cost(&compiled->plan, others->rows), others->parallel_workers));
	path->input_rows = source_rows(source);
	foreach (cell, source->sides) {
		add_child(&path->custom, lfirst(cell));
		path->input_rows = Max(path->input_rows, ((CountPath *)lfirst(cell))->input_rows);
	}
	path->sides = list_length(source->sides);
	path->has_child_plan |= others || source->sides;
	path->choice.job = costs;
	path->choice.blocks = source->blocks;
	path->choice.bypassed_blocks = bypassed_blocks(source);
	/* Not the sum of its children's: a Gather is paid for only if its workers start. */
	path->custom.path.startup_cost = path->custom.path.total_cost =
	    job_cost(&costs, source->blocks, bypassed_blocks(source), true);
	return path;
}

/* Its groups are the side's rows, with a count that shows where they repeat. NULL if the node cannot have them. */
static CountPath *side_path(const Planning *joining, const Side *side)
{
	Planning planning = {joining->root, side->rel, output_reading(joining, side->rel)};
	HeapObstacle obstacle;
	CountPath *path;

	planning.output->pathlist = list_make1(side->rel->cheapest_total_path);
	planning.query = query_for_side(joining->root, side);
	path = heap_fed_path(&planning, &obstacle);
	if (path || list_difference(pull_var_clause((Node *)side->columns, 0), side->rel->reltarget->exprs))
		return path;
	return cheapest_child_fed_path(&planning, obstacle);
}

static HeapObstacle plan_sides(const Planning *planning, const Star *star, HeapSource *source)
{
	ListCell *cell;

	foreach (cell, star ? star->sides : NIL) {
		const Side *side = lfirst(cell);

		if (!side_fits(side->rows, list_length(side->columns)))
			return OBSTACLE_LARGE_SIDE;
		source->sides = lappend(source->sides, side_path(planning, side));
		if (!llast(source->sides))
			return OBSTACLE_SIDE_COLUMNS;
	}
	return NO_OBSTACLE;
}

static HeapObstacle complete_source(const Planning *planning, const CompiledQuery *compiled, HeapSource *source)
{
	if (compiled->plan.may_give_up && (compiled->star || source->others) && !input_can_run_twice(planning->root))
		return compiled->star ? OBSTACLE_UNREPEATABLE : OBSTACLE_STORAGE;
	source->types = choose_encodings(planning->root, compiled, source, source_rows(source));
	if (!source->types)
		return OBSTACLE_TOO_MANY_VALUES;
	if (look_up_bytes(planning->root, compiled, source_rows(source), planning->input->rows) >
	    (double)get_hash_memory_limit())
		return OBSTACLE_TOO_MANY_KEYS;
	return plan_sides(planning, compiled->star, source);
}

CountPath *heap_fed_path(const Planning *planning, HeapObstacle *obstacle)
{
	CompiledQuery compiled;
	HeapSource source;

	*obstacle = find_heap_source(planning->root, planning->input, &planning->query, &compiled, &source);
	if (*obstacle == NO_OBSTACLE)
		*obstacle = complete_source(planning, &compiled, &source);
	return *obstacle == NO_OBSTACLE ? path_over_heap(planning, &compiled, &source) : NULL;
}

static CountPath *child_fed_path(const Planning *planning, const CompiledQuery *compiled, HeapObstacle obstacle,
                                 Path *child, int workers)
{
	PathTarget *target = create_empty_pathtarget();
	double rows = workers > 0 ? planning->input->cheapest_total_path->rows : child->rows;
	CountPath *path;

	target->exprs = compiled->inputs;
	child = &create_projection_path(planning->root, planning->input, child,
	                                set_pathtarget_cost_width(planning->root, target))
	             ->path;
	if (workers > 0 && !child->parallel_safe)
		return NULL;
	/* Alone, the feed can wait and see how many rows come; workers need a job from the start. */
	path = count_path(planning, compiled, false,
	                  feed_path(planning, feed_plan(compiled, obstacle, workers > 0 ? rows : 0), NIL, child,
	                            feeding_cost(&compiled->plan, child->rows), workers),
	                  counting_cost(planning, compiled, rows, workers));
	path->obstacle = obstacle;
	return path;
}

CountPath *cheapest_child_fed_path(const Planning *planning, HeapObstacle obstacle)
{
	RelOptInfo *input = planning->input;
	double rows = input->cheapest_total_path->rows;
	Path *partial = input->partial_pathlist ? linitial(input->partial_pathlist) : NULL;
	CountPath *parallel = NULL;
	CountPath *serial;
	CompiledQuery compiled;

	/* gpucount_load reads no rows from a child plan, and reports the obstacle. */
	if (!compile_for_child(planning->root, &planning->query, &compiled) ||
	    (!planning->query.call && !inputs_fit_dictionaries(planning->root, compiled.inputs, rows)))
		return NULL;
	serial = child_fed_path(planning, &compiled, obstacle, input->cheapest_total_path, 0);
	if (rows >= settings.min_rows && partial && !planning->scan_narrows)
		parallel = child_fed_path(planning, &compiled, obstacle, partial, partial->parallel_workers);
	return parallel && compare_path_costs(&parallel->custom.path, &serial->custom.path, TOTAL_COST) < 0 ? parallel
	                                                                                                    : serial;
}

CountPath *merging_path(const Planning *planning, const CompiledQuery *compiled, HeapObstacle obstacle, Path *rows)
{
	return child_fed_path(planning, compiled, obstacle, rows, 0);
}

const CountPath *chosen_path(const List *paths)
{
	ListCell *cell;

	foreach (cell, paths)
		if (IsA(lfirst(cell), CustomPath) && ((CountPath *)lfirst(cell))->plan)
			return lfirst(cell);
	return NULL;
}

bool is_count_path(Path *path)
{
	while (IsA(path, ProjectionPath) || IsA(path, SubqueryScanPath))
		path = IsA(path, ProjectionPath) ? ((ProjectionPath *)path)->subpath : ((SubqueryScanPath *)path)->subpath;
	return IsA(path, CustomPath) && ((CustomPath *)path)->methods == &count_path_methods;
}

const CountPath *count_path_below(const RelOptInfo *input)
{
	Path *path = below_projection(input->cheapest_total_path);

	if (input->rtekind != RTE_SUBQUERY || input->baserestrictinfo || !input->subroot ||
	    !IsA(path, SubqueryScanPath))
		return NULL;
	for (path = ((SubqueryScanPath *)path)->subpath; IsA(path, ProjectionPath);)
		path = below_projection(path);
	return IsA(path, CustomPath) && ((CustomPath *)path)->methods == &count_path_methods &&
	               ((CountPath *)path)->planning.query.root == input->subroot
	           ? (CountPath *)path
	           : NULL;
}

CountPath *groups_path(const Planning *planning)
{
	const CountQuery *query = &planning->query;
	RelOptInfo *input = planning->input;
	const QueryAggregate *only = list_length(query->aggregates) == 1 ? linitial(query->aggregates) : NULL;
	const CountPath *below = count_path_below(input);
	CountPath *path;

	if (query->keys || query->sets || !only || only->value || only->call->aggfilter || !below ||
	    below->planning.query.inner || !input->subroot->parse->distinctClause || input->subroot->parse->hasAggs ||
	    input->subroot->parse->groupClause)
		return NULL;
	path = (CountPath *)make_path(planning, &groups_path_methods, input->cheapest_total_path, 0);
	path->custom.custom_private = list_make2(NIL, NIL);
	path->scan_list = list_make1(only->call);
	path->having = query->having;
	path->custom.path.pathtarget = query->target;
	path->custom.path.rows = 1;
	return path;
}

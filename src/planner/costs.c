/* See costs.h. */
#include "postgres.h"

#include <math.h>

#include "access/parallel.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/spccache.h"

#include "client/settings.h"
#include "compat.h"
#include "planner/capacity.h"
#include "planner/costs.h"
#include "planner/formula_costs.h"
#include "planner/stock_paths.h"

/* In units of cpu_operator_cost, about 7.5 ns, as measured on a million rows with the CPU engine on two cores. */
#define FILTER_PER_VALUE 0.25
#define COUNT_PER_ROW 0.5
#define ANSWER_PER_GROUP 4
#define ANSWER_PER_VALUE 4
#define FORMULA_PER_ROW 1.0
#define SIDE_PER_VALUE 7
#define FEED_PER_VALUE 1.25
#define READ_PER_FURTHER_TABLE 7000
#define READ_PER_BLOCK 200
#define READ_PER_ROW 1.5
#define READ_PER_VALUE 0.8
#define ENCODE_PER_VALUE 1.5
#define ENCODE_PER_BYTE 0.05
#define ENCODE_PER_NEW_BYTE 0.25
/* What the planner's costs leave out. */
#define HASH_PER_ROW 4
#define HASH_PER_GROUP 8
#define SORT_PER_COMPARISON 0.7
#define SORT_PER_GROUP 60
#define SET_PER_ROW 3
#define NUMERIC_PER_ROW 4

/* Of seq_page_cost: finding a page in shared buffers. */
#define PAGE_IN_MEMORY 0.25
/* Of an empty table, or nearly, which may be large by the time that a prepared statement runs. */
#define DEFAULT_ROWS_PER_BLOCK 100

double expected_groups(const Planning *planning)
{
	return planning->query.side ? planning->query.side->rows : ((Path *)linitial(planning->output->pathlist))->rows;
}

/* The scans of a path, added up. */
typedef struct ScanCosts {
	Cost planned;
	Cost of_rows;
	Cost of_pages;
	double rows_fetched;
} ScanCosts;

/* The index's own pages are left out, since the planner's count of them can be far too high. */
static void add_index_scan(ScanCosts *scans, const Path *path, Cost index_cost, Selectivity selectivity)
{
	double fetched = clamp_row_est(selectivity * path->parent->tuples);
	double own_share = path->parallel_workers > 0 ? Min(path->rows / Max(path->parent->rows, 1), 1) : 1;
	Cost heap_pages = Max(path->total_cost - index_cost - fetched * own_share * cpu_tuple_cost, 0);

	scans->planned += path->total_cost;
	scans->of_rows += fetched * own_share * (cpu_index_tuple_cost + cpu_tuple_cost);
	scans->of_pages +=
	    heap_pages * PAGE_IN_MEMORY * (random_page_cost > seq_page_cost ? seq_page_cost / random_page_cost : 1);
	scans->rows_fetched += fetched;
}

/* The planner's price for the pages is not shared among the workers, but their time is. */
static void add_sequential_scan(ScanCosts *scans, const Path *path)
{
	Cost page_cost;

	get_tablespace_page_costs(path->parent->reltablespace, NULL, &page_cost);
	scans->planned += path->parent->pages * page_cost;
	scans->of_rows +=
	    path->parent->pages * Min(READ_PER_BLOCK * cpu_operator_cost, page_cost) / (path->parallel_workers + 1);
	scans->rows_fetched += path->parent->tuples;
}

static void add_scan(ScanCosts *scans, Path *path)
{
	Selectivity selectivity;
	Cost index_cost;

	if (IsA(path, IndexPath))
		add_index_scan(scans, path, ((IndexPath *)path)->indextotalcost, ((IndexPath *)path)->indexselectivity);
	else if (IsA(path, BitmapHeapPath)) {
		cost_bitmap_tree_node(((BitmapHeapPath *)path)->bitmapqual, &index_cost, &selectivity);
		add_index_scan(scans, path, index_cost, selectivity);
	} else if (path->pathtype == T_SeqScan)
		add_sequential_scan(scans, path);
}

/* Of grouping that many rows into the path's own. */
static Cost cost_left_out(const Planning *planning, const Path *path, AggStrategy strategy, double rows)
{
	double groups = Max(IsA(path, AggPath) ? ((const AggPath *)path)->numGroups : path->rows, 1);
	double operations = strategy >= AGG_HASHED ? HASH_PER_ROW * rows + HASH_PER_GROUP * groups : 0;
	ListCell *cell;

	foreach (cell, planning->query.aggregates) {
		Aggref *call = ((QueryAggregate *)lfirst(cell))->call;

		if (sorts_its_input(call))
			operations += SORT_PER_COMPARISON * rows * log2(1 + rows / groups) + SORT_PER_GROUP * groups;
		else if (call->aggtype == NUMERICOID && list_member_oid(call->aggargtypes, NUMERICOID))
			operations += NUMERIC_PER_ROW * rows;
	}
	return operations * cpu_operator_cost;
}

RivalCost rival_cost(const Planning *planning, Path *path)
{
	Cost job = IsA(path, CustomPath) && path->parent == planning->output ? empty_job_cost() : 0;
	Cost total = path->total_cost - job;
	ScanCosts scans = {0};
	Cost left_out = has_disabled_nodes(path) ? disable_cost : 0;
	double scale;
	ListCell *cell;

	foreach (cell, paths_below(path)) {
		const AggPath *grouping = lfirst(cell);
		const GroupingSetsPath *sets = lfirst(cell);

		add_scan(&scans, lfirst(cell));
		if (IsA(grouping, AggPath))
			left_out += cost_left_out(planning, &grouping->path, grouping->aggstrategy, grouping->subpath->rows);
		else if (IsA(sets, GroupingSetsPath))
			left_out += cost_left_out(planning, &sets->path, sets->aggstrategy,
			                          sets->subpath->rows * list_length(sets->rollups));
		else if (IsA(lfirst(cell), ProjectSetPath))
			left_out += SET_PER_ROW * cpu_operator_cost * ((Path *)lfirst(cell))->rows;
	}
	/* A parallel Append costs less than the sum of its scans. */
	scale = scans.planned > total ? total / scans.planned : 1;
	total += left_out + scale * (scans.of_rows - scans.planned);
	if (job > 0 && planning->input->rows < settings.min_rows)
		job = empty_backend_job_cost();
	return (RivalCost){total + scale * scans.of_pages + job, total / Max(scans.rows_fetched, 1)};
}

/* All counts, sums and extremes share a scan of the rows, and each other aggregate may need its own. */
static int scans_of(const Program *program)
{
	int scans = Max((int)program->grouping_count, 1);

	for (uint32 a = 0; a < program->aggregate_count; a++)
		scans += program->aggregates[a].kind >= AGGREGATE_DISTINCT && program->aggregate_count > 1;
	return scans;
}

/* GpuCountGroups will count them in the engine. */
static bool groups_are_only_counted(const Planning *planning)
{
	const PlannerInfo *parent = planning->root->parent_root;
	const Expr *only = parent && list_length(parent->parse->targetList) == 1
	                       ? linitial_node(TargetEntry, parent->parse->targetList)->expr
	                       : NULL;

	return planning->root->parse->distinctClause && only && IsA(only, Aggref) && ((const Aggref *)only)->aggstar;
}

static Cost answering_cost(const Planning *planning, const CountPlan *plan)
{
	double groups = groups_are_only_counted(planning) ? 0 : expected_groups(planning);

	if (planning->query.side)
		return groups * SIDE_PER_VALUE * plan->output_count * cpu_operator_cost;
	if (plan->program.grouping_count > 0)
		groups = Min(groups, (double)plan->program.groupings[plan->first_result].limit);
	return groups * ((ANSWER_PER_GROUP + ANSWER_PER_VALUE * plan->output_count) * cpu_operator_cost +
	                 planning->query.target->cost.per_tuple);
}

Cost feeding_cost(const CountPlan *plan, double rows)
{
	return FEED_PER_VALUE * cpu_operator_cost * plan->program.columns * rows;
}

static Cost grouping_cost(const CountPlan *plan, double rows)
{
	return (COUNT_PER_ROW * scans_of(&plan->program) + FORMULA_PER_ROW * plan->formula_count) * cpu_operator_cost *
	       rows;
}

typedef struct DictionaryWork {
	double finding; /* by all workers at once */
	double adding;  /* and ranking */
} DictionaryWork;

static void add_dictionary(DictionaryWork *operations, const CountPlan *plan, int input, double rows,
                           double distinct, double bytes)
{
	operations->finding += ENCODE_PER_VALUE * rows + ENCODE_PER_BYTE * bytes;
	operations->adding += (ENCODE_PER_NEW_VALUE + ENCODE_PER_NEW_BYTE * bytes / Max(rows, 1)) * distinct;
	for (const PlannedCoding *coding = plan->codings; coding < plan->codings + plan->coding_count; coding++)
		if (coding->input == input && coding->is_ranked)
			operations->adding += RANK_PER_COMPARISON * distinct * log2(1 + distinct);
}

/* Its dictionaries are made anew each time. */
Cost counting_cost(const Planning *planning, const CompiledQuery *compiled, double rows, int workers)
{
	const CountPlan *plan = &compiled->plan;
	Cost cost = empty_job_cost() + grouping_cost(plan, rows) + answering_cost(planning, plan);
	DictionaryWork dictionaries = {0};
	ListCell *cell;

	foreach (cell, compiled->inputs) {
		double distinct;

		if (stored_type(exprType(lfirst(cell))).encoding != ENCODING_DICTIONARY)
			continue;
		distinct = estimate_num_groups(planning->root, list_make1(lfirst(cell)), rows, NULL, NULL);
		add_dictionary(&dictionaries, plan, foreach_current_index(cell), rows, distinct, 0);
		if (list_member(compiled->formulas, lfirst(cell)))
			cost += conversion_cost(planning->root, lfirst(cell), distinct);
	}
	return cost + (dictionaries.finding / (workers + 1) + dictionaries.adding) * cpu_operator_cost;
}

/* A dictionary takes all of a table's values, whatever the WHERE clause. */
static DictionaryWork dictionary_operations(const Planning *planning, const CompiledQuery *compiled,
                                            const HeapSource *source)
{
	DictionaryWork operations = {0};
	ListCell *cell;

	foreach (cell, compiled->inputs)
		if (source->types[foreach_current_index(cell)].encoding == ENCODING_DICTIONARY)
			add_dictionary(&operations, &compiled->plan, foreach_current_index(cell), source->rows,
			               distinct_in_table(planning->root, lfirst(cell), source->rows),
			               bytes_in_table(planning->root, lfirst(cell), source));
	return operations;
}

/* PostgreSQL plans no workers for a cursor, which may stop half way. The heap reader's end before its first row. */
static bool only_cursor_bars_workers(PlannerInfo *root, const HeapSource *source)
{
	while (root->parent_root)
		root = root->parent_root;
	if (root->glob->parallelModeOK || !IsUnderPostmaster || IsParallelWorker() ||
	    root->parse->commandType != CMD_SELECT || root->parse->hasModifyingCTE)
		return false;
	for (int t = 0; t < item_count(&source->relations, Oid); t++)
		if (get_rel_persistence(((Oid *)source->relations.data)[t]) == RELPERSISTENCE_TEMP)
			return false;
	return max_parallel_hazard(root->parse) != PROPARALLEL_UNSAFE;
}

/* The stock formula gives 6 workers for 5 GB, but reading scales with every core that it can have. */
static int heap_workers(const Planning *planning, const RelOptInfo *table, const HeapSource *source)
{
	double workers = 2 * source->blocks / Max(blocks_worth_workers(), 1);

	if (source->blocks < blocks_worth_workers() || max_parallel_workers_per_gather == 0 ||
	    !(source->parallel_safe || only_cursor_bars_workers(planning->root, source)))
		return 0;
	if (table->rel_parallel_workers >= 0)
		workers = table->rel_parallel_workers;
	return (int)Min(workers, max_parallel_workers_per_gather);
}

static Cost cost_of_children(const Planning *planning, const CountPlan *plan, const HeapSource *source)
{
	Cost cost =
	    source->others ? rival_cost(planning, source->others).total + feeding_cost(plan, source->others->rows) : 0;
	ListCell *cell;

	foreach (cell, source->sides)
		cost += ((Path *)lfirst(cell))->total_cost;
	return cost;
}

/* Its price assumes a core for each process. The CPU engine then has as many. */
static int cores_of_rival(const Planning *planning)
{
	const List *partial = planning->input->partial_pathlist;

	return partial ? ((const Path *)linitial(partial))->parallel_workers + 1 : 1;
}

JobCosts heap_job_costs(const Planning *planning, const CompiledQuery *compiled, const HeapSource *source)
{
	const CountPlan *plan = &compiled->plan;
	const RelOptInfo *table = compiled->star ? compiled->star->table : planning->input;
	double blocks = Max(source->blocks, 1);
	/* Each is cached by itself, unless the backend counts them. */
	int tables = source->rows < settings.min_rows ? 0 : item_count(&source->relations, Oid);
	double rows_per_block = source->rows < DEFAULT_ROWS_PER_BLOCK ? DEFAULT_ROWS_PER_BLOCK : source->rows / blocks;
	int filtered = list_length(list_union(NIL, pull_var_clause((Node *)compiled->where, PVC_RECURSE_PLACEHOLDERS)));
	double reading = READ_PER_BLOCK + (READ_PER_ROW + READ_PER_VALUE * plan->program.columns) * rows_per_block +
	                 READ_PER_FURTHER_TABLE * Max(tables - 1, 0) / blocks;
	int probes = (plan->bucket_count > 0) + (plan->formula_count > 0);
	FormulaCosts formulas = formula_costs(planning->root, compiled, source->rows, planning->input->rows);
	DictionaryWork dictionaries = dictionary_operations(planning, compiled, source);

	return (JobCosts){
	    .rows_per_block = rows_per_block,
	    .workers = heap_workers(planning, table, source),
	    .probes = probes,
	    .cpu_speed_up = cores_of_rival(planning) / 2.0,
	    .other_children = cost_of_children(planning, plan, source),
	    .answering = (answering_cost(planning, plan) + formulas.in_backend) / blocks,
	    .counting = FILTER_PER_VALUE * cpu_operator_cost * filtered * rows_per_block * (1 + probes) +
	                (grouping_cost(plan, table->rows) + formulas.in_engine) / blocks,
	    .reading = (reading + dictionaries.finding / blocks) * cpu_operator_cost,
	    .encoding = dictionaries.adding * cpu_operator_cost / blocks,
	};
}

double bypassed_blocks(const HeapSource *source)
{
	return source->blocks - (settings.cache && !IsolationIsSerializable() ? source->cacheable_blocks : 0);
}

/* GpuCountFeed: sends rows to the job, in the leader and in each parallel worker. */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "utils/builtins.h"

#include "compat.h"
#include "feed/cache_proof.h"
#include "feed/slots.h"
#include "executor/count_node.h"
#include "executor/elements_node.h"
#include "executor/explain.h"
#include "executor/feed_node.h"
#include "protocol/column_list.h"
#include "types/definitions.h"

/* Checking a page's header takes about a tenth of the time of reading its rows. */
#define RECHECKS_PER_READ 10

typedef struct FeedShared {
	uint64 job;
	pg_atomic_uint64 batches; /* sent by workers */
} FeedShared;

typedef struct FeedState {
	CustomScanState node;
	const FeedPlan *plan;
	HeapTable *tables;
	int table_count;
	JobClient *client; /* the leader's; NULL in a worker */
	FeedShared *shared;
	bool ran_in_parallel;
	Oid role; /* whose privileges were checked */
} FeedState;

const char *describe_obstacle(HeapObstacle obstacle)
{
	static const char *const reasons[] = {
	    [OBSTACLE_NOT_ONE_TABLE] =
	        "the rows come from a subquery, an array, a function, or a join that is no look-up by unique keys",
	    [OBSTACLE_STORAGE] =
	        "the rows come from a foreign table, a sample, a non-heap table or an extension's scan",
	    [OBSTACLE_ROW_SECURITY] = "row security applies, and a load would count the rows that it hides",
	    [OBSTACLE_FILTER] = "the engine cannot evaluate the WHERE or FILTER clause, so PostgreSQL reads the rows; "
	                        "gpucount_explain() says which part",
	    [OBSTACLE_EXPRESSION] = "the engine cannot evaluate a key or an argument, so PostgreSQL reads the rows; "
	                            "gpucount_explain() says which",
	    [OBSTACLE_COST] = "PostgreSQL's scan costs less than a job from the cache as it is now",
	    [OBSTACLE_RUN_TIME_SCAN] = "a value known only at run time narrows a scan in a join or beside another "
	                               "extension's; pass a constant",
	    [OBSTACLE_TOO_MANY_VALUES] =
	        "statistics say that a column has more distinct values than the cache can hold",
	    [OBSTACLE_TOO_MANY_KEYS] =
	        "statistics say that an expression has more distinct arguments than fit in work_mem",
	    [OBSTACLE_LARGE_SIDE] = "statistics say that a joined table is too large to be looked up",
	    [OBSTACLE_SIDE_COLUMNS] = "the engine cannot take the columns that the query reads of a joined relation",
	    [OBSTACLE_UNREPEATABLE] =
	        "PostgreSQL's plan could not stand by for the join, because of a volatile function, "
	        "a subquery that can be planned only once, or another extension's scan",
	    [OBSTACLE_SHARDS] = "this job merges the groups of the shards, each of which has its own cache",
	};

	return reasons[obstacle];
}

static bool reads_heap(const FeedState *feed)
{
	return outerPlan(feed->node.ss.ps.plan) == NULL;
}

/* As a stock scan does when it starts, whether or not it will be asked for a row. */
static void check_is_populated(Relation relation, int flags)
{
	if (!(flags & (EXEC_FLAG_EXPLAIN_ONLY | EXEC_FLAG_WITH_NO_DATA)) && !RelationIsScannable(relation))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("materialized view \"%s\" has not been populated", RelationGetRelationName(relation)),
		        errhint("Use the REFRESH MATERIALIZED VIEW command."));
}

static void begin_feed(CustomScanState *node, EState *estate, int flags)
{
	FeedState *feed = (FeedState *)node;
	CustomScan *scan = (CustomScan *)node->ss.ps.plan;

	feed->plan = unpack_feed_plan(scan->custom_private);
	feed->role = GetUserId();
	feed->table_count = feed->plan->table_count;
	feed->tables = palloc(feed->table_count * sizeof(HeapTable));
	for (int t = 0; t < feed->table_count; t++) {
		heap_table_open(&feed->tables[t], feed->plan->relations[t], feed->plan->attnums + t * feed->plan->columns,
		                feed->plan->types, feed->plan->columns);
		check_is_populated(feed->tables[t].relation, flags);
	}
	outerPlanState(node) = ExecInitNode(outerPlan(scan), estate, flags);
}

/* Not in the plan, which can outlast a version. */
static DictionaryKey *versioned_dictionaries(const FeedPlan *plan)
{
	DictionaryKey *keys = palloc(plan->columns * sizeof(DictionaryKey));

	for (int c = 0; c < plan->columns; c++) {
		keys[c] = plan->dictionaries[c];
		keys[c].type = type_version(keys[c].type);
	}
	return keys;
}

JobClient *create_client(const FeedPlan *plan, const Program *program, double expected_rows)
{
	bool has_only_integers = true;
	int row_bytes = 0;
	JobClient *client;

	for (const StoredType *type = plan->types; type < plan->types + plan->columns; type++) {
		row_bytes += type->encoding >= ENCODING_DICTIONARY ? (int)sizeof(uint32)
		             : type->length < 0                    ? (int)sizeof(int64)
		                                                   : type->length;
		has_only_integers &= type->encoding == ENCODING_INTEGER;
	}
	client = client_create(program, row_bytes, expected_rows);
	if (!has_only_integers)
		client_use_types(client, plan->types, versioned_dictionaries(plan));
	return client;
}

static void feed_from_child(FeedState *feed, JobClient *client)
{
	PlanState *child = outerPlanState(feed);

	for (TupleTableSlot *slot = ExecProcNode(child); !TupIsNull(slot); slot = ExecProcNode(child))
		feed_slot(client, slot, feed->plan->types);
}

static TupleTableSlot *exec_feed(CustomScanState *node)
{
	FeedState *feed = (FeedState *)node;
	JobClient *client = feed->client;

	if (!client) {
		client = create_client(feed->plan, &(Program){.columns = feed->plan->columns}, MAX_BATCH_ROWS);
		client_join(client, feed->shared->job);
	}
	if (reads_heap(feed))
		heap_tables_feed(feed->tables, feed->table_count, node->ss.ps.state->es_snapshot, client);
	else
		feed_from_child(feed, client);
	if (feed->client)
		client_flush(client);
	else
		pg_atomic_fetch_add_u64(&feed->shared->batches, (int64)client_leave(client));
	return NULL;
}

static void end_feed(CustomScanState *node)
{
	FeedState *feed = (FeedState *)node;

	for (int t = 0; t < feed->table_count; t++)
		heap_table_close(&feed->tables[t]);
	ExecEndNode(outerPlanState(node));
}

static void rescan_feed(CustomScanState *node)
{
	if (outerPlanState(node) && !outerPlanState(node)->chgParam)
		ExecReScan(outerPlanState(node));
}

static Size estimate_shared(CustomScanState *node, ParallelContext *context)
{
	return sizeof(FeedShared);
}

static void initialize_shared(CustomScanState *node, ParallelContext *context, void *shared)
{
	FeedState *feed = (FeedState *)node;

	feed->shared = shared;
	feed->shared->job = feed->client->opened.job;
	pg_atomic_init_u64(&feed->shared->batches, 0);
	feed->ran_in_parallel = true;
}

static void attach_worker(CustomScanState *node, shm_toc *toc, void *shared)
{
	((FeedState *)node)->shared = shared;
}

static void explain_feed(CustomScanState *node, List *ancestors, ExplainState *es)
{
	FeedState *feed = (FeedState *)node;
	List *names = NIL;

	for (int t = 0; t < feed->table_count; t++)
		names = lappend(names, (char *)quote_identifier(RelationGetRelationName(feed->tables[t].relation)));
	if (names)
		ExplainPropertyList("Heap Reader", names, es);
	explain_filter(&node->ss.ps, ancestors, es);
}

static const CustomExecMethods feed_exec_methods = {
    .CustomName = "GpuCountFeed",
    .BeginCustomScan = begin_feed,
    .ExecCustomScan = exec_feed,
    .EndCustomScan = end_feed,
    .ReScanCustomScan = rescan_feed,
    .EstimateDSMCustomScan = estimate_shared,
    .InitializeDSMCustomScan = initialize_shared,
    .ReInitializeDSMCustomScan = initialize_shared,
    .InitializeWorkerCustomScan = attach_worker,
    .ExplainCustomScan = explain_feed,
};

static Node *create_feed_state(CustomScan *scan)
{
	FeedState *feed = (FeedState *)newNode(sizeof(FeedState), T_CustomScanState);

	feed->node.methods = &feed_exec_methods;
	return (Node *)feed;
}

const CustomScanMethods feed_scan_methods = {"GpuCountFeed", create_feed_state};

/* The planner has pruned by constants; this prunes by parameters and stable expressions. */
static bool is_pruned(const FeedState *feed, int table, const Program *program)
{
	Code code = program_code(program);

	return !expression_prospect(&code, program->filter, feed->plan->ranges + table * feed->plan->columns).may_pass;
}

static double open_heap_job(FeedState *feed, JobClient *client, double other_rows, bool cache_only)
{
	Snapshot snapshot = feed->node.ss.ps.state->es_snapshot;
	StringInfoData scans;
	double blocks = 0;

	for (int t = 0; t < feed->table_count; t++) {
		if (!is_pruned(feed, t, &client->program))
			heap_table_begin_scan(&feed->tables[t], snapshot);
		else
			feed->tables[t].blocks = 0;
		blocks += feed->tables[t].blocks;
	}
	client->expected_rows = blocks * feed->plan->expected_rows + other_rows;
	initStringInfo(&scans);
	client->facts.cache_note = describe_table_scans(feed->tables, feed->table_count, snapshot, &scans);
	if (client_open(client, feed->table_count, &scans, cache_only)) {
		supply_wal_marks(client);
		blocks =
		    (double)client->opened.blocks_to_read + (double)client->opened.blocks_to_recheck / RECHECKS_PER_READ;
	} else
		client->facts.cache_note = "the cache is in the service, and this job ran in the backend";
	pfree(scans.data);
	pause_for_test(PAUSE_BEFORE_VISITS);
	return blocks;
}

static FeedState *feed_in(PlanState *branch)
{
	return (FeedState *)(IsA(branch, GatherState) ? outerPlanState(branch) : branch);
}

/*
 * A cursor, or a client that fetches some rows at a time, keeps the executor out of parallel mode. Workers take the
 * active snapshot, and check the privileges again, for a role that may not be the one that opened the cursor.
 */
static bool may_enter_parallel_mode(const FeedState *feed)
{
	const EState *estate = feed->node.ss.ps.state;

	return reads_heap(feed) && !IsInParallelMode() && !estate->es_epq_active &&
	       GetActiveSnapshot() == estate->es_snapshot && GetUserId() == feed->role;
}

static void run_gather(GatherState *gather, FeedState *feed)
{
	bool enters = may_enter_parallel_mode(feed);

	if (enters) {
		EnterParallelMode();
		gather->ps.state->es_use_parallel_mode = true;
	}
	feed->shared = NULL;
	ExecProcNode(&gather->ps);
	feed->client->facts.workers = Max(feed->client->facts.workers, gather->nworkers_launched);
	feed->client->batches_sent += feed->shared ? pg_atomic_read_u64(&feed->shared->batches) : 0;
	if (enters) {
		ExecShutdownNode(&gather->ps);
		gather->ps.state->es_use_parallel_mode = false;
		ExitParallelMode();
	}
}

/* Gather starts its workers when it first runs, so running the feed directly spares them. */
static void run_branch(PlanState *branch, JobClient *client, bool with_workers)
{
	FeedState *feed = feed_in(branch);

	feed->client = client;
	if (!with_workers || !IsA(branch, GatherState) || !client->link) {
		/* Parallel scans that have run keep their shared state, and only Gather can reset it. */
		if (feed->ran_in_parallel && !reads_heap(feed))
			raise_service_lost();
		ExecProcNode(&feed->node.ss.ps);
		return;
	}
	run_gather((GatherState *)branch, feed);
}

/* `others` is the branch for the children that the heap reader cannot take, or NULL. */
static void feed_heap_job(PlanState *branch, PlanState *others, JobClient *client, double blocks, bool cache_only)
{
	if (blocks > 0 && (client->link || !cache_only))
		run_branch(branch, client, blocks >= blocks_worth_workers());
	if (others && !client->facts.cache_note)
		client->facts.cache_note = "some partitions or children are foreign, of an access method other than heap, "
		                           "or scanned by another extension; only the others are cached";
	if (others && !cache_only)
		run_branch(others, client, true);
	pause_for_test(PAUSE_BEFORE_PUBLISHING);
}

static void feed_child_job(PlanState *branch, JobClient *client, bool cache_only)
{
	const PlanState *child = outerPlanState(feed_in(branch));

	client->facts.cache_note = describe_obstacle(feed_in(branch)->plan->obstacle);
	if (cache_only)
		return;
	if (IsA(branch, GatherState))
		client_open(client, 0, NULL, false);
	run_branch(branch, client, true);
	if (is_elements_node(child->plan))
		report_reading(outerPlanState(child), client);
}

PlanState *feed_below(PlanState *count_node)
{
	return &feed_in(outerPlanState(count_node))->node.ss.ps;
}

JobClient *create_feed_client(PlanState *count_node, const Program *program)
{
	const FeedPlan *plan = feed_in(outerPlanState(count_node))->plan;

	return create_client(plan, program, plan->expected_rows);
}

HeapSize measure_heap(PlanState *count_node, const Program *program)
{
	const FeedState *feed = feed_in(outerPlanState(count_node));
	HeapSize size = {0};

	for (int t = 0; t < feed->table_count; t++) {
		Relation table = feed->tables[t].relation;
		const char *bypass;
		BlockNumber blocks;

		if (is_pruned(feed, t, program))
			continue;
		blocks = RelationGetNumberOfBlocks(table);
		bypass = cache_bypass(table, count_node->state->es_snapshot);
		size.blocks += blocks;
		size.bypassed_blocks += bypass ? blocks : 0;
		size.bypass = size.bypass ? size.bypass : bypass;
	}
	return size;
}

double open_feeds(PlanState *count_node, JobClient *client, bool cache_only)
{
	FeedState *feed = feed_in(outerPlanState(count_node));
	PlanState *others = innerPlanState(count_node);

	return reads_heap(feed)
	           ? open_heap_job(feed, client, others ? feed_in(others)->plan->expected_rows : 0, cache_only)
	           : 0;
}

static List *list_column(List *columns, const HeapTable *table, int attnum)
{
	ListedColumn *column = palloc(sizeof(ListedColumn));

	*column = (ListedColumn){{MyDatabaseId, RelationGetRelid(table->relation)}, (int16)attnum, table->blocks};
	return lappend(columns, column);
}

List *cacheable_columns(PlanState *count_node)
{
	const FeedState *feed = feed_in(outerPlanState(count_node));
	List *columns = NIL;

	for (const HeapTable *table = feed->tables; table < feed->tables + feed->table_count; table++) {
		if (table->blocks == 0 || cache_bypass(table->relation, count_node->state->es_snapshot))
			continue;
		for (int c = 0; c < table->columns.count; c++)
			columns = list_column(columns, table, cached_attnum(&table->columns.wanted[c]));
		if (table->columns.count == 0)
			columns = list_column(columns, table, ROW_COUNT_ATTNUM);
	}
	return columns;
}

void run_feeds(PlanState *count_node, JobClient *client, double blocks, bool cache_only)
{
	PlanState *branch = outerPlanState(count_node);

	if (reads_heap(feed_in(branch)))
		feed_heap_job(branch, innerPlanState(count_node), client, blocks, cache_only);
	else
		feed_child_job(branch, client, cache_only);
}

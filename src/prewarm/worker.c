/*
 * The worker is a superuser, so it must run no user's code. It therefore calls the heap reader itself: even
 * planning a query would evaluate the functions in a table's indexes, constraints and statistics. For the same
 * reason it makes no rankings.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"

#include "client/shared_state.h"
#include "compat.h"
#include "executor/feed_node.h"
#include "feed/cache_proof.h"
#include "planner/heap_source.h"
#include "prewarm/worker.h"

/* Of the memory limit: what a job takes that caches all that it can. */
#define LARGEST_LOAD_SHARE 0.9

void close_load(Load *load, LoadState state)
{
	WarmingProgress progress = warming_progress();

	load->state = state;
	set_warming_progress((WarmingProgress){progress.blocks_total, progress.blocks_done + load->blocks});
}

/* A load must not evict those before it, which are used more, nor what queries have cached meanwhile. */
static bool has_room(const Load *load)
{
	Link *link = link_open_running(MESSAGE_STATUS, NULL, 0);
	ServiceStatus status;

	if (!link)
		raise_service_lost();
	status = *(ServiceStatus *)link_body(link)->data;
	link_release(link);
	return load->bytes == 0 || (double)status.memory_used + Min(2.0 * (double)load->bytes,
	                                                            LARGEST_LOAD_SHARE * (double)status.memory_limit) <=
	                               (double)status.memory_limit;
}

/* Those of the listed columns that the table still stores. */
static FeedPlan plan_columns(Relation table, const int16 *listed, uint32 count)
{
	AttrNumber *attnums = palloc(count * sizeof(AttrNumber));
	StoredType *types = palloc(count * sizeof(StoredType));
	DictionaryKey *dictionaries = palloc(count * sizeof(DictionaryKey));
	int c = 0;

	for (const int16 *number = listed; number < listed + count; number++) {
		bool only_nulls = *number > PRESENCE_ATTNUMS;
		AttrNumber attnum = (AttrNumber)(only_nulls ? *number - PRESENCE_ATTNUMS : *number);
		Form_pg_attribute column = attnum > 0 && attnum <= RelationGetNumberOfAttributes(table)
		                               ? TupleDescAttr(RelationGetDescr(table), attnum - 1)
		                               : NULL;

		if (!column || column->attisdropped ||
		    (column->attgenerated && column->attgenerated != ATTRIBUTE_GENERATED_STORED))
			continue;
		types[c] = stored_column_type(column->atttypid, column->atttypmod);
		if (types[c].encoding == ENCODING_NONE)
			continue;
		if (only_nulls && types[c].encoding == ENCODING_DICTIONARY)
			types[c].encoding = ENCODING_PRESENCE;
		attnums[c] = attnum;
		dictionaries[c] =
		    dictionary_key(RelationGetRelid(table), makeVar(1, attnum, column->atttypid, -1, InvalidOid, 0), c);
		c++;
	}
	return (FeedPlan){c, .types = types, .dictionaries = dictionaries, .attnums = attnums};
}

static bool cache_columns(Oid relation, const FeedPlan *plan)
{
	Snapshot snapshot = GetActiveSnapshot();
	JobClient *client = create_client(plan, &(Program){.columns = plan->columns}, MAX_BATCH_ROWS);
	StringInfoData scans;
	HeapTable table;
	bool is_cacheable;

	heap_table_open(&table, relation, plan->attnums, plan->types, plan->columns);
	heap_table_begin_scan(&table, snapshot);
	initStringInfo(&scans);
	is_cacheable = describe_table_scans(&table, 1, snapshot, &scans) == NULL;
	if (is_cacheable) {
		if (!client_open(client, 1, &scans, true))
			raise_service_lost();
		supply_wal_marks(client);
		heap_tables_feed(&table, 1, snapshot, client);
		pause_for_test(PAUSE_BEFORE_PUBLISHING);
		client_finish(client, NULL);
	}
	heap_table_close(&table);
	return is_cacheable;
}

/* The table is locked, if it exists. Its OID may by now be anything's. */
static bool load_table(const Load *load, const int16 *listed)
{
	Relation table = try_relation_open(load->table.relation, NoLock);
	bool loaded = false;

	if (!table)
		return false;
	if ((table->rd_rel->relkind == RELKIND_RELATION || table->rd_rel->relkind == RELKIND_MATVIEW) &&
	    RelationIsPermanent(table) && is_heap(load->table.relation) && has_room(load)) {
		FeedPlan plan = plan_columns(table, listed, load->columns);

		pgstat_report_activity(STATE_RUNNING,
		                       psprintf("gpucount prewarm: %s.%s", get_namespace_name(RelationGetNamespace(table)),
		                                RelationGetRelationName(table)));
		if (plan.columns > 0 || listed[0] == ROW_COUNT_ATTNUM)
			loaded = cache_columns(load->table.relation, &plan);
	}
	relation_close(table, NoLock);
	return loaded;
}

/* A table that DDL has locked stays pending, for a later round. */
static void run_load(WarmingPlan *plan, Load *load)
{
	WarmingProgress progress = warming_progress();

	load->state = LOAD_RUNNING;
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	if (ConditionalLockRelationOid(load->table.relation, AccessShareLock)) {
		set_warming_progress(
		    (WarmingProgress){progress.blocks_total, progress.blocks_done, load->blocks, MyProcPid});
		PushActiveSnapshot(GetTransactionSnapshot());
		close_load(load, load_table(load, planned_attnums(plan) + load->first_column) ? LOAD_DONE : LOAD_SKIPPED);
		PopActiveSnapshot();
	} else
		load->state = LOAD_PENDING;
	CommitTransactionCommand();
}

void gpucount_prewarm_worker_main(Datum argument)
{
	dsm_segment *segment;
	WarmingPlan *plan;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	segment = dsm_attach(DatumGetUInt32(argument));
	if (!segment)
		return; /* the leader has ended */
	plan = dsm_segment_address(segment);
	BackgroundWorkerInitializeConnectionByOid(plan->database, InvalidOid, 0);
	/* The database's own defaults could bypass the cache, which its queries did not. */
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("gpucount.cache", "on", PGC_SUSET, PGC_S_OVERRIDE);

	for (; plan->next < plan->load_count; plan->next++) {
		Load *load = &plan->loads[plan->next];

		if (load->state != LOAD_PENDING)
			continue;
		if (load->table.database != plan->database)
			break;
		CHECK_FOR_INTERRUPTS();
		run_load(plan, load);
	}
}

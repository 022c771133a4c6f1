/* The functions behind the views. They filter by privilege themselves, since anyone may call them. */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "client/job_client.h"
#include "client/shared_state.h"
#include "compat.h"
#include "executor/decline.h"

#define MAX_VIEW_COLUMNS 12

StaticAssertDecl(DECLINE_CAUSES <= MOST_DECLINE_CAUSES, "each cause needs a counter");

static const NullableDatum null_cell = {0, true};

static NullableDatum text_cell(const char *text)
{
	return text && text[0] ? (NullableDatum){CStringGetTextDatum(text), false} : null_cell;
}

static NullableDatum integer_cell(uint64 value)
{
	return (NullableDatum){Int64GetDatum((int64)value), false};
}

static NullableDatum milliseconds_cell(double value)
{
	return (NullableDatum){Float8GetDatum(value), false};
}

static void emit_row(FunctionCallInfo fcinfo, const NullableDatum *cells)
{
	ReturnSetInfo *out = (ReturnSetInfo *)fcinfo->resultinfo;
	Datum values[MAX_VIEW_COLUMNS];
	bool is_null[MAX_VIEW_COLUMNS];

	for (int c = 0; c < out->setDesc->natts; c++) {
		values[c] = cells[c].value;
		is_null[c] = cells[c].isnull;
	}
	tuplestore_putvalues(out->setResult, out->setDesc, values, is_null);
}

PG_FUNCTION_INFO_V1(gpucount_status_rows);
Datum gpucount_status_rows(PG_FUNCTION_ARGS)
{
	char reason[REASON_BYTES];
	Link *link = link_open(MESSAGE_STATUS, NULL, 0, reason);
	const ServiceStatus *status;

	InitMaterializedSRF(fcinfo, 0);
	if (!link) {
		emit_row(fcinfo, (NullableDatum[]){text_cell("backend"), null_cell, null_cell, null_cell, null_cell,
		                                   null_cell, text_cell(reason)});
		return (Datum)0;
	}
	status = (ServiceStatus *)link_body(link)->data;
	emit_row(fcinfo, (NullableDatum[]){text_cell(link_hello(link)->engine), text_cell(status->device),
	                                   integer_cell(status->pid), integer_cell(status->memory_limit),
	                                   integer_cell(status->memory_used), integer_cell(status->jobs),
	                                   text_cell(link_hello(link)->no_gpu_reason)});
	link_release(link);
	return (Datum)0;
}

PG_FUNCTION_INFO_V1(gpucount_last_job_rows);
Datum gpucount_last_job_rows(PG_FUNCTION_ARGS)
{
	const JobReport *report = &last_job.report;

	InitMaterializedSRF(fcinfo, 0);
	if (last_job.engine[0])
		emit_row(fcinfo,
		         (NullableDatum[]){text_cell(last_job.engine), text_cell(describe_strategies(report)),
		                           integer_cell(report->cached_blocks), integer_cell(report->rechecked_blocks),
		                           integer_cell(report->heap_blocks), integer_cell(last_job.workers),
		                           milliseconds_cell(last_job.feed_milliseconds),
		                           milliseconds_cell((double)report->count_microseconds / 1000),
		                           milliseconds_cell(last_job.total_milliseconds), text_cell(last_job.engine_note),
		                           text_cell(last_job.cache_note)});
	return (Datum)0;
}

/* A list from the service; empty when none is running. */
static const void *fetch_list(MessageType request, size_t item_bytes, size_t *count)
{
	Link *link = link_open_running(request, NULL, 0);

	*count = 0;
	if (!link)
		return NULL;
	link_release(link);
	*count = link_body(link)->len / item_bytes;
	return link_body(link)->data;
}

static bool is_monitor(void)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_MONITOR);
}

/* The service learns of a DROP or TRUNCATE only a moment after its commit. */
static bool table_still_has_file(const CachedColumnInfo *column)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(column->table.relation));
	bool same = HeapTupleIsValid(tuple) && ((Form_pg_class)GETSTRUCT(tuple))->relfilenode == column->file;

	if (HeapTupleIsValid(tuple))
		ReleaseSysCache(tuple);
	return same;
}

/* Under row security, even the number of rows is not the role's to know. */
static bool may_read(Oid table, AttrNumber attnum)
{
	bool gone;

	return (pg_class_aclcheck_ext(table, GetUserId(), ACL_SELECT, &gone) == ACLCHECK_OK ||
	        pg_attribute_aclcheck_ext(table, attnum, GetUserId(), ACL_SELECT, &gone) == ACLCHECK_OK) &&
	       check_enable_rls(table, InvalidOid, true) != RLS_ENABLED;
}

PG_FUNCTION_INFO_V1(gpucount_cache_rows);
Datum gpucount_cache_rows(PG_FUNCTION_ARGS)
{
	size_t count;
	const CachedColumnInfo *columns = fetch_list(MESSAGE_LIST_CACHE, sizeof(CachedColumnInfo), &count);

	InitMaterializedSRF(fcinfo, 0);
	for (size_t i = 0; i < count; i++) {
		const ColumnKey *key = &columns[i].key;
		Oid table = columns[i].table.relation;

		if (columns[i].table.database == MyDatabaseId && key->attnum != ROW_COUNT_ATTNUM &&
		    table_still_has_file(&columns[i]) && get_atttype(table, key->attnum) == key->type &&
		    (is_monitor() || may_read(table, key->attnum)))
			emit_row(fcinfo, (NullableDatum[]){{ObjectIdGetDatum(table), false},
			                                   text_cell(get_attname(table, key->attnum, true)),
			                                   integer_cell(columns[i].rows),
			                                   integer_cell(columns[i].bytes),
			                                   integer_cell(columns[i].hits)});
	}
	return (Datum)0;
}

PG_FUNCTION_INFO_V1(gpucount_activity_rows);
Datum gpucount_activity_rows(PG_FUNCTION_ARGS)
{
	static const char *const phases[PHASE_COUNT] = {
	    [PHASE_READING] = "reading", [PHASE_WAITING] = "waiting", [PHASE_COUNTING] = "counting",
	    [PHASE_SENDING] = "sending", [PHASE_CACHING] = "caching",
	};
	size_t count;
	const JobInfo *jobs = fetch_list(MESSAGE_LIST_JOBS, sizeof(JobInfo), &count);
	WarmingProgress warming = warming_progress();

	InitMaterializedSRF(fcinfo, 0);
	for (size_t i = 0; i < count; i++)
		if (jobs[i].pid == (uint32)warming.worker_pid)
			warming.blocks_done += Min(jobs[i].blocks_done, warming.job_blocks);
		else if (is_monitor() || has_privs_of_role(GetUserId(), jobs[i].role))
			emit_row(fcinfo,
			         (NullableDatum[]){integer_cell(jobs[i].pid), text_cell(phases[jobs[i].phase]),
			                           integer_cell(jobs[i].blocks_done), integer_cell(jobs[i].blocks_total)});
	if (warming.blocks_total > 0 && is_monitor())
		emit_row(fcinfo, (NullableDatum[]){warming.worker_pid ? integer_cell(warming.worker_pid) : null_cell,
		                                   text_cell("warming"), integer_cell(warming.blocks_done),
		                                   integer_cell(warming.blocks_total)});
	return (Datum)0;
}

PG_FUNCTION_INFO_V1(gpucount_stats_rows);
Datum gpucount_stats_rows(PG_FUNCTION_ARGS)
{
	static const char *const names[COUNTER_DECLINED][2] = {
	    [COUNTER_GPU_JOBS] = {"jobs", "gpu"},         [COUNTER_CPU_JOBS] = {"jobs", "cpu"},
	    [COUNTER_BACKEND_JOBS] = {"jobs", "backend"}, [COUNTER_CACHED_BLOCKS] = {"blocks", "cache"},
	    [COUNTER_HEAP_BLOCKS] = {"blocks", "heap"},   [COUNTER_EVICTIONS] = {"evictions", "columns"},
	    [COUNTER_SPILLS] = {"spills", "jobs"},        [COUNTER_SPILLED_BYTES] = {"spills", "bytes"},
	};

	InitMaterializedSRF(fcinfo, 0);
	for (Counter counter = 0; counter < COUNTER_DECLINED; counter++)
		emit_row(fcinfo, (NullableDatum[]){text_cell(names[counter][0]), text_cell(names[counter][1]),
		                                   integer_cell(counter_value(counter))});
	/* With gpucount.enable off, nothing is counted. */
	for (DeclineCause cause = DECLINE_DISABLED + 1; cause < DECLINE_CAUSES; cause++)
		emit_row(fcinfo, (NullableDatum[]){text_cell("declined"), text_cell(decline_cause_name(cause)),
		                                   integer_cell(counter_value(COUNTER_DECLINED + cause))});
	return (Datum)0;
}

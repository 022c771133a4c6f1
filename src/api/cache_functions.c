/* gpucount_load and gpucount_evict. */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"

#include "api/operations.h"
#include "api/source.h"
#include "client/job_client.h"
#include "compat.h"
#include "executor/count_call.h"

/* The share of blocks that may be left out without a notice. */
#define TOLERATED_UNSETTLED_SHARE 0.1

static List *source_columns(FunctionCallInfo fcinfo, Relation source)
{
	List *columns = NIL;
	Datum *names;
	bool *is_null;
	int count = 0;

	if (!PG_ARGISNULL(1))
		deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), TEXTOID, -1, false, TYPALIGN_INT, &names, &is_null, &count);
	require_argument(count > 0, "name at least one column");
	if (count > MAX_INPUT_COLUMNS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("at most %d columns can be loaded at a time", MAX_INPUT_COLUMNS));
	for (int c = 0; c < count; c++)
		columns = lappend(columns, source_column(source, (NullableDatum){names[c], is_null[c]}));
	return columns;
}

static void report_what_was_left_out(Relation source, const JobFacts *facts)
{
	const JobReport *report = &facts->report;
	uint64 blocks = report->cached_blocks + report->heap_blocks;

	if ((double)report->unsettled_blocks > TOLERATED_UNSETTLED_SHARE * (double)blocks)
		ereport(
		    NOTICE,
		    errmsg("%llu of %llu blocks of \"%s\" were not cached", (unsigned long long)report->unsettled_blocks,
		           (unsigned long long)blocks, RelationGetRelationName(source)),
		    errdetail(
		        "They were written by this transaction, or by one that had not ended when its snapshot was taken."),
		    errhint("Load the table again once those transactions have ended."));
	else if (facts->cache_note && (report->cache_was_full || report->unsettled_blocks == 0))
		ereport(NOTICE,
		        errmsg("\"%s\" was not wholly cached: %s", RelationGetRelationName(source), facts->cache_note));
}

PG_FUNCTION_INFO_V1(gpucount_load);
Datum gpucount_load(PG_FUNCTION_ARGS)
{
	Relation source = open_source(fcinfo);
	List *columns = source_columns(fcinfo, source);
	CountCall call = {.columns = list_length(columns), .cache_only = true};

	count_call_run(&call, loading_query(source, columns));
	if (call.served)
		report_what_was_left_out(source, &last_job);
	relation_close(source, NoLock);
	PG_RETURN_INT64(call.served ? (int64)last_job.report.cached_rows : 0);
}

PG_FUNCTION_INFO_V1(gpucount_evict);
Datum gpucount_evict(PG_FUNCTION_ARGS)
{
	Relation source = open_source(fcinfo);
	ListCell *cell;

	if (source->rd_rel->relkind == RELKIND_VIEW)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("view \"%s\" has no cached columns of its own", RelationGetRelationName(source)),
		        errhint("Evict the tables that it reads."));
	if (!owns_relation(RelationGetRelid(source), GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(source->rd_rel->relkind),
		               RelationGetRelationName(source));
	foreach (cell, find_all_inheritors(RelationGetRelid(source), AccessShareLock, NULL)) {
		TableId table = {MyDatabaseId, lfirst_oid(cell)};
		Link *link = owns_relation(table.relation, GetUserId())
		                 ? link_open_running(MESSAGE_EVICT, &table, sizeof(table))
		                 : NULL;

		if (link)
			link_release(link);
	}
	relation_close(source, NoLock);
	PG_RETURN_VOID();
}

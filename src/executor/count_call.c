/* See count_call.h. */
#include "postgres.h"

#include "executor/executor.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/memutils.h"

#include "client/job_client.h"
#include "compat.h"
#include "feed/slots.h"
#include "executor/count_call.h"

/* Feeds (tuple, count) rows to a weighted job. */
typedef struct Merger {
	DestReceiver receiver;
	CountCall *call;
	JobClient *client;
	StoredType types[MAX_COUNTED_COLUMNS + 1];
} Merger;

/* The list has one parameter, which is unused: Citus crashes on a list of none. */
static ParamExternData *fetch_no_parameter(ParamListInfo parameters, int id, bool speculative,
                                           ParamExternData *workspace)
{
	*workspace = (ParamExternData){.isnull = true, .ptype = InvalidOid};
	return workspace;
}

CountCall *count_call_of(ParamListInfo parameters)
{
	return parameters && parameters->paramFetch == fetch_no_parameter ? parameters->paramFetchArg : NULL;
}

void raise_call_rerouted(void)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
	        errmsg("another extension has changed how this function's query runs"),
	        errhint("Set gpucount.enable to off for this call."));
}

static void start_merging(DestReceiver *receiver, int operation, TupleDesc description)
{
	Merger *merger = (Merger *)receiver;

	for (int c = 0; !merger->call->cache_only && c < description->natts; c++)
		merger->types[c] = (StoredType){ENCODING_INTEGER, true, TupleDescAttr(description, c)->attlen};
}

static JobClient *merging_client(Merger *merger)
{
	if (!merger->client) {
		MemoryContext caller = MemoryContextSwitchTo(merger->call->context);

		merger->client = tuple_count_client(merger->call->count, true, 0);
		MemoryContextSwitchTo(caller);
	}
	return merger->client;
}

static bool merge_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	Merger *merger = (Merger *)receiver;

	/* A query that fills the cache has rows only if another extension's planner hook has kept the node out. */
	if (merger->call->cache_only)
		return false;
	feed_slot(merging_client(merger), slot, merger->types);
	return true;
}

static void do_nothing(DestReceiver *receiver) {}

static void run_query(const char *text, ParamListInfo parameters, DestReceiver *receiver)
{
	RawStmt *statement = linitial_node(RawStmt, pg_parse_query(text));
	Query *query = linitial_node(Query, pg_analyze_and_rewrite_fixedparams(statement, text, NULL, 0, NULL));
	PlannedStmt *planned = pg_plan_query(query, text, CURSOR_OPT_PARALLEL_OK, parameters);
	QueryDesc *running;

	/* A view can say FOR UPDATE. */
	if (!CommandIsReadOnly(planned))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("%s is not allowed in a non-volatile function", CreateCommandName((Node *)planned)));
	running = CreateQueryDesc(planned, text, GetActiveSnapshot(), InvalidSnapshot, receiver, parameters, NULL, 0);
	ExecutorStart(running, 0);
	executor_run_to_end(running);
	ExecutorFinish(running);
	ExecutorEnd(running);
	FreeQueryDesc(running);
}

void count_call_run(CountCall *call, const char *query)
{
	Merger merger = {{merge_row, start_merging, do_nothing, do_nothing, DestTuplestore}, call};
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "gpucount call", ALLOCSET_DEFAULT_SIZES);
	ParamListInfo parameters = makeParamList(1);

	parameters->paramFetch = fetch_no_parameter;
	parameters->paramFetchArg = call;
	call->context = MemoryContextSwitchTo(scratch);
	run_query(query, parameters, &merger.receiver);
	MemoryContextSwitchTo(call->context);
	MemoryContextDelete(scratch);
	if (call->served && merger.client)
		raise_call_rerouted();
	if (!call->served && !call->cache_only)
		call->store = tuple_count_finish(call->count, merging_client(&merger));
}

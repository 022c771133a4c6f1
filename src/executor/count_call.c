#include "postgres.h"

#include "executor/spi.h"

#include "client/job_client.h"
#include "feed/slots.h"
#include "executor/count_call.h"

/* Feeds (tuple, count) rows to a weighted job. */
typedef struct Merger {
	DestReceiver receiver;
	CountCall *call;
	JobClient *client;
	int widths[MAX_TUPLE_COLUMNS + 1];
} Merger;

static ParamExternData *fetch_no_parameter(ParamListInfo parameters, int id, bool speculative,
                                           ParamExternData *workspace)
{
	elog(ERROR, "a gpucount query has no parameters");
}

CountCall *count_call_of(ParamListInfo parameters)
{
	return parameters && parameters->paramFetch == fetch_no_parameter ? parameters->paramFetchArg : NULL;
}

static void start_merging(DestReceiver *receiver, int operation, TupleDesc description)
{
	Merger *merger = (Merger *)receiver;

	for (int c = 0; !merger->call->cache_only && c < description->natts; c++)
		merger->widths[c] = TupleDescAttr(description, c)->attlen;
}

static JobClient *merging_client(Merger *merger)
{
	if (!merger->client) {
		JobSpec spec = {
		    .pass = {merger->call->request}, .passes = 1, .columns = merger->call->columns + 1, .weighted = true};
		MemoryContext caller = MemoryContextSwitchTo(merger->call->context);

		merger->client = client_create(&spec, spec.columns * (int)sizeof(int64), 0);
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
	feed_slot(merging_client(merger), slot, merger->widths);
	return true;
}

static void do_nothing(DestReceiver *receiver) {}

void count_call_run(CountCall *call, const char *query)
{
	Merger merger = {{merge_row, start_merging, do_nothing, do_nothing, DestTuplestore}, call};
	SPIExecuteOptions options = {.params = makeParamList(0), .read_only = true, .dest = &merger.receiver};
	int status;

	options.params->paramFetch = fetch_no_parameter;
	options.params->paramFetchArg = call;
	call->context = CurrentMemoryContext;

	SPI_connect();
	status = SPI_execute_extended(query, &options);
	if (status < 0)
		elog(ERROR, "could not run \"%s\": %s", query, SPI_result_code_string(status));
	SPI_finish();
	if (!call->served && !call->cache_only)
		client_finish(merging_client(&merger), 0, &call->store);
}

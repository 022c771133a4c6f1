/* gpucount_explain(): adds to the planner's verdicts what the node would decide if it ran now. */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "client/settings.h"
#include "compat.h"
#include "executor/early_stop.h"
#include "feed/cache_proof.h"
#include "planner/verdicts.h"

typedef struct Outcome {
	bool node;
	bool cache;
} Outcome;

/* What the service has, if it is running. */
typedef struct CacheContents {
	const CachedColumnInfo *columns;
	size_t count;
	bool on_gpu;
} CacheContents;

typedef struct Reading {
	double blocks;
	double bypassed;
	double uncached;
	const char *bypass;
} Reading;

static CacheContents list_cache(void)
{
	Link *link = link_open_running(MESSAGE_LIST_CACHE, NULL, 0);
	CacheContents contents = {.on_gpu = settings.engine != ENGINE_CHOICE_CPU};

	if (!link)
		return contents;
	contents =
	    (CacheContents){(CachedColumnInfo *)link_body(link)->data, link_body(link)->len / sizeof(CachedColumnInfo),
	                    link_hello(link)->no_gpu_reason[0] == '\0'};
	link_release(link);
	return contents;
}

static BlockNumber cached_blocks(const CacheContents *cache, Relation table, int attnum)
{
	for (const CachedColumnInfo *column = cache->columns; column < cache->columns + cache->count; column++)
		if (column->table.database == MyDatabaseId && column->table.relation == RelationGetRelid(table) &&
		    column->file == relation_file(table) && column->key.attnum == attnum)
			return column->cached_blocks;
	return 0;
}

/* A block that is in the cache counts as good, whatever has been written since. */
static Reading forecast_reading(const FeedPlan *feed, const CacheContents *cache)
{
	Reading reading = {0};

	for (int t = 0; t < feed->table_count; t++) {
		Relation table = table_open(feed->relations[t], NoLock);
		const char *bypass = cache_bypass(table, GetActiveSnapshot());
		BlockNumber blocks = RelationGetNumberOfBlocks(table);
		BlockNumber cached = feed->columns > 0 ? blocks : cached_blocks(cache, table, ROW_COUNT_ATTNUM);

		for (int c = 0; c < feed->columns; c++) {
			WantedColumn column = {.attnum = feed->attnums[t * feed->columns + c], .type = feed->types[c]};

			cached = Min(cached, cached_blocks(cache, table, cached_attnum(&column)));
		}
		reading.blocks += blocks;
		reading.bypassed += bypass ? blocks : 0;
		reading.uncached += bypass ? blocks : blocks - Min(cached, blocks);
		reading.bypass = reading.bypass ? reading.bypass : bypass;
		table_close(table, NoLock);
	}
	return reading;
}

static void set_cause(Verdict *verdict, DeclineCause cause, const char *detail)
{
	verdict->cause = cause;
	verdict->reason = detail ? psprintf("%s: %s", decline_note(cause), detail) : decline_note(cause);
}

/* As executor/chooser.c would, for a first run. Returns whether a job runs. */
static bool weigh(const ChoicePlan *choice, Reading reading, Cost alternative, bool on_gpu, Verdict *verdict)
{
	Cost cached = job_cost(&choice->job, reading.blocks, 0, on_gpu);
	Cost now = job_cost(&choice->job, reading.blocks, reading.uncached, on_gpu);

	if (alternative < cached)
		set_cause(verdict, DECLINE_COST, psprintf("%.0f against %.0f", alternative, cached));
	else if (alternative < job_cost(&choice->job, reading.blocks, reading.bypassed, on_gpu))
		set_cause(verdict, DECLINE_CACHE_BYPASSED, reading.bypass);
	else if ((alternative - cached) * WHOLE_RENT < (now - cached) * FIRST_PRICE)
		set_cause(verdict, DECLINE_NOT_CACHED, NULL);
	else
		return true;
	return false;
}

static const Plan *first_feed(const Plan *plan)
{
	while (!IsA(plan, CustomScan) || ((const CustomScan *)plan)->methods != &feed_scan_methods)
		plan = IsA(plan, SubqueryScan) ? ((const SubqueryScan *)plan)->subplan : plan->lefttree;
	return plan;
}

static Reading reading_of(const CountPath *path, const CacheContents *cache)
{
	return forecast_reading(unpack_feed_plan(((const CustomScan *)first_feed(path->plan))->custom_private), cache);
}

static bool weigh_with_sides(const CountPath *path, Reading reading, const CacheContents *cache, Verdict *verdict)
{
	Cost alternative = path->choice.alternative_cost * reading.blocks / path->choice.blocks;
	Cost leeway = alternative - job_cost(&path->choice.job, reading.blocks, 0, cache->on_gpu);
	ListCell *cell;

	if (!weigh(&path->choice, reading, alternative, cache->on_gpu, verdict))
		return false;
	foreach (cell, path->custom.custom_paths) {
		const CountPath *side = lfirst(cell);

		if (lfirst(cell) == path->alternative || !is_count_path(lfirst(cell)))
			continue;
		reading = reading_of(side, cache);
		if (!weigh(&side->choice, reading,
		           job_cost(&side->choice.job, reading.blocks, reading.bypassed, cache->on_gpu) + leeway,
		           cache->on_gpu, verdict))
			return false;
	}
	return true;
}

static Outcome forecast(const PlannedStmt *planned, const CacheContents *cache, Verdict *verdict)
{
	const CountPath *chosen = chosen_path(verdict->paths);
	const CountPath *path = chosen && chosen->arrays ? chosen->arrays : chosen;
	const Plan *feed = path ? first_feed(path->plan) : NULL;
	Reading reading;

	if (verdict->paths && !path)
		set_cause(verdict, DECLINE_EARLY_STOP, NULL);
	if (!path || feed->lefttree)
		return (Outcome){path != NULL, false};
	reading = reading_of(path, cache);
	if (path->choice.cost_per_row_returned > 0 && !plan_drains(planned->planTree, path->plan)) {
		set_cause(verdict, DECLINE_EARLY_STOP,
		          path->choice.can_take_over ? "a job takes over if many are read" : NULL);
		return (Outcome){false, false};
	}
	if (path->choice.is_weighed && !path->narrowed_scan && !weigh_with_sides(path, reading, cache, verdict))
		return (Outcome){chosen->arrays || is_count_path(path->alternative), false};
	if (reading.bypass) {
		verdict->cause = DECLINE_CACHE_BYPASSED;
		verdict->reason = reading.bypass;
	} else if (path->choice.job.rows_per_block > 0 && path->input_rows < settings.min_rows) {
		set_cause(verdict, DECLINE_SMALL, "the backend counts it");
		return (Outcome){true, false};
	} else if (path->narrowed_scan) {
		verdict->cause = DECLINE_COST;
		verdict->reason =
		    "PostgreSQL's plan runs instead wherever the values of parameters or subqueries make that cheaper";
	}
	return (Outcome){true, !reading.bypass || reading.bypassed < reading.blocks};
}

static void put_row(ReturnSetInfo *result, const Verdict *verdict, Outcome outcome)
{
	const char *texts[] = {verdict->source,           verdict->keys,
	                       verdict->aggregates,       outcome.node ? "t" : "f",
	                       outcome.cache ? "t" : "f", verdict->reason ? decline_cause_name(verdict->cause) : NULL,
	                       verdict->reason,           verdict->hint};

	tuplestore_puttuple(result->setResult,
	                    BuildTupleFromCStrings(TupleDescGetAttInMetadata(result->setDesc), (char **)texts));
}

/* Starting the executor checks the privileges, as it does for EXPLAIN. */
static void check_privileges(PlannedStmt *planned, const char *text)
{
	QueryDesc *query =
	    CreateQueryDesc(planned, text, GetActiveSnapshot(), InvalidSnapshot, None_Receiver, NULL, NULL, 0);

	ExecutorStart(query, EXEC_FLAG_EXPLAIN_ONLY);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}

static void explain_one(Query *query, const char *text, ReturnSetInfo *result)
{
	List *verdicts = NIL;
	PlannedStmt *planned;
	CacheContents cache;
	ListCell *cell;

	if (query->commandType == CMD_UTILITY)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("query must be a SELECT, INSERT, UPDATE, DELETE or MERGE"));
	planned = pg_plan_query(query, text, CURSOR_OPT_PARALLEL_OK, parameters_for_verdicts(&verdicts));
	check_privileges(planned, text);
	cache = list_cache();
	foreach (cell, verdicts)
		put_row(result, lfirst(cell), forecast(planned, &cache, lfirst(cell)));
}

/* So that an error's position is shown in the argument, and not in the statement that has the call. */
static void show_position_in(void *text)
{
	int position = geterrposition();

	if (position > 0) {
		errposition(0);
		internalerrposition(position);
		internalerrquery(text);
	}
}

PG_FUNCTION_INFO_V1(gpucount_explain);
Datum gpucount_explain(PG_FUNCTION_ARGS)
{
	char *query = text_to_cstring(PG_GETARG_TEXT_PP(0));
	ErrorContextCallback context = {error_context_stack, show_position_in, query};
	List *statements;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	error_context_stack = &context;
	statements = pg_parse_query(query);
	if (list_length(statements) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("query must be exactly one statement"));
	foreach (cell, pg_analyze_and_rewrite_fixedparams(linitial(statements), query, NULL, 0, NULL))
		explain_one(lfirst(cell), query, (ReturnSetInfo *)fcinfo->resultinfo);
	error_context_stack = context.previous;
	return (Datum)0;
}

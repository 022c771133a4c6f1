#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "client/counter.h"
#include "client/elapsed.h"
#include "client/settings.h"

#define FIRST_CAPACITY 512

JobFacts last_job;

char *describe_strategies(const JobReport *report)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int strategy = 0; strategy < STRATEGY_COUNT; strategy++)
		if (report->strategies & STRATEGY_BIT(strategy))
			appendStringInfo(&text, "%s%s", text.len ? ", " : "", strategy_name(strategy));
	return text.len ? text.data : "none";
}

Counter *counter_create(const JobSpec *spec, int row_bytes, double expected_rows)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "gpucount counter", ALLOCSET_DEFAULT_SIZES);
	Counter *counter = MemoryContextAllocZero(context, sizeof(Counter));
	size_t padding = (size_t)2 * VECTOR_ALIGNMENT * spec->columns;

	counter->context = context;
	counter->spec = *spec;
	counter->expected_rows = expected_rows;
	counter->most_rows = Min(MAX_BATCH_ROWS, (STAGING_SLOT_BYTES - padding) / (row_bytes + spec->columns));
	for (int c = 0; c < spec->columns; c++)
		counter->columns[c].range = empty_range();
	INSTR_TIME_SET_CURRENT(counter->start);
	return counter;
}

static void use_link(Counter *counter, Link *link)
{
	counter->link = link;
	counter->header = palloc(sizeof(BatchHeader) + MAX_BATCH_BLOCKS * sizeof(BlockReport));
	memset(counter->header, 0, sizeof(BatchHeader));
	strlcpy(counter->facts.engine, link_hello(link)->engine, sizeof(counter->facts.engine));
	strlcpy(counter->facts.engine_note, link_hello(link)->no_gpu_reason, REASON_BYTES);
}

static void append_integers(StringInfo body, const int64 *integers, uint32 count)
{
	if (count > 0)
		appendBinaryStringInfo(body, (const char *)integers, (int)(count * sizeof(int64)));
}

static bool open_in_service(Counter *counter, int tables, const StringInfoData *scans, bool cache_only)
{
	OpenJob open = {counter->spec, MyProcPid, GetUserId(), tables, cache_only, temporary_file_limit()};
	char reason[REASON_BYTES];
	StringInfoData body;
	Link *link;

	initStringInfo(&body);
	appendBinaryStringInfo(&body, (char *)&open, sizeof(open));
	append_integers(&body, counter->data.boundaries, counter->spec.conditions.boundary_count);
	if (scans)
		appendBinaryStringInfo(&body, scans->data, scans->len);
	link = link_open(MESSAGE_OPEN, body.data, body.len, reason);
	if (link) {
		counter->opened = *(JobOpened *)link_body(link)->data;
		use_link(counter, link);
	} else if (settings.fallback)
		strlcpy(counter->facts.engine_note, reason, REASON_BYTES);
	else
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR), errmsg("the gpucount service is unavailable: %s", reason),
		        errhint("With gpucount.fallback on, the backend counts by itself."));
	return link != NULL;
}

bool counter_open(Counter *counter, int tables, const StringInfoData *scans, bool cache_only)
{
	MemoryContext caller = MemoryContextSwitchTo(counter->context);
	bool small = !cache_only && Max(counter->expected_rows, counter->rows) < settings.min_rows;

	if (small)
		strlcpy(counter->facts.engine_note, "the input is smaller than gpucount.min_rows", REASON_BYTES);
	if (small || !open_in_service(counter, tables, scans, cache_only)) {
		strlcpy(counter->facts.engine, "backend", sizeof(counter->facts.engine));
		counter->local = local_job_create(&counter->spec, &counter->data);
	}
	MemoryContextSwitchTo(caller);
	return counter->link != NULL;
}

void counter_join(Counter *counter, uint64 job)
{
	MemoryContext caller = MemoryContextSwitchTo(counter->context);
	Link *link = link_open_running(MESSAGE_JOIN, &job, sizeof(job));

	if (!link)
		raise_service_lost();
	use_link(counter, link);
	MemoryContextSwitchTo(caller);
}

static void send_batch(Counter *counter)
{
	BatchHeader *header = counter->header;

	if (counter->rows == 0 && header->reports == 0)
		return;
	if (counter->rows > 0) {
		link_send(counter->link, MESSAGE_LEASE, NULL, 0);
		link_receive(counter->link);
		vectors_encode(link_staging(counter->link, *(uint32 *)link_body(counter->link)->data), counter->columns,
		               counter->spec.columns, counter->rows);
	}
	header->rows = counter->rows;
	for (int c = 0; c < counter->spec.columns; c++)
		header->ranges[c] = counter->columns[c].range;
	link_send(counter->link, MESSAGE_BATCH, header, sizeof(BatchHeader) + header->reports * sizeof(BlockReport));
	header->reports = 0;
	counter->batches_sent++;
}

void counter_flush(Counter *counter)
{
	if (!counter->link && !counter->local)
		counter_open(counter, 0, NULL, false);
	if (counter->link)
		send_batch(counter);
	else
		local_job_add(counter->local, counter->columns, counter->rows);
	for (PlainColumn *column = counter->columns; column < counter->columns + counter->spec.columns; column++) {
		if (column->range.has_nulls)
			memset(column->nulls, 0, counter->rows);
		column->range = empty_range();
	}
	counter->rows = 0;
}

static void grow_batch(Counter *counter, uint32 capacity)
{
	for (PlainColumn *column = counter->columns; column < counter->columns + counter->spec.columns; column++) {
		int64 *values = MemoryContextAlloc(counter->context, capacity * (sizeof(int64) + 1));
		uint8 *nulls = memset(values + capacity, 0, capacity);

		if (column->values) {
			memcpy(values, column->values, counter->rows * sizeof(int64));
			memcpy(nulls, column->nulls, counter->rows);
			pfree(column->values);
		}
		column->values = values;
		column->nulls = nulls;
	}
	counter->capacity = capacity;
}

void counter_make_room(Counter *counter, uint32 rows)
{
	if (counter->rows + rows > counter->most_rows)
		counter_flush(counter);
	if (counter->rows + rows > counter->capacity) {
		double wanted = Max(Max(8.0 * counter->capacity, counter->expected_rows + rows), FIRST_CAPACITY);

		grow_batch(counter, (uint32)Min(Max(wanted, counter->rows + rows), counter->most_rows));
	}
}

size_t counter_next_visits(Counter *counter, BlockVisit *visits)
{
	StringInfo body = link_body(counter->link);

	link_send(counter->link, MESSAGE_NEXT_BLOCKS, NULL, 0);
	link_receive(counter->link);
	memcpy(visits, body->data, body->len);
	return body->len / sizeof(BlockVisit);
}

void counter_begin_block(Counter *counter, uint16 table, uint32 most_rows)
{
	BatchHeader *header = counter->header;

	if (header && (header->table != table || header->reports == MAX_BATCH_BLOCKS)) {
		counter_flush(counter);
		header->table = table;
	}
	if (counter->rows + most_rows > counter->capacity)
		counter_make_room(counter, most_rows);
}

void counter_end_block(Counter *counter, BlockReport report)
{
	counter->rows += report.rows;
	if (counter->header)
		((BlockReport *)(counter->header + 1))[counter->header->reports++] = report;
	else
		counter->facts.report.heap_blocks++;
}

uint64 counter_leave(Counter *counter)
{
	uint64 batches;

	counter_flush(counter);
	batches = counter->batches_sent;
	MemoryContextDelete(counter->context);
	return batches;
}

static void receive_rows(Counter *counter, ResultStore **stores)
{
	StringInfo body = link_body(counter->link);

	while (link_receive(counter->link) == MESSAGE_ROWS) {
		const int64 *cells = (int64 *)body->data;
		ResultStore *store = stores[cells[0]];

		result_store_append(store, cells + 1, (body->len / sizeof(int64) - 1) / store->cells);
	}
}

/* In the backend, it fills them too. */
static void create_stores(Counter *counter, int first, int end, ResultStore **stores)
{
	for (int pass = first; pass < end; pass++) {
		stores[pass] = result_store_create(result_cells(&counter->spec.pass[pass]));
		if (counter->local)
			local_job_answer(counter->local, pass, stores[pass], &counter->facts.report);
	}
}

void counter_probe(Counter *counter, uint64 worker_batches, ResultStore **stores)
{
	uint64 batches;

	counter_flush(counter);
	create_stores(counter, 0, counter->spec.probes, stores);
	if (!counter->link)
		return;
	batches = counter->batches_sent + worker_batches;
	link_send(counter->link, MESSAGE_PROBE, &batches, sizeof(batches));
	receive_rows(counter, stores);
}

static void finish_in_service(Counter *counter, uint64 batches, ResultStore **stores)
{
	const Buckets *buckets = counter->data.buckets;
	FinishJob finish = {batches};
	StringInfoData body;

	for (int b = 0; b < MAX_GROUP_COLUMNS; b++)
		finish.edges[b] = buckets[b].count;
	initStringInfo(&body);
	appendBinaryStringInfo(&body, (char *)&finish, sizeof(finish));
	for (int b = 0; b < MAX_GROUP_COLUMNS; b++) {
		append_integers(&body, buckets[b].edges, buckets[b].count);
		append_integers(&body, buckets[b].ids, buckets[b].count);
	}
	link_send(counter->link, MESSAGE_FINISH, body.data, body.len);
	pfree(body.data);
	receive_rows(counter, stores);
	counter->facts.report = *(JobReport *)link_body(counter->link)->data;
	link_release(counter->link);
}

static const char *partial_cache_note(const JobReport *report)
{
	if (report->cache_was_full)
		return "the columns do not fit beside the work in progress; raise gpucount.memory_limit";
	if (report->invisible_blocks > 0)
		return "blocks written since the last VACUUM are read from the heap; VACUUM the table to cache them";
	return NULL;
}

void counter_finish(Counter *counter, uint64 worker_batches, ResultStore **stores)
{
	JobFacts *facts = &counter->facts;

	counter_flush(counter);
	facts->feed_milliseconds = milliseconds_since(counter->start);
	create_stores(counter, counter->spec.probes, counter->spec.passes, stores);
	if (counter->link)
		finish_in_service(counter, counter->batches_sent + worker_batches, stores);
	facts->total_milliseconds = milliseconds_since(counter->start);
	if (!facts->cache_note)
		facts->cache_note = partial_cache_note(&facts->report);
	last_job = *facts;
	MemoryContextDelete(counter->context);
}

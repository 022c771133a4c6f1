/* Fills batches and sends them to the service, or counts them in the backend; then collects the answers. */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "client/job_client.h"
#include "client/counters.h"
#include "client/elapsed.h"
#include "client/interner.h"
#include "client/program_builder.h"
#include "client/settings.h"
#include "client/spill_log.h"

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

JobClient *client_create(const Program *program, int row_bytes, double expected_rows)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "gpucount job", ALLOCSET_DEFAULT_SIZES);
	JobClient *client = MemoryContextAllocZero(context, sizeof(JobClient));
	void *copy = MemoryContextAlloc(context, program_bytes(program));
	size_t padding = (size_t)2 * VECTOR_ALIGNMENT * program->columns;

	client->context = context;
	program_write(program, copy);
	program_read(&client->program, copy, program_bytes(program));
	client->expected_rows = expected_rows;
	client->most_rows = Min(MAX_BATCH_ROWS, (STAGING_SLOT_BYTES - padding) / Max(row_bytes + program->columns, 1));
	client->columns = MemoryContextAllocZero(context, program->columns * sizeof(PlainColumn));
	client->is_kept = MemoryContextAllocZero(context, program->columns);
	for (uint32 c = 0; c < program->columns; c++)
		client->columns[c].range = empty_range();
	INSTR_TIME_SET_CURRENT(client->start);
	return client;
}

static size_t header_bytes(const JobClient *client, size_t reports)
{
	return sizeof(BatchHeader) + client->program.columns * sizeof(BatchColumn) + reports * sizeof(BlockReport);
}

static void use_link(JobClient *client, Link *link)
{
	client->link = link;
	client->header = palloc(header_bytes(client, MAX_BATCH_BLOCKS));
	memset(client->header, 0, header_bytes(client, 0));
	client->header->columns = client->program.columns;
	strlcpy(client->facts.engine, link_hello(link)->engine, sizeof(client->facts.engine));
	strlcpy(client->facts.engine_note, link_hello(link)->no_gpu_reason, REASON_BYTES);
}

static void append_program(StringInfo body, const Program *program)
{
	enlargeStringInfo(body, (int)program_bytes(program));
	program_write(program, body->data + body->len);
	body->len += (int)program_bytes(program);
}

static bool open_in_service(JobClient *client, int tables, const StringInfoData *scans, bool cache_only)
{
	OpenJob open = {MyProcPid,
	                GetUserId(),
	                tables,
	                cache_only,
	                item_count(&client->dictionary_keys, DictionaryKey),
	                temporary_file_limit()};
	char reason[REASON_BYTES];
	StringInfoData body;
	Link *link;

	initStringInfo(&body);
	appendBinaryStringInfo(&body, (char *)&open, sizeof(open));
	append_program(&body, &client->program);
	if (open.dictionaries > 0)
		appendBinaryStringInfo(&body, client->dictionary_keys.data, client->dictionary_keys.len);
	if (scans)
		appendBinaryStringInfo(&body, scans->data, scans->len);
	link = link_open(MESSAGE_OPEN, body.data, body.len, reason);
	if (link) {
		client->opened = *(JobOpened *)link_body(link)->data;
		use_link(client, link);
	} else if (settings.fallback)
		strlcpy(client->facts.engine_note, reason, REASON_BYTES);
	else
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR), errmsg("the gpucount service is unavailable: %s", reason),
		        errhint("With gpucount.fallback on, the backend counts by itself."));
	return link != NULL;
}

bool client_open(JobClient *client, int tables, const StringInfoData *scans, bool cache_only)
{
	MemoryContext caller = MemoryContextSwitchTo(client->context);
	bool small = !cache_only && Max(client->expected_rows, client->rows) < settings.min_rows;

	if (small)
		strlcpy(client->facts.engine_note, "the input is smaller than gpucount.min_rows", REASON_BYTES);
	if (small || !open_in_service(client, tables, scans, cache_only)) {
		strlcpy(client->facts.engine, "backend", sizeof(client->facts.engine));
		client->local = local_job_create(&client->program);
	}
	MemoryContextSwitchTo(caller);
	return client->link != NULL;
}

bool client_pay_rent(JobClient *client, double share)
{
	if (client->link) {
		link_send(client->link, MESSAGE_RENT, &(uint32){(uint32)(Min(share, 1) * WHOLE_RENT)}, sizeof(uint32));
		link_receive(client->link);
		if (*(uint32 *)link_body(client->link)->data)
			return true;
		link_release(client->link);
	}
	MemoryContextDelete(client->context);
	return false;
}

void client_withdraw(JobClient *client)
{
	(void)client_pay_rent(client, 0);
}

void client_join(JobClient *client, uint64 job)
{
	MemoryContext caller = MemoryContextSwitchTo(client->context);
	Link *link = link_open_running(MESSAGE_JOIN, &job, sizeof(job));

	if (!link)
		raise_service_lost();
	use_link(client, link);
	MemoryContextSwitchTo(caller);
}

/*
 * A batch of `most_rows` fits a slot whatever its values. So does any one page of 8 kB, even of 1,600 columns: a
 * column takes more than a byte a row only if the page stores a value of it, which leaves less room for rows.
 */
static void stage_rows(JobClient *client)
{
	const BatchHeader *header = client->header;

	if (batch_bytes(header->shapes, header->columns) > STAGING_SLOT_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("the rows of one page are too large to send to the gpucount service"),
		        errhint("Read fewer columns, or set gpucount.enable to off."));
	link_send(client->link, MESSAGE_LEASE, NULL, 0);
	link_receive(client->link);
	batch_encode(link_staging(client->link, *(uint32 *)link_body(client->link)->data), client->columns,
	             header->shapes, header->columns);
}

static void send_batch(JobClient *client)
{
	BatchHeader *header = client->header;

	if (client->rows == 0 && header->reports == 0)
		return;
	header->rows = client->rows;
	for (uint32 c = 0; c < client->program.columns; c++) {
		header->shapes[c].range = client->columns[c].range;
		header->shapes[c].rows = client->is_kept[c] ? client->kept_rows : client->rows;
	}
	if (client->rows > 0)
		stage_rows(client);
	link_send(client->link, MESSAGE_BATCH, header, header_bytes(client, header->reports));
	header->reports = 0;
	client->batches_sent++;
}

void client_flush(JobClient *client)
{
	if (!client->link && !client->local)
		client_open(client, 0, NULL, false);
	client_settle_ids(client);
	if (client->link)
		send_batch(client);
	else
		local_job_add(client->local, client->columns, client->rows);
	for (PlainColumn *column = client->columns; column < client->columns + client->program.columns; column++) {
		if (column->range.has_nulls)
			memset(column->nulls, 0, client->rows);
		column->range = empty_range();
	}
	client->rows = client->kept_rows = 0;
}

static void grow_batch(JobClient *client, uint32 capacity)
{
	size_t room = Max(capacity, MaxHeapTuplesPerPage);

	for (PlainColumn *column = client->columns; column < client->columns + client->program.columns; column++) {
		int64 *values = MemoryContextAlloc(client->context, room * (sizeof(int64) + 1));
		uint8 *nulls = memset(values + room, 0, room);

		if (column->values) {
			memcpy(values, column->values, client->rows * sizeof(int64));
			memcpy(nulls, column->nulls, client->rows);
			pfree(column->values);
		}
		column->values = values;
		column->nulls = nulls;
	}
	client->capacity = capacity;
}

void client_make_room(JobClient *client, uint32 rows)
{
	if (client->rows + rows > client->most_rows)
		client_flush(client);
	if (client->rows + rows > client->capacity && client->capacity < client->most_rows) {
		double wanted = Max(Max(8.0 * client->capacity, client->expected_rows + rows), FIRST_CAPACITY);

		grow_batch(client, (uint32)Min(Max(wanted, client->rows + rows), client->most_rows));
	}
}

/* A batch has the blocks of one table, or rows from no block. */
VisitList client_next_visits(JobClient *client, BlockVisit *visits)
{
	BatchHeader *header = client->header;
	StringInfo body = link_body(client->link);
	VisitList list;
	uint8 *is_kept;

	link_send(client->link, MESSAGE_NEXT_BLOCKS, NULL, 0);
	link_receive(client->link);
	list = *(VisitList *)body->data;
	memcpy(visits, body->data + sizeof(VisitList), list.visits * sizeof(BlockVisit));
	if (list.visits > 0 && header->reports > 0 && header->table == list.table)
		return list;
	/* Flushing overwrites the body. */
	is_kept = MemoryContextAlloc(client->context, client->program.columns);
	memcpy(is_kept, body->data + body->len - client->program.columns, client->program.columns);
	client_flush(client);
	pfree(client->is_kept);
	client->is_kept = is_kept;
	header->table = list.table;
	return list;
}

void client_begin_block(JobClient *client)
{
	if (client->header && client->header->reports == MAX_BATCH_BLOCKS)
		client_flush(client);
}

void client_end_block(JobClient *client, BlockReport report)
{
	client->rows += report.rows;
	if (report.outcome != BLOCK_SUPPLEMENTED)
		client->kept_rows += report.rows;
	if (client->header)
		batch_reports(client->header)[client->header->reports++] = report;
	else
		client->facts.report.heap_blocks++;
}

uint64 client_leave(JobClient *client)
{
	uint64 batches;

	client_flush(client);
	batches = client->batches_sent;
	MemoryContextDelete(client->context);
	return batches;
}

static void end_feed(JobClient *client)
{
	client_flush(client);
	if (client->facts.feed_milliseconds == 0)
		client->facts.feed_milliseconds = milliseconds_since(client->start);
}

ValueRange *client_ranges(JobClient *client)
{
	size_t bytes = client->program.columns * sizeof(ValueRange);
	ValueRange *ranges = palloc(bytes);

	end_feed(client);
	for (uint32 c = 0; client->local && c < client->program.columns; c++)
		ranges[c] = local_job_range(client->local, (int)c);
	if (client->local)
		return ranges;
	link_send(client->link, MESSAGE_RANGES, &client->batches_sent, sizeof(uint64));
	link_receive(client->link);
	return memcpy(ranges, link_body(client->link)->data, bytes);
}

static void evaluate_in_service(JobClient *client, MessageType type, const SpreadRequest *spread,
                                const Program *program, ResultStore **stores)
{
	StringInfo rows = link_body(client->link);
	StringInfoData body;

	initStringInfo(&body);
	if (spread)
		append_item(&body, *spread);
	appendBinaryStringInfo(&body, (char *)&client->batches_sent, sizeof(uint64));
	if (client->program.kind == PROGRAM_PROVISIONAL)
		append_program(&body, program);
	link_send(client->link, type, body.data, body.len);
	pfree(body.data);
	while (link_receive(client->link) == MESSAGE_ROWS) {
		const int64 *cells = (int64 *)rows->data;
		ResultStore *store = stores[cells[0]];

		result_store_append(store, cells + 1, (rows->len / sizeof(int64) - 1) / row_cells(store->columns));
	}
}

static ResultStore **evaluate(JobClient *client, MessageType type, const SpreadRequest *spread,
                              const Program *program)
{
	ResultStore **stores = palloc(program_results(program) * sizeof(ResultStore *));

	end_feed(client);
	for (uint32 result = 0; result < program_results(program); result++)
		stores[result] = result_store_create(result_columns(program, result));
	if (client->local)
		local_job_answer(client->local, program, stores, &client->facts.report);
	else
		evaluate_in_service(client, type, spread, program, stores);
	return stores;
}

ResultStore **client_probe(JobClient *client, const Program *program)
{
	return evaluate(client, MESSAGE_PROBE, NULL, program);
}

HeldTables *client_held_tables(const JobClient *client)
{
	const StringInfoData *reply = client->link ? link_body(client->link) : NULL;

	return reply && reply->len > 0 ? memcpy(palloc(reply->len), reply->data, reply->len) : NULL;
}

ResultStore *client_spread(JobClient *client, const Program *program, SpreadRequest request, HeldTables **spread)
{
	ResultStore *rows = *evaluate(client, MESSAGE_SPREAD, &request, program);

	*spread = client_held_tables(client);
	return rows;
}

static const char *partial_cache_note(const JobReport *report)
{
	if (report->dictionary_was_full)
		return "the distinct values of a column do not fit beside the work in progress; raise "
		       "gpucount.memory_limit";
	if (report->cache_was_full)
		return "the columns do not fit beside the work in progress; raise gpucount.memory_limit";
	if (report->unsettled_blocks > 0)
		return "some blocks were written by transactions that had not ended for this snapshot; a later query "
		       "caches them";
	return NULL;
}

/* To the user the two are one job, which is known by where the table's rows were counted. */
static void take_over_reading(JobFacts *facts, const JobFacts *earlier)
{
	JobFacts own = *facts;

	*facts = *earlier;
	facts->report.strategies |= own.report.strategies;
	facts->report.count_microseconds += own.report.count_microseconds;
	facts->feed_milliseconds = own.feed_milliseconds;
	facts->total_milliseconds = own.total_milliseconds;
}

ResultStore **client_finish(JobClient *client, const Program *program)
{
	JobFacts *facts = &client->facts;
	ResultStore **stores = evaluate(client, MESSAGE_FINISH, NULL,
	                                client->program.kind == PROGRAM_PROVISIONAL ? program : &client->program);

	if (client->link) {
		facts->report = *(JobReport *)link_body(client->link)->data;
		link_release(client->link);
	}
	facts->total_milliseconds = milliseconds_since(client->start);
	if (!facts->cache_note)
		facts->cache_note = partial_cache_note(&facts->report);
	log_spill(facts->report.spilled_bytes);
	counters_add_job(facts->engine, &facts->report);
	if (client->earlier)
		take_over_reading(facts, client->earlier);
	last_job = *facts;
	MemoryContextDelete(client->context);
	return stores;
}

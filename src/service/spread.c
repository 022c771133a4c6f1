/* Decides whether a side's rows are worth spreading, and lays out their tables. */
#include "service/spread.h"

#include <stdlib.h>
#include <string.h>

#include "service/cache/rankings.h"
#include "service/job_state.h"
#include "service/service.h"

/* A table has no more places than this for each row, or than this in all. So has the map of the side's ids. */
#define PLACES_PER_ROW 16
#define FEW_PLACES 65536
#define MOST_TABLE_BYTES (MAX_TABLE_WORDS * sizeof(int64_t))

struct Spreader {
	SpreadRequest request;
	Job *other_job;
	Dictionary *dictionary; /* of the side's key, if that is an id */
	Dictionary *other_dictionary;
	HeldTables *tables;
	Allocation memory;
};

Spreader *spread_begin(Job *job, const SpreadRequest *request)
{
	Job *other = request->other_job ? job_join(request->other_job) : NULL;
	Spreader begun = {*request, other};

	if (other && request->has_ids) {
		begun.dictionary = job_dictionary(job, request->column);
		begun.other_dictionary = job_dictionary(other, request->other_column);
	}
	if (!request->other_job || (request->has_ids ? begun.dictionary && begun.other_dictionary : other != NULL))
		return memcpy(service_allocate(1, sizeof(Spreader)), &begun, sizeof(begun));
	if (other)
		job_leave(other, false);
	return NULL;
}

static size_t table_bytes_of(const HeldTable *table)
{
	return ((size_t)table->places * table->width + 7) / 8 * 8;
}

/* False if the entries would not fit. */
static bool size_entries(HeldTable *table, ValueRange range)
{
	int64_t base = range.min > range.max || (range.min >= 0 && range.max <= INT32_MAX) ? 0 : range.min;
	uint64_t greatest = range.min > range.max ? 0 : (uint64_t)range.max - (uint64_t)base;

	table->base = base;
	table->range = range;
	table->width = greatest <= INT8_MAX ? 1 : greatest <= INT16_MAX ? 2 : greatest <= INT32_MAX ? 4 : 8;
	return greatest <= INT64_MAX;
}

static bool are_dense(uint64_t last_place, const Table *rows)
{
	return last_place < MOST_TABLE_BYTES &&
	       (last_place < FEW_PLACES || last_place < (uint64_t)rows->rows * PLACES_PER_ROW);
}

/* Returns the bytes of all entries; 0 if they would be too many. */
static size_t plan_tables(const Spreader *spreader, const Table *rows)
{
	ValueRange keys = spreader->dictionary
	                      ? (ValueRange){0, (int64_t)dictionary_count(spreader->other_dictionary) - 1}
	                      : *rows->ranges;
	uint64_t last_place = (uint64_t)keys.max - (uint64_t)keys.min;
	int last_column = rows->input.columns - 1;
	size_t bytes = 0;

	if (keys.min > keys.max || !are_dense(last_place, rows) ||
	    (spreader->dictionary && !are_dense((uint64_t)dictionary_count(spreader->dictionary) - 1, rows)))
		return 0;
	for (int c = !spreader->request.reads_key; c <= last_column; c++) {
		HeldTable *table = &spreader->tables->tables[c];

		*table = (HeldTable){.first_key = keys.min, .places = last_place + 1};
		if (!size_entries(table, c < last_column ? rows->ranges[c] : (ValueRange){0, 0}))
			return 0;
		bytes += table_bytes_of(table);
	}
	return bytes <= MOST_TABLE_BYTES ? bytes : 0;
}

static void place_entries(HeldTables *tables, char *memory)
{
	for (uint32_t t = tables->count; t-- > 0; memory += table_bytes_of(&tables->tables[t]))
		tables->tables[t].entries = memory;
}

/* A few rows are on the host, whatever the engine, so their tables are filled there and then copied. */
static EngineStatus fill_tables(Spreader *spreader, const Table *rows, EngineCall *call, Spreading *spreading)
{
	HeldTables *tables = spreader->tables;
	void *on_host = rows->engine == service_engine ? NULL : service_allocate(spreading->table_bytes, 1);
	EngineStatus status;
	SpreadOutcome outcome = {0};

	place_entries(tables, on_host ? on_host : spreader->memory.memory);
	status = rows->engine->ops->spread(rows->engine, call, spreading, &outcome);
	if (status == ENGINE_OK && on_host)
		status = service_engine->ops->upload(service_engine, call, spreader->memory.memory, on_host,
		                                     spreading->table_bytes);
	free(on_host);
	place_entries(tables, spreader->memory.memory);
	tables->keys_repeat = outcome.keys_repeat;
	for (HeldTable *table = tables->tables; table < tables->tables + tables->count; table++)
		table->range.has_nulls |= outcome.filled_places < table->places;
	return status;
}

bool spread_take(Spreader *spreader, const Table *rows, EngineCall *call, EngineStatus *status)
{
	uint32_t columns = rows->input.columns;
	Spreading spreading = {rows->input.vectors, .last_column = (int)columns - 1, rows->rows};
	Ranking *translation = NULL;

	if (!spreader->other_job || rows->rows == 0)
		return false;
	spreader->tables = service_allocate(1, held_tables_bytes(columns));
	*spreader->tables = (HeldTables){.count = columns, rows->rows};
	spreading.tables = spreader->tables->tables;
	spreading.table_bytes = plan_tables(spreader, rows);
	if (spreading.table_bytes > 0 && spreader->dictionary &&
	    !(translation = ranking_translate(spreader->dictionary, spreader->other_dictionary, call)))
		return false;
	ranking_attach(translation, &spreading.ids);
	spreader->memory = held_allocate(spreading.table_bytes, NULL);
	if (spreader->memory.memory)
		*status = fill_tables(spreader, rows, call, &spreading);
	ranking_release(translation);
	if (*status == ENGINE_OUT_OF_MEMORY) {
		held_release(spreader->memory);
		spreader->memory = (Allocation){0};
		*status = ENGINE_OK;
	}
	return spreader->memory.memory != NULL;
}

FileReply spread_end(Spreader *spreader)
{
	Job *other = spreader->other_job;
	FileReply reply = {spreader->tables, 0, -1};

	if (spreader->memory.memory) {
		pthread_mutex_lock(&other->lock);
		reply = held_add(&other->held, spreader->tables, spreader->memory);
		pthread_mutex_unlock(&other->lock);
	}
	if (other)
		job_leave(other, false);
	free(spreader);
	return reply;
}

/* The rows come in the order of their keys, so only the first of each key writes, and no two write one place. */
#include "service/spread.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "engine/shares.h"
#include "service/job_state.h"
#include "service/service.h"

/* A table has no more places than this for each row, or than this in all. */
#define PLACES_PER_ROW 16
#define FEW_PLACES 65536
/* Half of what a program's tables may take. */
#define MOST_REPLY_BYTES (MAX_TABLE_WORDS * sizeof(int64_t) / 2)

struct Spreading {
	SpreadRequest request;
	Job *other_job;
	Dictionary *dictionaries[2]; /* the side's own, and the other job's */
	const MappedFile *files[2];
	uint32_t own_values;

	int columns;
	Vector *vectors; /* and after those, the count */
	Spread *spread;
	size_t bytes;
	atomic_bool keys_repeat;
};

Spreading *spread_begin(Job *job, const SpreadRequest *request)
{
	Job *other = request->other_job ? job_join(request->other_job) : NULL;
	Spreading begun = {*request,
	                   other,
	                   {other ? job_dictionary(job, request->column) : NULL,
	                    other ? job_dictionary(other, request->other_column) : NULL}};

	if (!request->other_job || (begun.dictionaries[0] && begun.dictionaries[1]))
		return memcpy(service_allocate(1, sizeof(Spreading)), &begun, sizeof(begun));
	if (other)
		job_leave(other, false);
	return NULL;
}

static size_t padded(size_t bytes)
{
	return (bytes + 7) / 8 * 8;
}

/* False if the entries would not fit. */
static bool lay_out(SpreadTable *table, ValueRange range, uint32_t places, size_t *bytes)
{
	int64_t base = range.min > range.max || (range.min >= 0 && range.max <= INT32_MAX) ? 0 : range.min;
	uint64_t greatest = range.min > range.max ? 0 : (uint64_t)range.max - (uint64_t)base;

	*table = (SpreadTable){base, *bytes,
	                       greatest <= INT8_MAX    ? 1
	                       : greatest <= INT16_MAX ? 2
	                       : greatest <= INT32_MAX ? 4
	                                               : 8};
	*bytes += padded((size_t)places * table->width);
	return greatest <= INT64_MAX && *bytes <= MOST_REPLY_BYTES;
}

/* NULL if the tables would be too large. */
static Spread *plan_spread(Spreading *spreading, const Table *rows)
{
	ValueRange keys = spreading->other_job
	                      ? (ValueRange){0, (int64_t)dictionary_count(spreading->dictionaries[1]) - 1}
	                      : *rows->ranges;
	uint64_t last_place = (uint64_t)keys.max - (uint64_t)keys.min;
	size_t header_bytes = sizeof(Spread) + spreading->columns * sizeof(SpreadTable);
	Spread *header = service_allocate(1, header_bytes);
	Spread *spread = NULL;
	bool fits;

	*header = (Spread){keys.min, last_place + 1, rows->rows};
	spreading->bytes = header_bytes;
	fits = keys.min <= keys.max && last_place < MOST_REPLY_BYTES &&
	       (last_place < FEW_PLACES || last_place < (uint64_t)rows->rows * PLACES_PER_ROW) &&
	       lay_out(&header->presence, empty_range(), header->places, &spreading->bytes);
	for (int c = !spreading->request.reads_key; fits && c < spreading->columns; c++)
		fits = lay_out(&header->columns[c], rows->ranges[c], header->places, &spreading->bytes);
	if (fits)
		spread = memcpy(memset(service_allocate(spreading->bytes, 1), -1, spreading->bytes), header, header_bytes);
	free(header);
	return spread;
}

bool spread_take(Spreading *spreading, const Table *rows, EngineCall *call, EngineStatus *status)
{
	spreading->columns = rows->input.columns - 1;
	spreading->spread = rows->rows > 0 ? plan_spread(spreading, rows) : NULL;
	if (!spreading->spread)
		return false;
	spreading->vectors = service_allocate(rows->input.columns, sizeof(Vector));
	for (int c = 0; c <= spreading->columns && *status == ENGINE_OK; c++) {
		spreading->vectors[c] = rows->input.vectors[c];
		*status = fetch_vector(rows->engine, call, &spreading->vectors[c], rows->rows,
		                       service_allocate(rows->rows, sizeof(int64_t) + 1));
	}
	spreading->spread->rows = *status == ENGINE_OK ? rows->rows : 0;
	return true;
}

/* Each is NO_ID unless the row's key has one. */
static void find_places(const Spreading *spreading, uint32_t first, uint32_t count, uint32_t *places)
{
	const Vector *keys = spreading->vectors;
	Bytes values[LOOK_UP_GROUP];

	for (uint32_t r = 0; spreading->other_job && r < count; r++) {
		uint64_t id = vector_get(keys, first + r);

		values[r] = id < spreading->own_values ? dictionary_value(spreading->files[0], id) : (Bytes){""};
	}
	if (spreading->other_job)
		dictionary_find(spreading->files[1], values, count, places);
	for (uint32_t r = 0; r < count; r++) {
		uint64_t place = spreading->other_job
		                     ? places[r]
		                     : (uint64_t)vector_get(keys, first + r) - (uint64_t)spreading->spread->first_key;

		places[r] = place < spreading->spread->places && !vector_is_null(keys, first + r) ? place : NO_ID;
	}
}

static void put_entry(Spread *spread, SpreadTable table, uint32_t place, int64_t value)
{
	vector_set(&(Vector){(char *)spread + table.offset, .base = table.base, .width = table.width}, place, value,
	           false);
}

static void spread_row(Spreading *spreading, uint32_t row, uint32_t place)
{
	const Vector *vectors = spreading->vectors;
	Spread *spread = spreading->spread;
	bool follows_its_key = row > 0 && vector_get(vectors, row - 1) == vector_get(vectors, row);

	if ((follows_its_key || vector_get(&vectors[spreading->columns], row) > 1) && !spreading->keys_repeat)
		spreading->keys_repeat = true;
	if (follows_its_key)
		return;
	put_entry(spread, spread->presence, place, 0);
	for (int c = !spreading->request.reads_key; c < spreading->columns; c++)
		if (!vector_is_null(&vectors[c], row))
			put_entry(spread, spread->columns[c], place, vector_get(&vectors[c], row));
}

static void spread_share(void *spreading, uint32_t first, uint32_t end)
{
	for (; first < end; first += LOOK_UP_GROUP) {
		uint32_t count = end - first < LOOK_UP_GROUP ? end - first : LOOK_UP_GROUP;
		uint32_t places[LOOK_UP_GROUP];

		find_places(spreading, first, count, places);
		for (uint32_t r = 0; r < count; r++)
			if (places[r] != NO_ID)
				spread_row(spreading, first + r, places[r]);
	}
}

static bool spread_rows(Spreading *spreading, EngineCall *call)
{
	Dictionary **dictionaries = spreading->dictionaries;
	int lower = (uintptr_t)dictionaries[1] < (uintptr_t)dictionaries[0];
	bool has_ended;

	if (spreading->other_job) {
		spreading->files[lower] = spreading->files[!lower] = dictionary_lock(dictionaries[lower]);
		if (dictionaries[0] != dictionaries[1])
			spreading->files[!lower] = dictionary_lock(dictionaries[!lower]);
		spreading->own_values = dictionary_count(dictionaries[0]);
	}
	has_ended = run_in_shares(call, service_cores, spreading->spread->rows, spread_share, spreading);
	if (spreading->other_job)
		dictionary_unlock(dictionaries[0]);
	if (dictionaries[0] != dictionaries[1])
		dictionary_unlock(dictionaries[1]);
	spreading->spread->keys_repeat = spreading->keys_repeat;
	return has_ended;
}

bool spread_end(Spreading *spreading, const LeaderConnection *leader, FileReply *reply)
{
	bool has_ended = !spreading->spread || spread_rows(spreading, &(EngineCall){.cancelled = leader->has_left,
	                                                                            .context = leader->context});

	*reply = (FileReply){spreading->spread, spreading->spread ? spreading->bytes : 0, -1};
	for (int c = 0; spreading->vectors && c <= spreading->columns; c++)
		free(spreading->vectors[c].values);
	free(spreading->vectors);
	if (spreading->other_job)
		job_leave(spreading->other_job, false);
	free(spreading);
	return has_ended;
}

/* See interner.h. */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/memutils.h"

#include "client/interner.h"
#include "client/program_builder.h"
#include "client/settings.h"

/* A message has this many values, and more as the dictionary grows, since each is then less likely to repeat. */
#define FEWEST_MISSES 1024
#define KNOWN_VALUES_PER_MISS 32
#define MOST_MISSED_BYTES ((size_t)256 << 10)
/* A job that has not chosen where to count keeps this many bytes of values, before it chooses the service. */
#define MOST_UNDECIDED_BYTES ((size_t)16 << 20)

/* Codes and names of a few bytes are what most keys are. Each is known again by one comparison. */
#define SHORT_VALUE_BITS 10
#define LEAST_PAGE_BYTES 4096

typedef struct ShortValue {
	uint64 word;
	uint32 id;
} ShortValue;

struct Interner {
	DictionaryView view;
	DictionaryWriter writer; /* of a job in the backend; the view then borrows its memory */
	bool is_local;
	bool is_current; /* the view is from after the last row */
	MemoryContextCallback on_reset;

	char *request; /* an InternRequest, and the packed values that were not found */
	size_t request_bytes;
	size_t request_room;
	StringInfoData missed_rows;
	ShortValue *short_values; /* the latest that were found, by their hashes */
};

static void close_files(void *argument)
{
	Interner *interner = argument;

	mapped_file_close(interner->is_local ? &interner->writer.file : &interner->view.file);
}

static Interner *create_interner(JobClient *client, int column)
{
	Interner *interner = palloc(sizeof(Interner));
	MemoryContext caller = MemoryContextSwitchTo(client->context);

	*interner = (Interner){
	    {mapped_file_of_nothing(false)}, {mapped_file_of_nothing(true)}, .on_reset = {close_files, interner},
	    palloc(sizeof(InternRequest)),   sizeof(InternRequest),          sizeof(InternRequest)};
	((InternRequest *)interner->request)->column = column;
	initStringInfo(&interner->missed_rows);
	interner->short_values = palloc0(sizeof(ShortValue) << SHORT_VALUE_BITS);
	MemoryContextRegisterResetCallback(caller, &interner->on_reset);
	MemoryContextSwitchTo(caller);
	return interner;
}

void client_use_types(JobClient *client, const StoredType *types, const DictionaryKey *keys)
{
	client->types = types;
	client->interners = palloc0(client->program.columns * sizeof(Interner *));
	client->detoasted = AllocSetContextCreate(client->context, "gpucount values", ALLOCSET_SMALL_SIZES);
	initStringInfo(&client->dictionary_keys);
	for (int c = 0; c < (int)client->program.columns; c++)
		if (types[c].encoding == ENCODING_DICTIONARY) {
			client->interners[c] = create_interner(client, c);
			append_item(&client->dictionary_keys, keys[c]);
		}
}

static EngineStatus grow_local_file(void *writer, EngineCall *call, size_t bytes)
{
	return mapped_file_grow(&((DictionaryWriter *)writer)->file, call, bytes, bytes > get_hash_memory_limit(),
	                        temporary_file_limit());
}

static const uint32 *intern_in_backend(JobClient *client, Interner *interner)
{
	uint32 *ids = MemoryContextAlloc(client->detoasted, interner->missed_rows.len);
	DictionaryWriter *writer = &interner->writer;
	EngineCall call = {0};
	EngineStatus status;

	interner->is_local = true;
	status = dictionary_add(writer, &call, (FileGrowth){grow_local_file, writer},
	                        interner->request + sizeof(InternRequest),
	                        interner->request_bytes - sizeof(InternRequest), ids);
	if (status != ENGINE_OK)
		raise_engine_failure(status, call.error, false);
	interner->view = (DictionaryView){writer->file, writer->count};
	return ids;
}

static const uint32 *intern_in_service(JobClient *client, Interner *interner)
{
	MappedFile *file = &interner->view.file;
	const Interned *interned;

	link_send(client->link, MESSAGE_INTERN, interner->request, interner->request_bytes);
	link_receive(client->link);
	interned = (Interned *)link_body(client->link)->data;
	link_map_file(client->link, interned->file_bytes, file->is_on_disk == interned->is_on_disk, file);
	file->is_on_disk = interned->is_on_disk;
	interner->view.count = interned->count;
	return interned->ids;
}

static void send_misses(JobClient *client, int column)
{
	Interner *interner = client->interners[column];
	const uint32 *ids = (client->link ? intern_in_service : intern_in_backend)(client, interner);
	const uint32 *rows = (uint32 *)interner->missed_rows.data;

	for (int miss = 0; miss < item_count(&interner->missed_rows, uint32); miss++)
		plain_put(&client->columns[column], rows[miss], ids[miss], false);
	interner->request_bytes = sizeof(InternRequest);
	resetStringInfo(&interner->missed_rows);
}

static void add_miss(JobClient *client, int column, uint32 row, Bytes value)
{
	Interner *interner = client->interners[column];
	size_t end = interner->request_bytes + packed_bytes(value.length);
	bool is_open = client->link || client->local;

	if (end > interner->request_room) {
		interner->request_room = end + Min(end, MOST_UNDECIDED_BYTES);
		interner->request = repalloc_huge(interner->request, interner->request_room);
	}
	memset(interner->request + end - sizeof(uint32), 0, sizeof(uint32));
	memcpy(mempcpy(interner->request + interner->request_bytes, &value.length, sizeof(uint32)), value.data,
	       value.length);
	interner->request_bytes = end;
	append_item(&interner->missed_rows, row);
	if (is_open ? end < MOST_MISSED_BYTES && item_count(&interner->missed_rows, uint32) <
	                                             (int)(FEWEST_MISSES + interner->view.count / KNOWN_VALUES_PER_MISS)
	            : end < MOST_UNDECIDED_BYTES)
		return;
	if (!is_open) {
		client->expected_rows = Max(client->expected_rows, settings.min_rows);
		client_open(client, 0, NULL, false);
	}
	send_misses(client, column);
}

/*
 * A value of varying length with its header, if that is at most eight bytes; else 0. They are read at once, which
 * spares a branch on the length, unless that would cross into another page of memory.
 */
static inline uint64 short_word(const char *value)
{
	uint64 word;

	if (!VARATT_IS_1B(value) || VARATT_IS_1B_E(value) || VARSIZE_1B(value) > sizeof(word) ||
	    (uintptr_t)value % LEAST_PAGE_BYTES > LEAST_PAGE_BYTES - sizeof(word))
		return 0;
	memcpy(&word, value, sizeof(word));
	return pg_ntoh64(word) >> BITS_PER_BYTE * (sizeof(word) - VARSIZE_1B(value));
}

static inline ShortValue *place_of_word(ShortValue *short_values, uint64 word)
{
	return short_values + (word * UINT64CONST(0x9E3779B97F4A7C15) >> (64 - SHORT_VALUE_BITS));
}

/* Returns the row after the last that it took. It stops at a value that had to be detoasted, to bound the memory.
 */
static uint32 intern_group(JobClient *client, int column, uint32 row, uint32 end)
{
	PlainColumn *plain = &client->columns[column];
	StoredType type = client->types[column];
	ShortValue *short_values = client->interners[column]->short_values;
	const uint8 *nulls = plain->nulls;
	ValueRange found = empty_range();
	int64 *cells = plain->values;
	Bytes values[LOOK_UP_GROUP];
	uint64 words[LOOK_UP_GROUP];
	uint32 rows[LOOK_UP_GROUP];
	uint32 ids[LOOK_UP_GROUP];
	bool detoasted = false;
	uint32 count = 0;

	for (; row < end && count < LOOK_UP_GROUP && !detoasted; row++) {
		int64 stored = cells[row];
		uint64 word;

		if (nulls[row])
			continue;
		word = type.length < 0 ? short_word(DatumGetPointer(Int64GetDatum(stored))) : 0;
		if (word != 0 && place_of_word(short_values, word)->word == word) {
			widen_range(&found, cells[row] = place_of_word(short_values, word)->id);
			continue;
		}
		words[count] = word;
		values[count] = bytes_of_datum((Datum *)&cells[row], type);
		rows[count++] = row;
		detoasted = cells[row] != stored;
	}
	if (count > 0)
		dictionary_find(&client->interners[column]->view.file, values, count, ids);
	for (uint32 v = 0; v < count; v++)
		if (ids[v] == NO_ID)
			add_miss(client, column, rows[v], values[v]);
		else {
			cells[rows[v]] = ids[v];
			widen_range(&found, ids[v]);
			if (words[v] != 0)
				*place_of_word(short_values, words[v]) = (ShortValue){words[v], ids[v]};
		}
	merge_range(&plain->range, &found);
	return row;
}

void client_encode(JobClient *client, int column, uint32 first_row, uint32 rows)
{
	PlainColumn *plain = &client->columns[column];
	StoredType type = client->types[column];
	uint32 end = first_row + rows;
	MemoryContext caller;

	if (type.encoding != ENCODING_DICTIONARY) {
		for (uint32 row = first_row; row < end; row++)
			if (!plain->nulls[row])
				plain_put(
				    plain, row,
				    type.encoding == ENCODING_FLOAT ? encode_float(Int64GetDatum(plain->values[row]), type.length)
				    : type.encoding == ENCODING_DECIMAL ? encode_decimal(Int64GetDatum(plain->values[row]), type)
				                                        : 0,
				    false);
		return;
	}
	caller = MemoryContextSwitchTo(client->detoasted);
	for (uint32 row = first_row; row < end; MemoryContextReset(client->detoasted)) {
		CHECK_FOR_INTERRUPTS();
		row = intern_group(client, column, row, end);
	}
	MemoryContextSwitchTo(caller);
}

void client_settle_ids(JobClient *client)
{
	for (int c = 0; client->interners && c < (int)client->program.columns; c++)
		if (client->interners[c] && client->interners[c]->missed_rows.len > 0)
			send_misses(client, c);
}

const DictionaryView *client_dictionary(JobClient *client, int column, uint32 least_count)
{
	Interner *interner = client->interners[column];

	client_flush(client);
	if (client->link && (!interner->is_current || interner->view.count < least_count))
		intern_in_service(client, interner);
	interner->is_current = true;
	return &interner->view;
}

HeldTables *client_match(JobClient *client, int column, uint32 count, const StringInfoData *pieces)
{
	StringInfoData request;

	initStringInfo(&request);
	append_item(&request, ((MatchRequest){column, count}));
	appendBinaryStringInfo(&request, pieces->data, pieces->len);
	link_send(client->link, MESSAGE_MATCH, request.data, request.len);
	link_receive(client->link);
	return client_held_tables(client);
}

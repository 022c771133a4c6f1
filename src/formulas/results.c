/* See results.h. */
#include "postgres.h"

#include "client/link.h"
#include "formulas/results.h"

static void close_results(void *file)
{
	mapped_file_close(file);
}

Results *create_results(MemoryContext context, Oid type)
{
	Results *results = MemoryContextAlloc(context, sizeof(Results));

	*results = (Results){{mapped_file_of_nothing(true)},
	                     {.stored = stored_type(type), &results->writer.file},
	                     {close_results, &results->writer.file}};
	MemoryContextRegisterResetCallback(context, &results->on_reset);
	return results;
}

const Coding *results_coding(Lowering *lowering, Term *term)
{
	if (!term->results)
		term->results = create_results(lowering->lasting, term->type);
	return &term->results->coding;
}

static EngineStatus grow_results(void *file, EngineCall *call, size_t bytes)
{
	return mapped_file_grow(file, call, bytes, false, 0);
}

uint32 add_result_bytes(Lowering *lowering, Results *results, Bytes bytes)
{
	DictionaryWriter *writer = &results->writer;
	uint64 used_bytes = writer->used_bytes;
	EngineCall call = {0};
	EngineStatus status;
	uint32 *packed;
	uint32 id;

	dictionary_find(&writer->file, &bytes, 1, &id);
	if (id != NO_ID)
		return id;
	packed = palloc0(packed_bytes(bytes.length));
	*packed = bytes.length;
	memcpy(packed + 1, bytes.data, bytes.length);
	status = dictionary_add(writer, &call, (FileGrowth){grow_results, &writer->file}, packed,
	                        packed_bytes(bytes.length), &id);
	if (status != ENGINE_OK)
		raise_engine_failure(status, call.error, false);
	pfree(packed);
	take_memory(lowering, (int64)(writer->used_bytes - used_bytes));
	results->coding.count = writer->count;
	return id;
}

uint32 add_result(Lowering *lowering, Results *results, Datum value)
{
	Datum stored = value;

	if (!results->coding.stored.by_value || results->writer.count == 0 || value != results->last_value) {
		results->last_id = add_result_bytes(lowering, results, bytes_of_datum(&stored, results->coding.stored));
		results->last_value = value;
	}
	return results->last_id;
}

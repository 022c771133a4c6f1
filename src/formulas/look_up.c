/* A key is a number whose digits are the sources, each in a base of its own. */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "client/link.h"
#include "formulas/look_up.h"
#include "formulas/time_grain.h"
#include "types/integers.h"
#include "types/time_zone.h"

/* As STEP_LOOK_UP takes them. */
#define NULL_ENTRY (-1)
#define NO_ENTRY (-2)
/* A table of every possible key takes at most this share of the memory that is left. */
#define DENSE_SHARE 0.6
#define MOST_DENSE_BYTES (1 << 28)
/* No version of width_bucket() overflows on a float up to this. */
#define MOST_BUCKETED 1e100

struct Results {
	DictionaryWriter writer;
	Coding coding;
	MemoryContextCallback on_reset;
	Datum last_value; /* if it is passed by value */
	uint32 last_id;
};

typedef struct Source {
	Coding coding;
	int64 grain;
	ValueRange digits;
	int64 null_digit; /* if it has NULLs */
} Source;

typedef struct Entry {
	int64 key;
	int32 id;
} pg_attribute_packed() Entry;

struct LookUp {
	Term *term;
	ExprState *expression;
	TupleTableSlot *row;
	Source *sources;
	ValueRange keys;
	int32 *ids; /* by key, if those are few enough; else `entries` lists them in order */
	StringInfoData entries;
	bool is_complete; /* it has every key that a row can bring */

	/* Of the latest pass. */
	StepId key;
	StepId within_cell;
	int status;
	bool sees_all_rows;
};

static void close_results(void *file)
{
	mapped_file_close(file);
}

const Coding *results_coding(Lowering *lowering, Term *term)
{
	Results *results = term->results;

	if (results)
		return &results->coding;
	term->results = results = MemoryContextAlloc(lowering->lasting, sizeof(Results));
	*results = (Results){{mapped_file_of_nothing(true)},
	                     {.stored = stored_type(term->type), &results->writer.file},
	                     {close_results, &results->writer.file}};
	MemoryContextRegisterResetCallback(lowering->lasting, &results->on_reset);
	return &results->coding;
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
	if (!results->coding.stored.by_value || results->writer.count == 0 || value != results->last_value) {
		results->last_value = value;
		results->last_id = add_result_bytes(lowering, results, bytes_of_datum(&value, results->coding.stored));
	}
	return results->last_id;
}

static LookUp *look_up_for(Lowering *lowering, Term *term)
{
	MemoryContext caller = MemoryContextSwitchTo(lowering->lasting);
	int count = list_length(term->arguments);
	LookUp *look_up = term->look_up;

	if (!look_up) {
		TupleDesc description = CreateTemplateTupleDesc(count);
		List *columns = pull_var_clause((Node *)term->expression, 0);
		ListCell *cell;

		foreach (cell, columns)
			TupleDescInitEntry(description, lfirst_node(Var, cell)->varattno, NULL, lfirst_node(Var, cell)->vartype,
			                   -1, 0);
		term->look_up = look_up = palloc(sizeof(LookUp));
		*look_up = (LookUp){term,
		                    term->prepared ? term->prepared : ExecInitExpr(term->expression, NULL),
		                    MakeSingleTupleTableSlot(description, &TTSOpsVirtual),
		                    palloc0(count * sizeof(Source)),
		                    {1, -1}};
		initStringInfo(&look_up->entries);
	}
	MemoryContextSwitchTo(caller);
	return look_up;
}

static bool is_safe_time(int64 time)
{
	return time >= -SAFE_TIME && time < SAFE_TIME;
}

static NullableDatum source_value(const Source *source, int64 digit)
{
	if (source->digits.has_nulls && digit == source->null_digit)
		return (NullableDatum){0, true};
	return (NullableDatum){coded_value(&source->coding, is_safe_time(digit) ? digit * source->grain : digit),
	                       false};
}

/* In the context's memory for one tuple, which the caller resets. */
static NullableDatum evaluate(Lowering *lowering, const LookUp *look_up, int64 key)
{
	TupleTableSlot *row = ExecClearTuple(look_up->row);
	NullableDatum result;

	CHECK_FOR_INTERRUPTS();
	for (int s = row->tts_tupleDescriptor->natts - 1; s >= 0; s--) {
		const Source *source = &look_up->sources[s];
		int64 base = s > 0 ? source->digits.max - source->digits.min + 1 : 1;
		NullableDatum value = source_value(source, s > 0 ? source->digits.min + floor_modulo(key, base) : key);

		row->tts_values[s] = value.value;
		row->tts_isnull[s] = value.isnull;
		key = (key - floor_modulo(key, base)) / base;
	}
	lowering->context->ecxt_scantuple = ExecStoreVirtualTuple(row);
	result.value = ExecEvalExpr(look_up->expression, lowering->context, &result.isnull);
	return result;
}

static StepId cell_of(Lowering *lowering, const Term *cell, LookUp *look_up, Source *source)
{
	StepBuilder *steps = lowering->steps;
	Lowered time = lower_term(lowering, linitial(cell->arguments));
	StepId is_safe = step_binary(steps, STEP_AND, step_by(steps, STEP_LESS, time.step, SAFE_TIME),
	                             step_binary(steps, STEP_LESS, step_constant(steps, -SAFE_TIME - 1), time.step));
	StepId number;

	encode_lowered(lowering, time, &source->coding);
	source->grain = time_grain(cell->expression, cell->detail, range_of(steps, time.step), lowering->context);
	number = step_by(steps, STEP_FLOOR_DIVIDE, time.step, source->grain);
	look_up->within_cell = step_choose(
	    steps, is_safe,
	    step_by(steps, STEP_REMAINDER,
	            step_by(steps, STEP_ADD, step_by(steps, STEP_REMAINDER, time.step, source->grain), source->grain),
	            source->grain),
	    step_constant(steps, 0));
	return step_choose(steps, is_safe, number, time.step);
}

/* An infinite time has the greatest integer, so then a NULL takes the next lower one, which is no time. */
static StepId lower_digit(Lowering *lowering, Term *term, LookUp *look_up, Source *source)
{
	StepBuilder *steps = lowering->steps;
	StepId digit;

	source->grain = 1;
	digit = term->operation == TERM_TIME_CELL
	            ? cell_of(lowering, term, look_up, source)
	            : encode_lowered(lowering, lower_term(lowering, term), &source->coding);
	source->digits = range_of(steps, digit);
	if (source->digits.min > source->digits.max)
		source->digits.min = source->digits.max = 0;
	if (!source->digits.has_nulls)
		return digit;
	source->null_digit = source->digits.max < PG_INT64_MAX ? ++source->digits.max : PG_INT64_MAX - 1;
	if (source->digits.max != source->null_digit)
		digit = step_choose(steps, step_by(steps, STEP_EQUAL, digit, source->null_digit),
		                    step_without_value(steps, STATUS_FAULT), digit);
	widen_range(&source->digits, source->null_digit);
	return step_choose(steps, step_has_status(steps, digit, STATUS_NULL), step_constant(steps, source->null_digit),
	                   digit);
}

static bool same_digits(const Source *a, const Source *b)
{
	return a->grain == b->grain && a->digits.min == b->digits.min && a->digits.max == b->digits.max &&
	       a->digits.has_nulls == b->digits.has_nulls && a->coding.scale == b->coding.scale &&
	       a->coding.scale_bits == b->coding.scale_bits && a->coding.shown_scale == b->coding.shown_scale;
}

static int64 dense_bytes(ValueRange keys)
{
	return (int64)Min(((__int128)keys.max - keys.min + 1) * (int)sizeof(int32), PG_INT64_MAX);
}

static void start_anew(Lowering *lowering, LookUp *look_up, ValueRange keys)
{
	take_memory(lowering, -(look_up->ids ? dense_bytes(look_up->keys)
	                                     : LISTED_KEY_BYTES * (int64)item_count(&look_up->entries, Entry)));
	if (look_up->ids)
		pfree(look_up->ids);
	look_up->ids = NULL;
	look_up->keys = keys.min <= keys.max ? keys : (ValueRange){0, 0};
	look_up->is_complete = false;
	resetStringInfo(&look_up->entries);
	if ((double)dense_bytes(look_up->keys) > Min(DENSE_SHARE * (double)lowering->memory_left, MOST_DENSE_BYTES))
		return;
	take_memory(lowering, dense_bytes(look_up->keys));
	look_up->ids = MemoryContextAlloc(lowering->lasting, dense_bytes(look_up->keys));
	for (int64 entry = 0; entry <= look_up->keys.max - look_up->keys.min; entry++)
		look_up->ids[entry] = NO_ENTRY;
}

/* A source that is itself looked up may have grown, and then the old keys mean something else. */
static void lower_key(Lowering *lowering, LookUp *look_up)
{
	StepBuilder *steps = lowering->steps;
	bool has_changed = look_up->keys.min > look_up->keys.max;
	ValueRange keys;
	ListCell *cell;

	look_up->key = step_constant(steps, 0);
	foreach (cell, look_up->term->arguments) {
		int place = foreach_current_index(cell);
		Source source = {0};
		StepId digit = lower_digit(lowering, lfirst(cell), look_up, &source);
		__int128 base = (__int128)source.digits.max - source.digits.min + 1;

		has_changed |= !same_digits(&source, &look_up->sources[place]);
		look_up->sources[place] = source;
		if (place > 0 && base > PG_INT64_MAX / 4)
			digit = step_without_value(steps, STATUS_FAULT);
		else if (place > 0)
			digit = step_binary(steps, STEP_ADD, step_by(steps, STEP_MULTIPLY, look_up->key, (int64)base),
			                    step_by(steps, STEP_SUBTRACT, digit, source.digits.min));
		look_up->key = digit;
	}
	keys = range_of(steps, look_up->key);
	if (has_changed || keys.min < look_up->keys.min || keys.max > look_up->keys.max)
		start_anew(lowering, look_up, keys);
}

static StepId search_entries(StepBuilder *steps, const LookUp *look_up, int if_missing)
{
	const Entry *entries = (Entry *)look_up->entries.data;
	uint32 count = item_count(&look_up->entries, Entry);
	int64 *keys = palloc_extended(2 * (size_t)count * sizeof(int64), MCXT_ALLOC_HUGE);

	for (uint32 e = 0; e < count; e++) {
		keys[e] = entries[e].key;
		keys[count + e] = entries[e].id;
	}
	return step_search(steps, look_up->key, keys, keys + count, count, look_up->is_complete, if_missing);
}

Lowered lower_look_up(Lowering *lowering, Term *term)
{
	StepBuilder *steps = lowering->steps;
	LookUp *look_up = look_up_for(lowering, term);
	Lowered result = {FORM_ID, term->type, .ids = results_coding(lowering, term)};

	lower_key(lowering, look_up);
	look_up->status = look_up->is_complete ? STATUS_NULL : STATUS_FAULT + 1 + list_length(lowering->open_look_ups);
	if (look_up->status > LAST_STATUS)
		lowering->gave_up = "an expression has more than 250 parts that the engine must look up";
	result.step = look_up->ids ? step_read(steps, STEP_LOOK_UP,
	                                       steps_add_table(steps, look_up->ids, sizeof(int32),
	                                                       look_up->keys.max - look_up->keys.min + 1, false),
	                                       look_up->key, look_up->keys.min, look_up->status)
	                           : search_entries(steps, look_up, look_up->status);
	if (!look_up->is_complete) {
		lowering->open_look_ups = lappend(lowering->open_look_ups, look_up);
		look_up->sees_all_rows = !lowering->is_blocked;
		lowering->is_blocked = true;
	}
	return result;
}

StepId time_within_cell(const Term *look_up)
{
	return look_up->look_up->within_cell;
}

StepId missing_key(StepBuilder *steps, const LookUp *look_up, StepId result)
{
	return step_only_if(steps, step_has_status(steps, result, look_up->status), look_up->key);
}

uint64 most_keys(const Lowering *lowering, const LookUp *look_up)
{
	return look_up->ids ? PG_UINT64_MAX : Min(Max(lowering->memory_left, 0), MaxAllocSize / 2) / LISTED_KEY_BYTES;
}

static int compare_entries(const void *a, const void *b)
{
	return (((const Entry *)a)->key > ((const Entry *)b)->key) -
	       (((const Entry *)a)->key < ((const Entry *)b)->key);
}

void fill_look_up(Lowering *lowering, LookUp *look_up, ResultStore *keys)
{
	MemoryContext per_key = lowering->context->ecxt_per_tuple_memory;
	ResultReader reader;

	if (keys->rows >= most_keys(lowering, look_up))
		take_memory(lowering, lowering->memory_left + 1);
	for (result_reader_begin(&reader, keys); reader.row && !result_is_null(&reader, 0) && !lowering->gave_up;
	     result_reader_advance(&reader)) {
		MemoryContext caller = MemoryContextSwitchTo(per_key);
		NullableDatum result = evaluate(lowering, look_up, reader.row[0]);
		Entry entry = {reader.row[0], result.isnull
		                                  ? NULL_ENTRY
		                                  : (int32)add_result(lowering, look_up->term->results, result.value)};

		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_key);
		if (look_up->ids)
			look_up->ids[entry.key - look_up->keys.min] = entry.id;
		else if (take_memory(lowering, LISTED_KEY_BYTES))
			append_item(&look_up->entries, entry);
	}
	qsort(look_up->entries.data, item_count(&look_up->entries, Entry), sizeof(Entry), compare_entries);
	look_up->is_complete = look_up->sees_all_rows;
}

static int32 bucket_at(Lowering *lowering, const LookUp *look_up, int64 code)
{
	MemoryContext caller = MemoryContextSwitchTo(lowering->context->ecxt_per_tuple_memory);
	int32 bucket = DatumGetInt32(evaluate(lowering, look_up, code).value);

	MemoryContextSwitchTo(caller);
	ResetExprContext(lowering->context);
	return bucket;
}

/* The formula of width_bucket() differs between versions, so a binary search asks it where each bucket starts. */
Lowered lower_buckets(Lowering *lowering, Term *term, Lowered operand)
{
	StepBuilder *steps = lowering->steps;
	LookUp *look_up = look_up_for(lowering, term);
	Integers starts = {0};
	Integers buckets = {0};
	ValueRange range;
	StepId code;

	operand.shown_scale = step_constant(steps, operand.scale);
	*look_up->sources = (Source){.grain = 1};
	code = encode_lowered(lowering, operand, &look_up->sources->coding);
	if (operand.form == FORM_FLOAT)
		code = step_within(steps, code, code_of_float(-MOST_BUCKETED), code_of_float(MOST_BUCKETED));
	range = range_of(steps, code);
	for (__int128 start = range.min; start <= range.max;) {
		int32 bucket = bucket_at(lowering, look_up, (int64)start);

		integers_append(&starts, (int64)start);
		integers_append(&buckets, bucket);
		for (__int128 end = (__int128)range.max + 1; start < end;) {
			__int128 middle = start + (end - start) / 2;

			if (bucket_at(lowering, look_up, (int64)middle) == bucket)
				start = middle + 1;
			else
				end = middle;
		}
	}
	code = step_read(steps, STEP_SEARCH, steps_add_table(steps, starts.items, sizeof(int64), starts.count, true),
	                 code, 0, STATUS_NULL);
	return (Lowered){FORM_INTEGER, INT4OID,
	                 step_read(steps, STEP_ENTRY,
	                           steps_add_table(steps, buckets.items, sizeof(int64), buckets.count, false), code, 1,
	                           STATUS_NULL)};
}

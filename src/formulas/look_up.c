/* A key is a number whose digits are the sources, each in a base of its own. */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "formulas/like.h"
#include "formulas/look_up.h"
#include "formulas/time_grain.h"
#include "types/integers.h"
#include "types/time_zone.h"

/* No version of width_bucket() overflows on a float up to this. */
#define MOST_BUCKETED 1e100

struct LookUp {
	Term *term;
	ExprState *expression;
	TupleTableSlot *row;
	Source *sources;
	Entries *entries;
	const HeldTables *matches; /* in place of those, for a LIKE that the service has tried on every value */
	bool is_complete;          /* it has every key that a row can bring */

	/* Of the latest pass. */
	StepId key;
	StepId within_cell;
	int status;
};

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
		*look_up = (LookUp){term, term->prepared ? term->prepared : ExecInitExpr(term->expression, NULL),
		                    MakeSingleTupleTableSlot(description, &TTSOpsVirtual), palloc0(count * sizeof(Source))};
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

	*source = (Source){.grain = 1};
	digit = term->operation == TERM_TIME_CELL
	            ? cell_of(lowering, term, look_up, source)
	            : encode_lowered(lowering, lower_source(lowering, term), &source->coding);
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

static void lower_key(Lowering *lowering, LookUp *look_up)
{
	StepBuilder *steps = lowering->steps;
	ListCell *cell;

	look_up->key = step_constant(steps, 0);
	foreach (cell, look_up->term->arguments) {
		int place = foreach_current_index(cell);
		Source *source = &look_up->sources[place];
		StepId digit = lower_digit(lowering, lfirst(cell), look_up, source);
		__int128 base = (__int128)source->digits.max - source->digits.min + 1;

		if (place > 0 && base > PG_INT64_MAX / 4)
			digit = step_without_value(steps, STATUS_FAULT);
		else if (place > 0)
			digit = step_binary(steps, STEP_ADD, step_by(steps, STEP_MULTIPLY, look_up->key, (int64)base),
			                    step_by(steps, STEP_SUBTRACT, digit, source->digits.min));
		look_up->key = digit;
	}
}

Lowered lower_look_up(Lowering *lowering, Term *term)
{
	StepBuilder *steps = lowering->steps;
	LookUp *look_up = look_up_for(lowering, term);
	Lowered matched;

	if (lower_like(lowering, term, &look_up->matches, &matched))
		return matched;
	lower_key(lowering, look_up);
	if (!look_up->entries)
		look_up->entries = take_entries(lowering, term, look_up->sources);
	/* A source that is itself looked up may have grown. */
	if (fit_entries(lowering, look_up->entries, look_up->sources, range_of(steps, look_up->key)))
		look_up->is_complete = false;
	look_up->is_complete |= has_every_key(look_up->entries);
	look_up->status = look_up->is_complete ? STATUS_NULL : STATUS_FAULT + 1 + list_length(lowering->open_look_ups);
	if (look_up->status > LAST_STATUS)
		lowering->gave_up = "an expression has more than 250 parts that the engine must look up";
	if (!look_up->is_complete)
		lowering->open_look_ups = lappend(lowering->open_look_ups, look_up);
	return (Lowered){FORM_ID, term->type,
	                 read_entries(steps, look_up->entries, look_up->key, look_up->is_complete, look_up->status),
	                 .ids = &term->results->coding};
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
	return room_for_keys(lowering, look_up->entries);
}

bool fill_look_up(Lowering *lowering, LookUp *look_up, ResultStore *keys)
{
	MemoryContext per_key = lowering->context->ecxt_per_tuple_memory;
	bool has_lacked = false;
	ResultReader reader;

	if (keys->rows >= most_keys(lowering, look_up))
		take_memory(lowering, lowering->memory_left + 1);
	for (result_reader_begin(&reader, keys); reader.row && !result_is_null(&reader, 0) && !lowering->gave_up;
	     result_reader_advance(&reader)) {
		MemoryContext caller = MemoryContextSwitchTo(per_key);

		add_entry(lowering, look_up->entries, reader.row[0], evaluate(lowering, look_up, reader.row[0]));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_key);
		has_lacked = true;
	}
	return has_lacked;
}

void complete_look_up(LookUp *look_up)
{
	look_up->is_complete = true;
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

/* The side's keys are translated into the integers that the rows have, so the engine only compares those. */
#include "postgres.h"

#include "miscadmin.h"

#include "formulas/join.h"
#include "formulas/results.h"
#include "types/orders.h"

#define NO_ROW (-1)
/* A table has a place for every key if that takes no more than this many for each row, or this many in all. */
#define PLACES_PER_ROW 16
#define FEW_PLACES (1 << 22)
#define MOST_PLACES (1 << 26)

/* Of each of the side's rows. One that is absent can match nothing. */
typedef struct Keys {
	int64 *codes;
	uint8 *is_absent;
	uint32 count;
} Keys;

typedef struct NumberedKey {
	int64 code;
	int32 row;
} NumberedKey;

#define ST_SORT sort_numbered_keys
#define ST_ELEMENT_TYPE NumberedKey
#define ST_COMPARE(a, b) ((a)->code != (b)->code ? ((a)->code < (b)->code ? -1 : 1) : (a)->row - (b)->row)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static void *allocate(size_t count, size_t size)
{
	return palloc_extended(count * size, MCXT_ALLOC_HUGE);
}

static Bytes bytes_at(const Coding *coding, int64 code)
{
	Datum *value;

	if (coding->stored.encoding == ENCODING_DICTIONARY)
		return coded_bytes(coding, (uint32)code);
	value = palloc(sizeof(Datum));
	*value = coded_value(coding, code);
	return bytes_of_datum(value, stored_type(coding->planned.type));
}

static void match_bytes(Keys keys, const Coding *side, const Coding *rows)
{
	for (uint32 first = 0; first < keys.count; first += LOOK_UP_GROUP) {
		uint32 count = Min(keys.count - first, LOOK_UP_GROUP);
		Bytes values[LOOK_UP_GROUP];
		uint32 ids[LOOK_UP_GROUP];

		CHECK_FOR_INTERRUPTS();
		for (uint32 k = 0; k < count; k++)
			values[k] = keys.is_absent[first + k] ? (Bytes){""} : bytes_at(side, keys.codes[first + k]);
		dictionary_find(rows->dictionary, values, count, ids);
		for (uint32 k = 0; k < count; k++) {
			keys.codes[first + k] = ids[k];
			keys.is_absent[first + k] |= ids[k] == NO_ID;
		}
	}
}

/* Equal values may be spelled differently, so those of both tables are ranked together. Returns the rows' classes.
 */
static StepId match_classes(Lowering *lowering, Keys keys, const Coding *side, Lowered key)
{
	Term both = {.type = key.type};
	Coding ranked;
	uint32 *ids = allocate(key.ids->count, sizeof(uint32));
	uint32 *classes;
	int64 memory_left = lowering->memory_left;
	uint32 count;

	results_coding(lowering, &both);
	lowering->memory_left = PG_INT64_MAX;
	for (uint32 id = 0; id < key.ids->count; id++)
		ids[id] = add_result_bytes(lowering, both.results, coded_bytes(key.ids, id));
	for (uint32 row = 0; row < keys.count; row++)
		keys.codes[row] =
		    keys.is_absent[row] ? 0 : add_result_bytes(lowering, both.results, bytes_at(side, keys.codes[row]));
	lowering->memory_left = memory_left;
	ranked = *results_coding(lowering, &both);
	count = ranked.count;
	ranked.count = 0;
	ranked.planned = (PlannedCoding){.type = key.type, key.collation};
	coding_rank(&ranked, count);
	classes = allocate(rank_maps_bytes(count, true), 1);
	write_rank_maps(ranked.sorted, count, true, classes);
	classes += count;
	for (uint32 id = 0; id < key.ids->count; id++)
		ids[id] = classes[ids[id]];
	for (uint32 row = 0; row < keys.count; row++)
		keys.codes[row] = keys.is_absent[row] ? 0 : classes[keys.codes[row]];
	return step_read(lowering->steps, STEP_ENTRY,
	                 steps_add_table(lowering->steps, ids, sizeof(uint32), key.ids->count, false), key.step, 0,
	                 STATUS_NULL);
}

/* Returns what the rows have where the side has the codes that it leaves in `keys`. */
static StepId translate(Lowering *lowering, const SideColumn *column, Lowered key, Keys keys)
{
	StepBuilder *steps = lowering->steps;

	memcpy(keys.codes, column->codes.values, keys.count * sizeof(int64));
	memcpy(keys.is_absent, column->codes.nulls, keys.count);
	if (key.form == FORM_FLOAT) {
		for (uint32 row = 0; row < keys.count; row++)
			keys.codes[row] += keys.codes[row] == -1;
		return step_choose(steps, step_by(steps, STEP_EQUAL, key.step, -1), step_constant(steps, 0), key.step);
	}
	if (key.form == FORM_ID && has_spellings(key.type, key.collation))
		return match_classes(lowering, keys, &column->coding, key);
	if (key.form == FORM_ID)
		match_bytes(keys, &column->coding, key.ids);
	return key.step;
}

static StepId number_densely(StepBuilder *steps, StepId key, Keys keys, ValueRange range)
{
	uint32 places = (uint32)(range.max - range.min + 1);
	int32 *rows = memset(allocate(places, sizeof(int32)), NO_ROW, places * sizeof(int32));

	for (uint32 row = 0; row < keys.count; row++)
		if (!keys.is_absent[row]) {
			int32 *first = &rows[keys.codes[row] - range.min];

			*first = *first == NO_ROW ? (int32)row : *first;
			keys.codes[row] = *first;
		}
	return step_read(steps, STEP_LOOK_UP, steps_add_table(steps, rows, sizeof(int32), places, false), key,
	                 range.min, STATUS_NULL);
}

static StepId number_sparsely(StepBuilder *steps, StepId key, Keys keys)
{
	NumberedKey *sorted = allocate(keys.count, sizeof(NumberedKey));
	int64 *codes = allocate(keys.count, sizeof(int64));
	int64 *rows = allocate(keys.count, sizeof(int64));
	uint32 present = 0;
	uint32 distinct = 0;

	for (uint32 row = 0; row < keys.count; row++)
		if (!keys.is_absent[row])
			sorted[present++] = (NumberedKey){keys.codes[row], (int32)row};
	sort_numbered_keys(sorted, present);
	for (const NumberedKey *next = sorted; next < sorted + present; next++) {
		if (distinct == 0 || codes[distinct - 1] != next->code) {
			codes[distinct] = next->code;
			rows[distinct++] = next->row;
		}
		keys.codes[next->row] = rows[distinct - 1];
	}
	return step_search(steps, key, codes, rows, distinct, false, STATUS_NULL);
}

/* Gives the first row of the side that has a key, and replaces each of the codes by the same. */
static StepId number_keys(StepBuilder *steps, StepId key, Keys keys)
{
	ValueRange wanted = range_of(steps, key);
	ValueRange range = empty_range();
	__int128 places;

	for (uint32 row = 0; row < keys.count; row++) {
		keys.is_absent[row] |= keys.codes[row] < wanted.min || keys.codes[row] > wanted.max;
		if (!keys.is_absent[row])
			widen_range(&range, keys.codes[row]);
	}
	if (range.min > range.max)
		return step_without_value(steps, STATUS_NULL);
	places = (__int128)range.max - range.min + 1;
	return places <= Min(Max((int64)keys.count * PLACES_PER_ROW, FEW_PLACES), MOST_PLACES)
	           ? number_densely(steps, key, keys, range)
	           : number_sparsely(steps, key, keys);
}

static Keys allocate_keys(uint32 count)
{
	return (Keys){allocate(count, sizeof(int64)), allocate(count, 1), count};
}

/* Each further key is numbered by itself, and then together with those before it. */
static StepId search_rows(Lowering *lowering, const SideRows *side, const Lowered *keys, int key_count,
                          bool *keys_repeat)
{
	StepBuilder *steps = lowering->steps;
	Keys all = allocate_keys(side->count);
	Keys next = allocate_keys(key_count > 1 ? side->count : 0);
	StepId row = number_keys(steps, translate(lowering, side->columns, *keys, all), all);

	for (int k = 1; k < key_count; k++) {
		StepId other = number_keys(steps, translate(lowering, &side->columns[k], keys[k], next), next);

		for (uint32 r = 0; r < side->count; r++) {
			all.is_absent[r] |= next.is_absent[r];
			all.codes[r] = all.is_absent[r] ? 0 : all.codes[r] * side->count + next.codes[r];
		}
		row = number_keys(
		    steps, step_binary(steps, STEP_ADD, step_by(steps, STEP_MULTIPLY, row, side->count), other), all);
	}
	*keys_repeat = side->has_repeats;
	for (uint32 r = 0; r < side->count; r++)
		*keys_repeat |= !all.is_absent[r] && all.codes[r] != r;
	return row;
}

StepId find_row(Lowering *lowering, const SideRows *side, const Lowered *keys, int key_count, bool *keys_repeat)
{
	StepBuilder *steps = lowering->steps;
	StepId zero_if_present;

	if (!side->spread)
		return search_rows(lowering, side, keys, key_count, keys_repeat);
	*keys_repeat = side->spread->keys_repeat;
	zero_if_present = step_gather(steps, side->spread, side->column_count, keys->step);
	return step_binary(steps, STEP_ADD, keys->step, zero_if_present);
}

static StepId read_column(StepBuilder *steps, const PlainColumn *codes, uint32 count, StepId row)
{
	int64 *entries;

	if (!codes->range.has_nulls)
		return step_read(steps, STEP_ENTRY, steps_add_table(steps, codes->values, sizeof(int64), count, false), row,
		                 0, STATUS_NULL);
	entries = allocate(count, sizeof(int64));
	for (uint32 r = 0; r < count; r++)
		entries[r] = codes->nulls[r] ? NO_ROW : codes->range.min < 0 ? r : codes->values[r];
	row = step_read(steps, STEP_LOOK_UP, steps_add_table(steps, entries, sizeof(int64), count, false), row, 0,
	                STATUS_NULL);
	return codes->range.min < 0 ? read_column(steps, &(PlainColumn){codes->values}, count, row) : row;
}

void read_row(StepBuilder *steps, const SideRows *side, StepId row, Lowered *columns)
{
	for (int c = -1; (c = bms_next_member(side->wanted, c)) >= 0;) {
		const SideColumn *column = &side->columns[c];

		columns[c] = column_of(steps, column->type,
		                       side->spread ? step_gather(steps, side->spread, c, row)
		                                    : read_column(steps, &column->codes, side->count, row),
		                       &column->coding);
	}
}

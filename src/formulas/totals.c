/* Which aggregates are totals, and the digits that the engine sums for each. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "formulas/totals.h"
#include "types/decimals.h"

#define NUMERIC_DIGIT_BASE 1000000000
#define MOST_SUMMANDS 1000
/* What working out one digit of one numeric leaves allocated. */
#define NUMERIC_BYTES 128

static const char too_many_digits[] = "the numbers of a sum or a statistic differ too much in size";

typedef struct Digit {
	StepId step;
	Datum weight;
} Digit;

PlannedTotal plan_total(Oid aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
	Oid transition = tuple ? ((Form_pg_aggregate)GETSTRUCT(tuple))->aggtransfn : InvalidOid;
	Oid final = tuple ? ((Form_pg_aggregate)GETSTRUCT(tuple))->aggfinalfn : InvalidOid;

	if (tuple)
		ReleaseSysCache(tuple);
	if (aggregate >= FirstNormalObjectId)
		return (PlannedTotal){TOTAL_NONE};
	if (aggregate == F_SUM_FLOAT4 || aggregate == F_SUM_FLOAT8 || aggregate == F_SUM_NUMERIC ||
	    aggregate == F_SUM_INTERVAL || aggregate == F_SUM_MONEY)
		return (PlannedTotal){TOTAL_SUM};
	if (aggregate == F_AVG_FLOAT4 || aggregate == F_AVG_FLOAT8 || aggregate == F_AVG_NUMERIC ||
	    aggregate == F_AVG_INTERVAL)
		return (PlannedTotal){TOTAL_AVERAGE};
	if (transition == F_FLOAT4_ACCUM || transition == F_FLOAT8_ACCUM || transition == F_FLOAT8_REGR_ACCUM)
		return (PlannedTotal){transition == F_FLOAT8_REGR_ACCUM ? TOTAL_PAIR_MOMENTS : TOTAL_FLOAT_MOMENTS, final};
	switch (final) {
	case F_NUMERIC_VAR_SAMP:
	case F_NUMERIC_POLY_VAR_SAMP:
		return (PlannedTotal){TOTAL_VARIANCE, .of_sample = true};
	case F_NUMERIC_VAR_POP:
	case F_NUMERIC_POLY_VAR_POP:
		return (PlannedTotal){TOTAL_VARIANCE};
	case F_NUMERIC_STDDEV_SAMP:
	case F_NUMERIC_POLY_STDDEV_SAMP:
		return (PlannedTotal){TOTAL_DEVIATION, .of_sample = true};
	case F_NUMERIC_STDDEV_POP:
	case F_NUMERIC_POLY_STDDEV_POP:
		return (PlannedTotal){TOTAL_DEVIATION};
	default:
		return (PlannedTotal){aggregate == F_REGR_COUNT ? TOTAL_PAIR_COUNT : TOTAL_NONE};
	}
}

void begin_total(Lowering *lowering, Total *total, StepId is_reached)
{
	StepBuilder *steps = lowering->steps;
	Lowered *arguments = total->arguments;

	total->type = arguments->type;
	for (int a = 0; total->planned.kind >= TOTAL_PAIR_MOMENTS && a < 2; a++)
		is_reached = step_choose(steps, step_has_status(steps, arguments[a].step, STATUS_VALUE), is_reached,
		                         step_constant(steps, false));
	for (int a = 0; a < 2; a++) {
		arguments[a].step = step_only_if(steps, is_reached, arguments[a].step);
		if (arguments[a].form == FORM_FLOAT)
			arguments[a] = (Lowered){FORM_FLOAT, FLOAT8OID, as_float8(steps, arguments[a])};
	}
	total->presence = arguments->step;
	initStringInfo(&total->aggregates);
}

static int add_aggregate(Total *total, AggregateKind kind, StepId argument)
{
	append_item(&total->aggregates, ((StepAggregate){kind, argument}));
	return item_count(&total->aggregates, StepAggregate) - 1;
}

static List *add_summand(Total *total, List *sum, StepId argument, Datum weight)
{
	Summand *summand = palloc(sizeof(Summand));

	*summand = (Summand){add_aggregate(total, AGGREGATE_SUM_HIGH, argument), weight};
	add_aggregate(total, AGGREGATE_SUM_LOW, argument);
	return lappend(sum, summand);
}

static List *add_digit(List *digits, StepId step, Datum weight)
{
	Digit *digit = palloc(sizeof(Digit));

	*digit = (Digit){step, weight};
	return lappend(digits, digit);
}

/* Exactly, as numeric_power() would not give it. */
static Datum power_of(int64 coefficient, int scale, int exponent)
{
	Datum base = numeric_of_decimal(coefficient, scale, scale);
	Datum power = numeric_of(1);

	for (; exponent > 0; exponent /= 2, base = exponent > 0 ? numeric_times(base, base) : base)
		power = exponent % 2 ? numeric_times(power, base) : power;
	return power;
}

static void note_finiteness(Total *total, Moments *moments, StepId finiteness, ValueRange range)
{
	if (range.min < FINITE || range.max > FINITE) {
		moments->finiteness_column = add_aggregate(total, AGGREGATE_MIN, finiteness);
		add_aggregate(total, AGGREGATE_MAX, finiteness);
	}
}

static void note_shown_scale(const StepBuilder *steps, Total *total, Moments *moments, StepId shown_scale)
{
	ValueRange range = range_of(steps, shown_scale);

	moments->shown_scale = (int)Max(range.max, 0);
	if (range.min < range.max)
		moments->shown_scale_column = add_aggregate(total, AGGREGATE_MAX, shown_scale);
}

static List *float_digits(StepBuilder *steps, Total *total, Moments *moments, StepId code, ValueRange places,
                          int bits)
{
	static const int64 finiteness_starts[] = {~FLOAT8_INFINITY + 1, FLOAT8_INFINITY, FLOAT8_INFINITY + 1};
	StepId finiteness =
	    step_by(steps, STEP_SUBTRACT,
	            step_read(steps, STEP_SEARCH, steps_add_table(steps, finiteness_starts, sizeof(int64), 3, true),
	                      code, 0, STATUS_NULL),
	            1);
	List *digits = NIL;

	note_finiteness(total, moments, finiteness, range_of(steps, finiteness));
	if (total->planned.kind == TOTAL_SUM && range_of(steps, code).min < 0)
		moments->greatest_column = add_aggregate(total, AGGREGATE_MAX, code);
	moments->least_exponent = (int)places.min + LEAST_FLOAT_EXPONENT;
	for (int64 place = places.min; place <= places.max; place += bits) {
		int exponent = (int)place + LEAST_FLOAT_EXPONENT;

		digits = add_digit(digits,
		                   step_ternary(steps, STEP_FLOAT_DIGIT, code, step_constant(steps, place),
		                                step_constant(steps, Min(bits, places.max - place + 1))),
		                   exponent < 0 ? power_of(5, 1, -exponent) : power_of(2, 0, exponent));
	}
	return digits;
}

static List *integer_digits(StepBuilder *steps, StepId number, Datum weight, int bits)
{
	int64 base = INT64CONST(1) << bits;
	List *digits = NIL;

	while (bits == NARROW_DIGIT_BITS &&
	       (range_of(steps, number).min < -base || range_of(steps, number).max > base)) {
		digits = add_digit(digits, step_by(steps, STEP_REMAINDER, number, base), weight);
		number = step_by(steps, STEP_DIVIDE, number, base);
		weight = numeric_times(weight, numeric_of(base));
	}
	return add_digit(digits, number, weight);
}

static StepId read_by_id(StepBuilder *steps, Lowered value, const int64 *entries)
{
	return step_read(steps, STEP_ENTRY, steps_add_table(steps, entries, sizeof(int64), value.ids->count, false),
	                 value.step, 0, STATUS_NULL);
}

/* For a dictionary with a numeric that is too long for one integer, or is not finite. */
static List *long_numeric_digits(Lowering *lowering, Total *total, Moments *moments, Lowered value)
{
	StepBuilder *steps = lowering->steps;
	uint32 count = value.ids->count;
	Datum *rests = palloc_extended(count * sizeof(Datum), MCXT_ALLOC_HUGE);
	int64 *entries = palloc_extended(count * sizeof(int64), MCXT_ALLOC_HUGE);
	Datum base = numeric_of(NUMERIC_DIGIT_BASE);
	List *digits = NIL;
	Datum weight;
	Datum shift;
	StepId step;
	int longest = 0;
	int scale = 0;

	for (uint32 id = 0; id < count; id++) {
		Decimal decimal = read_decimal(coded_bytes(value.ids, id));

		entries[id] = decimal.scale;
		scale = Max(scale, decimal.scale);
		longest = Max(longest, decimal.whole_digits);
	}
	if (scale > MOST_SUMMANDS || longest > MOST_SUMMANDS) {
		lowering->gave_up = too_many_digits;
		return NIL;
	}
	note_shown_scale(steps, total, moments, read_by_id(steps, value, entries));
	shift = power_of(10, 0, scale);
	for (uint32 id = 0; id < count && take_memory(lowering, NUMERIC_BYTES); id++) {
		entries[id] = read_decimal(coded_bytes(value.ids, id)).finiteness;
		rests[id] = entries[id] == FINITE ? numeric_times(coded_value(value.ids, id), shift) : numeric_of(0);
	}
	step = read_by_id(steps, value, entries);
	note_finiteness(total, moments, step, range_of(steps, step));
	weight = power_of(1, 1, scale);
	for (bool has_more = true; has_more && take_memory(lowering, (int64)count * NUMERIC_BYTES);
	     weight = numeric_times(weight, base)) {
		has_more = false;
		for (uint32 id = 0; id < count; id++) {
			CHECK_FOR_INTERRUPTS();
			entries[id] =
			    DatumGetInt64(DirectFunctionCall1(numeric_int8, DirectFunctionCall2(numeric_mod, rests[id], base)));
			rests[id] = DirectFunctionCall2(numeric_div_trunc, rests[id], base);
			has_more |= DatumGetBool(DirectFunctionCall2(numeric_ne, rests[id], numeric_of(0)));
		}
		digits = add_digit(digits, read_by_id(steps, value, entries), weight);
	}
	return digits;
}

/* Months, days and microseconds. An infinite interval is one that no count of microseconds can hold. */
static List *interval_digits(Lowering *lowering, Lowered value)
{
	StepBuilder *steps = lowering->steps;
	List *digits = NIL;
	int64 *entries;

	if (value.form == FORM_DURATION)
		return add_digit(add_digit(add_digit(NIL, step_by(steps, STEP_MULTIPLY, value.step, 0), 0),
		                           step_by(steps, STEP_DIVIDE, value.step, USECS_PER_DAY), 0),
		                 step_by(steps, STEP_REMAINDER, value.step, USECS_PER_DAY), 0);
	if (!all_convert(lowering, value.ids, FORM_DURATION))
		lowering->gave_up = "a column has an infinite interval, or one of more than 290,000 years";
	entries = palloc_extended(value.ids->count * sizeof(int64), MCXT_ALLOC_HUGE);
	for (int field = 0; field < 3 && !lowering->gave_up; field++) {
		for (uint32 id = 0; id < value.ids->count; id++) {
			Interval interval;

			memcpy(&interval, coded_bytes(value.ids, id).data, sizeof(interval));
			entries[id] = field == 0 ? interval.month : field == 1 ? interval.day : interval.time;
		}
		digits = add_digit(digits, read_by_id(steps, value, entries), 0);
	}
	return digits;
}

static List *digits_of(Lowering *lowering, Total *total, int argument, ValueRange places)
{
	StepBuilder *steps = lowering->steps;
	int bits = total->planned.kind <= TOTAL_AVERAGE ? WIDE_DIGIT_BITS : NARROW_DIGIT_BITS;
	Moments *moments = &total->moments[argument];
	Lowered value = total->arguments[argument];

	*moments = (Moments){.shown_scale_column = NO_COLUMN, NO_COLUMN, NO_COLUMN};
	if (value.form == FORM_FLOAT)
		return float_digits(steps, total, moments, value.step, places, bits);
	if (value.type == INTERVALOID)
		return interval_digits(lowering, value);
	if (value.form == FORM_ID && !all_convert(lowering, value.ids, FORM_DECIMAL))
		return long_numeric_digits(lowering, total, moments, value);
	value = convert_ids(lowering, value, FORM_DECIMAL);
	if (value.form == FORM_DECIMAL) {
		ValueRange shown = range_of(steps, value.shown_scale);

		note_shown_scale(
		    steps, total, moments,
		    shown.min < shown.max
		        ? step_only_if(steps, step_has_status(steps, value.step, STATUS_VALUE), value.shown_scale)
		        : value.shown_scale);
	}
	return integer_digits(steps, value.step, power_of(1, 1, value.scale), bits);
}

/* A square needs each pair of different digits only once. */
static List *sum_products(StepBuilder *steps, Total *total, List *first, List *second)
{
	List *sum = NIL;

	for (int i = 0; i < list_length(first); i++)
		for (int j = first == second ? i : 0; j < list_length(second) && list_length(sum) <= MOST_SUMMANDS; j++) {
			const Digit *a = list_nth(first, i);
			const Digit *b = list_nth(second, j);

			sum = add_summand(
			    total, sum, step_binary(steps, STEP_MULTIPLY, a->step, b->step),
			    numeric_times(numeric_times(a->weight, b->weight), numeric_of(first == second && i != j ? 2 : 1)));
		}
	return sum;
}

void lower_total(Lowering *lowering, Total *total, const ValueRange places[2])
{
	TotalKind kind = total->planned.kind;
	List *digits[2] = {NIL, NIL};
	ListCell *cell;

	for (int a = 0; kind != TOTAL_PAIR_COUNT && a <= (kind == TOTAL_PAIR_MOMENTS); a++) {
		Moments *moments = &total->moments[a];

		digits[a] = digits_of(lowering, total, a, places[a]);
		foreach (cell, digits[a])
			moments->sum =
			    add_summand(total, moments->sum, ((Digit *)lfirst(cell))->step, ((Digit *)lfirst(cell))->weight);
		if (kind > TOTAL_AVERAGE)
			moments->squares = sum_products(lowering->steps, total, digits[a], digits[a]);
	}
	total->products = sum_products(lowering->steps, total, digits[0], digits[1]);
	if (item_count(&total->aggregates, StepAggregate) > 2 * MOST_SUMMANDS)
		lowering->gave_up = too_many_digits;
}

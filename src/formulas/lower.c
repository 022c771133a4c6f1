/* Columns, constants, conditions and choices. arithmetic.c and look_up.c have the other terms. */
#include "postgres.h"

#include "common/int.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/date.h"
#include "utils/timestamp.h"

#include "formulas/look_up.h"
#include "types/decimals.h"

#define SHOWN_SCALE_BITS 6

bool take_memory(Lowering *lowering, int64 bytes)
{
	lowering->memory_left -= bytes;
	if (lowering->memory_left < 0)
		lowering->gave_up = "an expression has more distinct values than fit in work_mem; raise it";
	return lowering->memory_left >= 0;
}

/* What a value is in another form than an id. As a duration, an interval is good for comparing only. */
static bool convert_bytes(Bytes bytes, StoredType stored, Form form, int scale, int64 *number)
{
	Interval interval;

	if (form == FORM_DECIMAL)
		return rescale_decimal(read_decimal(bytes), scale, number);
	if (form != FORM_DURATION) {
		Datum value = datum_of_bytes(bytes, stored);

		*number = form == FORM_FLOAT ? encode_float(value, stored.length) : datum_to_integer(value, stored.length);
		return true;
	}
	memcpy(&interval, bytes.data, sizeof(interval));
	return !pg_mul_s64_overflow((int64)interval.month * DAYS_PER_MONTH + interval.day, USECS_PER_DAY, number) &&
	       !pg_add_s64_overflow(*number, interval.time, number);
}

/* A dictionary's values in another form. Reading them runs none of the query's functions, so all are read. */
typedef struct Conversion {
	const Coding *ids;
	Form form;
	int scale;
	bool is_whole; /* every value fits */
	StepTable numbers;
	StepTable shown_scales; /* of a decimal, else 0; -2 for a value that does not fit, as STEP_LOOK_UP takes it */
} Conversion;

static const Conversion *conversion_of(Lowering *lowering, const Coding *ids, Form form)
{
	uint32 count = ids->count;
	bool is_whole = true;
	Conversion *conversion;
	int8 *shown_scales;
	int64 *numbers;
	ListCell *cell;

	foreach (cell, lowering->conversions)
		if ((conversion = lfirst(cell))->ids == ids && conversion->form == form &&
		    conversion->numbers.entries == count)
			return conversion;
	if (!take_memory(lowering, count * (int64)sizeof(int32)))
		count = 0;
	lowering->memory_left += ids->count * (int64)sizeof(int32);
	conversion = palloc0(sizeof(Conversion));
	numbers = palloc_extended((size_t)count * (sizeof(int64) + 1), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	shown_scales = (int8 *)(numbers + count);
	for (uint32 id = 0; form == FORM_DECIMAL && id < count; id++) {
		Decimal decimal = read_decimal(coded_bytes(ids, id));

		shown_scales[id] = (int8)(decimal.fits && decimal.scale <= MAX_DECIMAL_DIGITS ? decimal.scale : -2);
		conversion->scale = Max(conversion->scale, shown_scales[id]);
	}
	for (uint32 id = 0; id < count; id++) {
		CHECK_FOR_INTERRUPTS();
		if (shown_scales[id] < 0 ||
		    !convert_bytes(coded_bytes(ids, id), ids->stored, form, conversion->scale, &numbers[id])) {
			numbers[id] = 0;
			shown_scales[id] = -2;
			is_whole = false;
		}
	}
	*conversion = (Conversion){ids,
	                           form,
	                           conversion->scale,
	                           is_whole,
	                           steps_add_table(lowering->steps, numbers, sizeof(int64), count, false),
	                           steps_add_table(lowering->steps, shown_scales, 1, count, false)};
	lowering->conversions = lappend(lowering->conversions, conversion);
	pfree(numbers);
	return conversion;
}

bool all_convert(Lowering *lowering, const Coding *ids, Form form)
{
	return conversion_of(lowering, ids, form)->is_whole;
}

Lowered convert_ids(Lowering *lowering, Lowered value, Form form)
{
	StepBuilder *steps = lowering->steps;
	const Conversion *conversion;
	StepId shown_scale;
	StepId number;
	Outlook fit;

	if (value.form != FORM_ID || form == FORM_ID)
		return value;
	conversion = conversion_of(lowering, value.ids, form);
	shown_scale = step_read(steps, STEP_LOOK_UP, conversion->shown_scales, value.step, 0, STATUS_FAULT);
	number = step_read(steps, STEP_ENTRY, conversion->numbers, value.step, 0, STATUS_NULL);
	fit = outlook_of(steps, shown_scale);
	return (Lowered){form, value.type,
	                 fit.faults & MAY_FAIL
	                     ? step_only_if(steps, step_by(steps, STEP_LESS, shown_scale, PG_INT8_MAX), number)
	                     : number,
	                 conversion->scale,
	                 fit.range.min >= fit.range.max ? step_constant(steps, Max(fit.range.max, 0)) : shown_scale};
}

StepId encode_lowered(Lowering *lowering, Lowered value, Coding *coding)
{
	StepBuilder *steps = lowering->steps;
	ValueRange shown = value.form == FORM_DECIMAL ? range_of(steps, value.shown_scale) : empty_range();

	*coding = value.form == FORM_ID ? *value.ids : (Coding){.stored = stored_type(value.type)};
	if (value.form == FORM_DURATION)
		coding->stored.encoding = ENCODING_DURATION;
	if (value.form != FORM_DECIMAL)
		return value.step;
	coding->stored.encoding = ENCODING_DECIMAL;
	coding->scale = value.scale;
	coding->has_nan = value.has_nan;
	coding->has_ties = shown.min < shown.max;
	coding->scale_bits = coding->has_ties ? SHOWN_SCALE_BITS : 0;
	coding->shown_scale = shown.min == shown.max ? (int)shown.min : 0;
	if (!coding->has_ties)
		return value.step;
	/* Beside a NULL, it may be that of a branch which the row does not take. */
	if (outlook_of(steps, value.shown_scale).faults)
		value.shown_scale =
		    step_only_if(steps, step_has_status(steps, value.step, STATUS_VALUE), value.shown_scale);
	return step_binary(steps, STEP_ADD, step_by(steps, STEP_MULTIPLY, value.step, 1 << SHOWN_SCALE_BITS),
	                   value.shown_scale);
}

static Lowered lower_constant(Lowering *lowering, Term *term, Form form)
{
	StepBuilder *steps = lowering->steps;
	StoredType stored = stored_type(term->type);
	Lowered constant = {form, term->type, step_without_value(steps, STATUS_NULL), 0, step_constant(steps, 0)};
	bool is_null = IsA(term->expression, Const) && ((Const *)term->expression)->constisnull;
	Datum value = IsA(term->expression, Const)
	                  ? ((Const *)term->expression)->constvalue
	                  : ExecEvalExpr(ExecInitExpr(term->expression, NULL), lowering->context, &is_null);
	int64 number;
	Bytes bytes;

	if (form == FORM_ID)
		constant.ids = results_coding(lowering, term);
	if (is_null)
		return constant;
	if (form == FORM_ID) {
		constant.step = step_constant(steps, add_result(lowering, term->results, value));
		return constant;
	}
	bytes = bytes_of_datum(&value, stored);
	constant.scale = form == FORM_DECIMAL ? read_decimal(bytes).scale : 0;
	if (constant.scale > MAX_DECIMAL_DIGITS || !convert_bytes(bytes, stored, form, constant.scale, &number))
		return (Lowered){form, term->type, step_without_value(steps, STATUS_FAULT), 0, constant.shown_scale};
	return (Lowered){form, term->type, step_constant(steps, number), constant.scale,
	                 step_constant(steps, constant.scale)};
}

static Lowered lower_as(Lowering *lowering, Term *term, Form form)
{
	return term->operation == TERM_CONSTANT ? lower_constant(lowering, term, form)
	                                        : convert_ids(lowering, lower_term(lowering, term), form);
}

static Lowered lower_number(Lowering *lowering, Term *term)
{
	return lower_as(lowering, term,
	                term->form != FORM_ID      ? term->form
	                : term->type == NUMERICOID ? FORM_DECIMAL
	                                           : FORM_DURATION);
}

static Lowered choose(StepBuilder *steps, StepId condition, Lowered then, Lowered otherwise)
{
	Lowered result = at_scale(steps, then, Max(then.scale, otherwise.scale));
	ValueRange ranges[2] = {range_of(steps, then.step), range_of(steps, otherwise.step)};

	result.step = step_choose(steps, condition, result.step, at_scale(steps, otherwise, result.scale).step);
	/* A NULL shows no digits. */
	if (result.form == FORM_DECIMAL && ranges[1].min <= ranges[1].max)
		result.shown_scale = ranges[0].min > ranges[0].max
		                         ? otherwise.shown_scale
		                         : step_choose(steps, condition, then.shown_scale, otherwise.shown_scale);
	return result;
}

static Lowered lower_result(Lowering *lowering, const Term *choice, Term *result)
{
	if (choice->form == FORM_ID)
		result->results = choice->results;
	return lower_as(lowering, result, choice->form);
}

/* From argument `first` on. */
static Lowered lower_case(Lowering *lowering, const Term *term, int first)
{
	StepId condition;
	Lowered then;

	check_stack_depth();
	if (first == list_length(term->arguments) - 1)
		return lower_result(lowering, term, llast(term->arguments));
	condition = lower_term(lowering, list_nth(term->arguments, first)).step;
	then = lower_result(lowering, term, list_nth(term->arguments, first + 1));
	return choose(lowering->steps, condition, then, lower_case(lowering, term, first + 2));
}

/* Of equal values, LEAST and GREATEST keep the first. */
static Lowered lower_choice(Lowering *lowering, const Term *term)
{
	StepBuilder *steps = lowering->steps;
	Lowered best = lower_result(lowering, term, linitial(term->arguments));
	ListCell *cell;

	for_each_from(cell, term->arguments, 1)
	{
		Lowered next = lower_result(lowering, term, lfirst(cell));
		Lowered present = choose(steps, step_has_status(steps, best.step, STATUS_NULL), next, best);

		best =
		    term->operation == TERM_COALESCE
		        ? present
		        : choose(steps,
		                 term->operation == TERM_LEAST ? is_greater(steps, best, next) : is_less(steps, best, next),
		                 next, present);
	}
	return best;
}

static StepId negate_if(StepBuilder *steps, bool negates, StepId truth)
{
	return negates ? step_by(steps, STEP_EQUAL, truth, false) : truth;
}

static StepId lower_condition(Lowering *lowering, const Term *term)
{
	StepBuilder *steps = lowering->steps;
	bool negates = term->operation == TERM_OR;
	StepId all = lower_term(lowering, linitial(term->arguments)).step;
	ListCell *cell;

	if (term->operation == TERM_IS_NULL)
		return step_choose(steps, step_binary(steps, STEP_EQUAL, all, all), step_constant(steps, false),
		                   step_constant(steps, true));
	all = negate_if(steps, negates, all);
	for_each_from(cell, term->arguments, 1) all =
	    step_binary(steps, STEP_AND, all, negate_if(steps, negates, lower_term(lowering, lfirst(cell)).step));
	return negate_if(steps, term->operation != TERM_AND, all);
}

/* No time zone is as much as eight days from UTC. */
static StepId can_cast(StepBuilder *steps, Lowered time)
{
	bool is_date = time.type == DATEOID;
	int64 unit = is_date ? USECS_PER_DAY : 1;
	int64 least = (MIN_TIMESTAMP + 8 * USECS_PER_DAY) / unit;
	int64 end = (END_TIMESTAMP - 8 * USECS_PER_DAY) / unit;
	StepId passes = step_by(steps, STEP_LESS, step_within(steps, time.step, least, end - 1), end);

	passes = step_choose(steps, step_by(steps, STEP_EQUAL, time.step, is_date ? DATEVAL_NOBEGIN : DT_NOBEGIN),
	                     step_constant(steps, true), passes);
	return step_choose(steps, step_by(steps, STEP_EQUAL, time.step, is_date ? DATEVAL_NOEND : DT_NOEND),
	                   step_constant(steps, true), passes);
}

Lowered column_of(StepBuilder *steps, Oid type, StepId codes, const Coding *coding)
{
	if (coding->stored.encoding == ENCODING_DECIMAL)
		return (Lowered){FORM_DECIMAL,   type, codes, coding->scale, step_constant(steps, coding->scale),
		                 .has_nan = true};
	return (Lowered){form_of_type(type), type, codes, .ids = coding};
}

Lowered lower_source(Lowering *lowering, Term *term)
{
	StepBuilder *steps = lowering->steps;
	int column = term->operation == TERM_COLUMN ? ((Var *)term->expression)->varattno - 1 : -1;

	if (column < 0)
		return lower_term(lowering, term);
	return column >= steps->columns
	           ? lowering->joined[column - steps->columns]
	           : column_of(steps, term->type, step_load(steps, column), &lowering->inputs[column]);
}

Lowered lower_term(Lowering *lowering, Term *term)
{
	Lowered first;

	check_stack_depth();
	if (term->form == FORM_ID && (term->operation == TERM_CASE || term->operation == TERM_COALESCE))
		results_coding(lowering, term);
	switch (term->operation) {
	case TERM_COLUMN:
		first = lower_source(lowering, term);
		if (first.has_nan)
			first.step = step_within(lowering->steps, first.step, -DECIMAL_NAN, DECIMAL_NAN - 1);
		first.has_nan = false;
		return first;
	case TERM_CONSTANT:
		return lower_constant(lowering, term, term->form);
	case TERM_LOOK_UP:
		return convert_ids(lowering, lower_look_up(lowering, term), term->form);
	case TERM_SHIFTED_TIME:
		first = lower_term(lowering, linitial(term->arguments));
		first.step =
		    step_binary(lowering->steps, STEP_ADD, first.step, time_within_cell(linitial(term->arguments)));
		return first;
	case TERM_BUCKET:
		return lower_buckets(lowering, term, lower_number(lowering, linitial(term->arguments)));
	case TERM_CASE:
		return lower_case(lowering, term, 0);
	case TERM_COALESCE:
	case TERM_LEAST:
	case TERM_GREATEST:
		return lower_choice(lowering, term);
	case TERM_AND:
	case TERM_OR:
	case TERM_NOT:
	case TERM_IS_NULL:
		return (Lowered){FORM_INTEGER, BOOLOID, lower_condition(lowering, term)};
	case TERM_CAN_CAST:
		return (Lowered){FORM_INTEGER, BOOLOID,
		                 can_cast(lowering->steps, lower_term(lowering, linitial(term->arguments)))};
	default:
		first = lower_number(lowering, linitial(term->arguments));
		return lower_arithmetic(lowering->steps, term, first,
		                        list_length(term->arguments) > 1 ? lower_number(lowering, lsecond(term->arguments))
		                                                         : first);
	}
}

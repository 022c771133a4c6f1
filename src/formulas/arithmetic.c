/* SQL's operations on numbers and times, as steps that fault wherever PostgreSQL fails or needs more digits. */
#include "postgres.h"

#include "datatype/timestamp.h"

#include "formulas/lower.h"
#include "formulas/time_grain.h"
#include "types/decimals.h"
#include "types/time_zone.h"

#define MOST_SCALE 63
#define UNIX_EPOCH ((int64)(UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY)
#define MICROSECOND_DIGITS 6
/* A quotient keeps 16 digits, so with a smaller dividend its own rounding cannot reach an integer or a half. */
#define MOST_EXACT_DIVIDEND INT64CONST(9999999999999999)
#define MOST_EXACT_IN_FLOAT (INT64CONST(1) << 53)

static StepId times_ten_to(StepBuilder *steps, StepId number, int exponent)
{
	return exponent <= MAX_DECIMAL_DIGITS ? step_by(steps, STEP_MULTIPLY, number, power_of_ten(exponent))
	                                      : step_within(steps, number, 0, 0);
}

Lowered at_scale(StepBuilder *steps, Lowered value, int scale)
{
	if (value.form == FORM_DECIMAL) {
		value.step = times_ten_to(steps, value.step, scale - value.scale);
		value.scale = scale;
	}
	return value;
}

StepId as_float8(StepBuilder *steps, Lowered value)
{
	if (value.form == FORM_FLOAT)
		return value.type == FLOAT4OID ? step_unary(steps, STEP_WIDEN, value.step, 0) : value.step;
	if (value.form != FORM_DECIMAL || value.scale == 0)
		return step_unary(steps, STEP_TO_FLOAT, value.step, 0);
	/* Both are exact, so the quotient is the nearest float. */
	value.step = step_within(steps, value.step, -MOST_EXACT_IN_FLOAT,
	                         value.scale <= MAX_DECIMAL_DIGITS ? MOST_EXACT_IN_FLOAT : PG_INT64_MIN);
	return step_by(steps, STEP_FLOAT_DIVIDE, step_unary(steps, STEP_TO_FLOAT, value.step, 0),
	               code_of_float((double)power_of_ten(Min(value.scale, MAX_DECIMAL_DIGITS))));
}

/* As an integer that is equal for equal values. */
static StepId comparable(StepBuilder *steps, Lowered value, Lowered other)
{
	StepId code;

	if (value.form != FORM_FLOAT)
		return at_scale(steps, value, Max(value.scale, other.scale)).step;
	code = as_float8(steps, value);
	return step_choose(steps, step_by(steps, STEP_EQUAL, code, code_of_float(-0.0)), step_constant(steps, 0), code);
}

StepId is_less(StepBuilder *steps, Lowered a, Lowered b)
{
	return step_binary(steps, STEP_LESS, comparable(steps, a, b), comparable(steps, b, a));
}

/* Of two faults, a step gives its first operand's, as SQL does. So those keep their places, and -1 - x turns the
 * order. */
StepId is_greater(StepBuilder *steps, Lowered a, Lowered b)
{
	StepId left = comparable(steps, a, b);
	StepId right = comparable(steps, b, a);

	if (!outlook_of(steps, left).faults || !outlook_of(steps, right).faults)
		return step_binary(steps, STEP_LESS, right, left);
	return step_binary(steps, STEP_LESS, step_binary(steps, STEP_SUBTRACT, step_constant(steps, -1), left),
	                   step_binary(steps, STEP_SUBTRACT, step_constant(steps, -1), right));
}

static StepId greater_of(StepBuilder *steps, StepId a, StepId b)
{
	return step_choose(steps, step_binary(steps, STEP_LESS, a, b), b, a);
}

static StepId negated(StepBuilder *steps, StepId number)
{
	return step_by(steps, STEP_MULTIPLY, number, -1);
}

static StepId within_type(StepBuilder *steps, StepId number, Oid type)
{
	return step_within(steps, number, finite_range(type).min, finite_range(type).max);
}

static StepId float_result(StepBuilder *steps, const Term *term, Lowered a, Lowered b)
{
	static const Rounding roundings[] = {[TERM_FLOOR] = ROUND_DOWN,
	                                     [TERM_CEILING] = ROUND_UP,
	                                     [TERM_ROUND] = ROUND_TO_EVEN,
	                                     [TERM_TRUNCATE] = ROUND_TO_ZERO};
	StepId x = as_float8(steps, a);
	StepId minus_x = step_by(steps, STEP_FLOAT_MULTIPLY, x, code_of_float(-1));

	switch (term->operation) {
	case TERM_NEGATE:
		return minus_x;
	case TERM_ABSOLUTE:
		return greater_of(steps, x, minus_x);
	case TERM_SQUARE_ROOT:
		return step_unary(steps, STEP_SQUARE_ROOT, x, 0);
	case TERM_CAST:
		return x;
	default:
		return term->operation > TERM_CAST
		           ? step_unary(steps, STEP_ROUND, x, roundings[term->operation])
		           : step_binary(steps, STEP_FLOAT_ADD + term->operation - TERM_ADD, x, as_float8(steps, b));
	}
}

/* Of a / b to an integer. Halves go away from zero. */
static StepId rounded_quotient(StepBuilder *steps, Operation rounding, StepId a, StepId b)
{
	StepId truncated;

	if (rounding == TERM_FLOOR)
		return step_binary(steps, STEP_FLOOR_DIVIDE, a, b);
	if (rounding == TERM_CEILING)
		return negated(steps, step_binary(steps, STEP_FLOOR_DIVIDE, negated(steps, a), b));
	truncated = step_binary(steps, STEP_DIVIDE, a, b);
	return rounding == TERM_TRUNCATE
	           ? truncated
	           : step_binary(steps, STEP_ADD, truncated,
	                         step_binary(steps, STEP_DIVIDE,
	                                     step_by(steps, STEP_MULTIPLY, step_binary(steps, STEP_REMAINDER, a, b), 2),
	                                     b));
}

/* Of a, or of a / b if the term has both, to that many digits after the point. */
static Lowered round_decimal(StepBuilder *steps, const Term *term, Lowered a, Lowered b, int digits)
{
	bool divides = list_length(term->arguments) == 2;
	int shift = digits - a.scale + (divides ? b.scale : 0);
	StepId dividend = times_ten_to(steps, a.step, Max(shift, 0));
	StepId divisor = times_ten_to(steps, divides ? b.step : step_constant(steps, 1), Max(-shift, 0));
	StepId rounded = rounded_quotient(
	    steps, term->operation,
	    divides ? step_within(steps, dividend, -MOST_EXACT_DIVIDEND, MOST_EXACT_DIVIDEND) : dividend, divisor);

	return (Lowered){FORM_DECIMAL, NUMERICOID, times_ten_to(steps, rounded, Max(-digits, 0)), Max(digits, 0),
	                 step_constant(steps, Max(digits, 0))};
}

/* To numeric(precision, scale). */
static Lowered cast_decimal(StepBuilder *steps, const Term *term, Lowered a, Lowered b)
{
	int modifier = term->detail - VARHDRSZ;
	int scale = ((modifier & 0x7FF) ^ 1024) - 1024;
	int digits = (modifier >> 16) + Max(-scale, 0);
	Lowered result = round_decimal(steps, term, a, b, scale);

	if (digits <= MAX_DECIMAL_DIGITS)
		result.step = step_within(steps, result.step, 1 - power_of_ten(digits), power_of_ten(digits) - 1);
	return result;
}

static Lowered decimal_result(StepBuilder *steps, const Term *term, Lowered a, Lowered b)
{
	Lowered result = {FORM_DECIMAL, NUMERICOID, a.step, Max(a.scale, b.scale), a.shown_scale};

	if (a.form != FORM_DECIMAL)
		result.shown_scale = step_constant(steps, 0);
	else if (term->operation == TERM_CAST)
		return cast_decimal(steps, term, a, b);
	else if (term->operation > TERM_CAST)
		return round_decimal(steps, term, a, b, term->detail);
	else if (term->operation == TERM_NEGATE || term->operation == TERM_ABSOLUTE)
		result.step = term->operation == TERM_NEGATE ? negated(steps, a.step)
		                                             : greater_of(steps, a.step, negated(steps, a.step));
	else if (term->operation == TERM_MULTIPLY)
		return (Lowered){FORM_DECIMAL, NUMERICOID, step_binary(steps, STEP_MULTIPLY, a.step, b.step),
		                 a.scale + b.scale, step_binary(steps, STEP_ADD, a.shown_scale, b.shown_scale)};
	else {
		result.step = step_binary(steps, STEP_ADD + term->operation - TERM_ADD, comparable(steps, a, b),
		                          comparable(steps, b, a));
		result.shown_scale = greater_of(steps, a.shown_scale, b.shown_scale);
	}
	return result;
}

/* An infinite date or time is a fault. */
static StepId finite_part(StepBuilder *steps, Lowered value)
{
	return value.type == DATEOID || is_timestamp(value.type) ? within_type(steps, value.step, value.type)
	                                                         : value.step;
}

static StepId integer_result(StepBuilder *steps, const Term *term, Lowered a, Lowered b)
{
	if (term->operation == TERM_CAST)
		return a.form == FORM_FLOAT     ? step_unary(steps, STEP_TO_INTEGER, as_float8(steps, a), 0)
		       : a.form == FORM_DECIMAL ? round_decimal(steps, term, a, b, 0).step
		                                : a.step;
	if (term->operation == TERM_NEGATE || term->operation == TERM_ABSOLUTE)
		return term->operation == TERM_NEGATE ? negated(steps, a.step)
		                                      : greater_of(steps, a.step, negated(steps, a.step));
	return step_binary(steps, STEP_ADD + term->operation - TERM_ADD, finite_part(steps, a), finite_part(steps, b));
}

/* date_part() adds an interval's days as a float, after it has divided the rest. */
static Lowered epoch_of(StepBuilder *steps, const Term *term, Lowered time)
{
	StepId microseconds =
	    step_by(steps, STEP_SUBTRACT, finite_part(steps, time), time.form == FORM_DURATION ? 0 : UNIX_EPOCH);
	StepId days = step_constant(steps, 0);
	StepId seconds;

	if (term->form == FORM_DECIMAL)
		return (Lowered){FORM_DECIMAL, NUMERICOID, microseconds, MICROSECOND_DIGITS,
		                 step_constant(steps, MICROSECOND_DIGITS)};
	if (time.form == FORM_DURATION) {
		days =
		    step_by(steps, STEP_MULTIPLY, step_by(steps, STEP_DIVIDE, microseconds, USECS_PER_DAY), SECS_PER_DAY);
		microseconds = step_by(steps, STEP_REMAINDER, microseconds, USECS_PER_DAY);
	}
	seconds = step_by(steps, STEP_FLOAT_DIVIDE, step_unary(steps, STEP_TO_FLOAT, microseconds, 0),
	                  code_of_float(USECS_PER_SEC));
	return (Lowered){FORM_FLOAT, FLOAT8OID,
	                 step_binary(steps, STEP_FLOAT_ADD, seconds, step_unary(steps, STEP_TO_FLOAT, days, 0))};
}

Lowered lower_arithmetic(StepBuilder *steps, const Term *term, Lowered a, Lowered b)
{
	Lowered result = {term->form, term->type};

	if (term->operation == TERM_EQUAL)
		result.step = step_binary(steps, STEP_EQUAL, comparable(steps, a, b), comparable(steps, b, a));
	else if (term->operation == TERM_LESS || term->operation == TERM_GREATER)
		result.step = term->operation == TERM_LESS ? is_less(steps, a, b) : is_greater(steps, a, b);
	else if (term->operation == TERM_EPOCH)
		return epoch_of(steps, term, a);
	else if (term->form == FORM_DECIMAL) {
		result = decimal_result(steps, term, a, b);
		if (result.scale > MOST_SCALE)
			return (Lowered){FORM_DECIMAL, NUMERICOID, step_within(steps, result.step, 1, 0), 0,
			                 step_constant(steps, 0)};
	} else if (term->form == FORM_FLOAT) {
		result.step = float_result(steps, term, a, b);
		/* A float4 operation has the same result when it is rounded from a float8. */
		if (term->type == FLOAT4OID)
			result.step = step_unary(steps, STEP_NARROW, result.step, 0);
	} else {
		result.step = integer_result(steps, term, a, b);
		if (term->form == FORM_INTEGER)
			result.step = within_type(steps, result.step, term->type);
	}
	return result;
}

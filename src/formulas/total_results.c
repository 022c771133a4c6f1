/* From a total's exact sums to what stock's aggregate returns. */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"

#include "formulas/totals.h"
#include "types/decimals.h"
#include "types/wide_numbers.h"

/* More than a float8 has. */
#define GUARD_DIGITS 24

static Datum with_scale(Datum number, int scale)
{
	return DirectFunctionCall2(numeric_round, number, Int32GetDatum(scale));
}

static int scale_of(Datum number)
{
	return DatumGetInt32(DirectFunctionCall1(numeric_scale, number));
}

static Datum exact_sum(List *summands, const int64 *cells)
{
	Datum sum = numeric_of(0);
	ListCell *cell;

	foreach (cell, summands) {
		const Summand *summand = lfirst(cell);
		Datum part = numeric_times(wide_number(cells + summand->column, SUM_WORDS), summand->weight);

		sum = foreach_current_index(cell) == 0 ? part : DirectFunctionCall2(numeric_add, sum, part);
	}
	return sum;
}

/* 0 if all values are finite, else what they add up to. */
static double infinite_sum(const Moments *moments, const int64 *cells)
{
	const int64 *ends =
	    moments->finiteness_column == NO_COLUMN ? (int64[]){FINITE, FINITE} : cells + moments->finiteness_column;

	return (ends[0] == MINUS_INFINITY ? -INFINITY : 0) + (ends[1] == NOT_A_NUMBER    ? NAN
	                                                      : ends[1] == PLUS_INFINITY ? INFINITY
	                                                                                 : 0);
}

/* count * sum(a * b) - sum(a) * sum(b) */
static Datum spread(int64 count, Datum products, Datum a, Datum b)
{
	return DirectFunctionCall2(numeric_sub, numeric_times(numeric_of(count), products), numeric_times(a, b));
}

/* The nearest. Unlike a cast, it takes a number that is too small for the type as 0. */
static double nearest_float(Datum number, Oid type)
{
	const char *digits = DatumGetCString(DirectFunctionCall1(numeric_out, number));
	double nearest = type == FLOAT4OID ? strtof(digits, NULL) : strtod(digits, NULL);

	if (isinf(nearest))
		float_overflow_error();
	return nearest;
}

static double float_quotient(Datum number, int64 count)
{
	return nearest_float(DirectFunctionCall2(numeric_div, with_scale(number, scale_of(number) + 2 * GUARD_DIGITS),
	                                         numeric_of(count)),
	                     FLOAT8OID);
}

static __int128 sum_of_digit(List *summands, int digit, const int64 *cells)
{
	const int64 *words = cells + ((Summand *)list_nth(summands, digit))->column;

	return words[0] * ((__int128)1 << 63) + words[1];
}

/* Most sums fit 128 bits, which convert far quicker than a numeric. Scaling is exact unless it leaves the normal
 * floats. */
static double nearest_sum(const Moments *moments, const int64 *cells, Oid type)
{
	__int128 sum = 0;
	bool fits = true;
	double nearest;

	for (int digit = list_length(moments->sum) - 1; fits && digit >= 0; digit--) {
		__int128 most = (__int128)1 << (126 - WIDE_DIGIT_BITS);

		fits = sum < most && sum > -most &&
		       !__builtin_add_overflow(sum * ((__int128)1 << WIDE_DIGIT_BITS),
		                               sum_of_digit(moments->sum, digit, cells), &sum);
	}
	nearest = type == FLOAT4OID ? ldexpf((float)sum, moments->least_exponent)
	                            : ldexp((double)sum, moments->least_exponent);
	if (fits && (sum == 0 || (isfinite(nearest) && fabs(nearest) > (type == FLOAT4OID ? FLT_MIN : DBL_MIN))))
		return nearest;
	return nearest_float(exact_sum(moments->sum, cells), type);
}

static Datum float_sum(const Total *total, const int64 *cells, int64 count)
{
	const Moments *moments = total->moments;
	double sum = infinite_sum(moments, cells);
	bool is_sum = total->planned.kind == TOTAL_SUM;

	if (sum == 0)
		sum = is_sum ? nearest_sum(moments, cells, total->type)
		             : nearest_sum(moments, cells, FLOAT8OID) / (double)count;
	if (sum == 0 && moments->greatest_column != NO_COLUMN && cells[moments->greatest_column] < 0)
		sum = -0.0;
	return is_sum && total->type == FLOAT4OID ? Float4GetDatum((float4)sum) : Float8GetDatum(sum);
}

/* The state is N, Sx and Sxx, and for a pair Sy, Syy and Sxy; X is the second argument. */
static NullableDatum float_statistic(const Total *total, const int64 *cells, int64 count)
{
	int arguments = total->planned.kind == TOTAL_PAIR_MOMENTS ? 2 : 1;
	Datum state[6] = {Float8GetDatum((double)count)};
	LOCAL_FCINFO(call, 1);
	bool all_finite = true;
	FmgrInfo final;
	Datum sums[2];
	Datum result;

	for (int a = 0; a < arguments; a++) {
		const Moments *moments = &total->moments[a];
		Datum *pair = &state[2 * (arguments - a) - 1];
		double infinite = infinite_sum(moments, cells);

		sums[a] = exact_sum(moments->sum, cells);
		pair[0] = Float8GetDatum(infinite == 0 ? nearest_float(sums[a], FLOAT8OID) : infinite);
		pair[1] = Float8GetDatum(
		    infinite == 0
		        ? float_quotient(spread(count, exact_sum(moments->squares, cells), sums[a], sums[a]), count)
		        : NAN);
		all_finite &= infinite == 0;
	}
	if (arguments == 2)
		state[5] = Float8GetDatum(
		    all_finite ? float_quotient(spread(count, exact_sum(total->products, cells), sums[0], sums[1]), count)
		               : NAN);
	fmgr_info(total->planned.final_function, &final);
	InitFunctionCallInfoData(*call, &final, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){
	    PointerGetDatum(construct_array(state, 3 * arguments, FLOAT8OID, sizeof(float8), true, TYPALIGN_DOUBLE)),
	    false};
	result = FunctionCallInvoke(call);
	return (NullableDatum){result, call->isnull};
}

/* Stock takes the root at the variance's own scale. With this many more digits, rounding twice gives the same. */
static Datum deviation_of(Datum variance)
{
	int digits = (int)strlen(DatumGetCString(DirectFunctionCall1(numeric_out, variance)));

	return with_scale(
	    DirectFunctionCall1(numeric_sqrt, with_scale(variance, scale_of(variance) + digits + GUARD_DIGITS)),
	    scale_of(variance));
}

/* Most sums of money fit one integer, which is far quicker to convert. */
static Datum decimal_sum(const Total *total, const int64 *cells, int shown_scale)
{
	const int64 *words = cells + ((Summand *)linitial(total->moments->sum))->column;

	if (total->arguments->form == FORM_DECIMAL && is_one_sum(total) && (words[0] == 0 || words[0] == -1))
		return numeric_of_decimal(words[0] ? words[1] + PG_INT64_MIN : words[1], total->arguments->scale,
		                          shown_scale);
	return with_scale(exact_sum(total->moments->sum, cells), shown_scale);
}

static NullableDatum numeric_result(const Total *total, const int64 *cells, int64 count)
{
	const Moments *moments = total->moments;
	TotalKind kind = total->planned.kind;
	int scale =
	    moments->shown_scale_column == NO_COLUMN ? moments->shown_scale : (int)cells[moments->shown_scale_column];
	double infinite = infinite_sum(moments, cells);
	Datum result = decimal_sum(total, cells, scale);

	if (total->planned.of_sample && count == 1)
		return (NullableDatum){0, true};
	if (infinite != 0)
		return (NullableDatum){
		    DirectFunctionCall1(float8_numeric, Float8GetDatum(kind <= TOTAL_AVERAGE ? infinite : NAN)), false};
	if (kind <= TOTAL_AVERAGE)
		return (NullableDatum){kind == TOTAL_AVERAGE ? DirectFunctionCall2(numeric_div, result, numeric_of(count))
		                       : total->type == MONEYOID ? DirectFunctionCall1(numeric_int8, result)
		                                                 : result,
		                       false};
	result = spread(count, with_scale(exact_sum(moments->squares, cells), 2 * scale), result, result);
	if (DatumGetBool(DirectFunctionCall2(numeric_eq, result, numeric_of(0))))
		return (NullableDatum){numeric_of(0), false};
	result = DirectFunctionCall2(numeric_div, result,
	                             numeric_times(numeric_of(count), numeric_of(count - total->planned.of_sample)));
	return (NullableDatum){kind == TOTAL_DEVIATION ? deviation_of(result) : result, false};
}

static Datum interval_result(const Total *total, const int64 *cells, int64 count)
{
	Interval *sum = palloc(sizeof(Interval));
	__int128 fields[3];

	for (int field = 0; field < 3; field++)
		fields[field] = sum_of_digit(total->moments->sum, field, cells);
	*sum = (Interval){.month = (int32)fields[0], .day = (int32)fields[1], .time = (int64)fields[2]};
	if (sum->month != fields[0] || sum->day != fields[1] || sum->time != fields[2])
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("interval out of range"));
	return total->planned.kind == TOTAL_SUM
	           ? IntervalPGetDatum(sum)
	           : DirectFunctionCall2(interval_div, IntervalPGetDatum(sum), Float8GetDatum((double)count));
}

NullableDatum total_result(const Total *total, const int64 *row, int64 count)
{
	TotalKind kind = total->planned.kind;

	if (count == 0 || kind == TOTAL_PAIR_COUNT)
		return (NullableDatum){Int64GetDatum(count), kind != TOTAL_PAIR_COUNT};
	row += total->first_column;
	if (kind >= TOTAL_FLOAT_MOMENTS)
		return float_statistic(total, row, count);
	if (total->type == INTERVALOID)
		return (NullableDatum){interval_result(total, row, count), false};
	return total->arguments->form == FORM_FLOAT ? (NullableDatum){float_sum(total, row, count), false}
	                                            : numeric_result(total, row, count);
}

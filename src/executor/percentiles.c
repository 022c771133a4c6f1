/* The ranks, the interpolation and the order of the checks are those of PostgreSQL's own final functions. */
#include "postgres.h"

#include <math.h>

#include "executor/executor.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "executor/percentiles.h"
#include "types/integers.h"

struct PercentileReader {
	ResultReader ahead; /* counts a group's values, before the other picks some */
	ResultReader behind;
};

typedef struct Fractions {
	ArrayType *array; /* NULL for a single one */
	int count;
	Datum *values;
	bool *nulls;
} Fractions;

/* A value that is wanted, by its rank from 1 in the ascending list. */
typedef struct Pick {
	int64 rank;
	Datum *value;
} Pick;

static ExprState *fraction_state(const Binding *binding, const Output *output)
{
	return list_nth(binding->run_time, binding->plan->first_fraction + output->percentile.fraction);
}

/* False for a NULL in place of an array. */
static bool evaluate_fractions(const Binding *binding, const Output *output, Fractions *fractions)
{
	*fractions = (Fractions){NULL, 1, palloc(sizeof(Datum)), palloc(sizeof(bool))};
	*fractions->values =
	    ExecEvalExprSwitchContext(fraction_state(binding, output), binding->context, fractions->nulls);
	if (!output->percentile.has_array)
		return true;
	if (*fractions->nulls)
		return false;
	fractions->array = DatumGetArrayTypeP(*fractions->values);
	deconstruct_array(fractions->array, FLOAT8OID, sizeof(float8), true, TYPALIGN_DOUBLE, &fractions->values,
	                  &fractions->nulls, &fractions->count);
	return true;
}

static bool is_in_range(Datum fraction)
{
	return DatumGetFloat8(fraction) >= 0 && DatumGetFloat8(fraction) <= 1;
}

static bool cannot_fail(const Node *expression)
{
	ListCell *cell;

	if (!IsA(expression, ArrayExpr) || ((ArrayExpr *)expression)->multidims)
		return IsA(expression, Const) ||
		       (IsA(expression, Param) && ((Param *)expression)->paramkind == PARAM_EXTERN);
	foreach (cell, ((ArrayExpr *)expression)->elements)
		if (!cannot_fail(lfirst(cell)))
			return false;
	return true;
}

/* Of all percentiles that share a result; none if one is not known yet. */
static Integers fractions_of_result(const Binding *binding, int result)
{
	const CountPlan *plan = binding->plan;
	Integers wanted = {0};
	Fractions fractions;

	for (const Output *output = plan->outputs; output < plan->outputs + plan->output_count; output++) {
		if (output->kind != OUTPUT_PERCENTILE || output->result != result)
			continue;
		if (!cannot_fail((Node *)fraction_state(binding, output)->expr))
			return (Integers){0};
		if (!evaluate_fractions(binding, output, &fractions))
			continue;
		for (int f = 0; f < fractions.count; f++)
			if (!fractions.nulls[f] && is_in_range(fractions.values[f])) {
				int64 scaled = (int64)(DatumGetFloat8(fractions.values[f]) * (double)WHOLE_FRACTION);

				integers_append(&wanted, output->percentile.descending ? WHOLE_FRACTION - scaled : scaled);
			}
	}
	integers_sort_unique(&wanted);
	return wanted;
}

void bind_fractions(const Binding *binding)
{
	const CountPlan *plan = binding->plan;
	Grouping *groupings = (Grouping *)binding->builder->groupings.data;

	for (int result = 0; result < plan->results_per_set; result++) {
		Integers wanted = fractions_of_result(binding, result);
		Span span = {builder_add_constants(binding->builder, wanted.items, wanted.count), wanted.count};

		for (int set = 0; set < plan->set_count; set++)
			groupings[result_of_set(plan, set, result)].fractions = span;
	}
}

PercentileReader *begin_percentile(const CountPlan *plan)
{
	return palloc0(plan->set_count * sizeof(PercentileReader));
}

/* A rescan comes back to the first row. */
static void start_reading(ResultReader *reader, ResultStore *store)
{
	if (reader->store)
		result_reader_rewind(reader);
	else
		result_reader_begin(reader, store);
}

static void check_fractions(const Fractions *fractions)
{
	for (int f = 0; f < fractions->count; f++)
		if (!fractions->nulls[f] && !is_in_range(fractions->values[f]))
			ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			        errmsg("percentile value %g is not between 0 and 1", DatumGetFloat8(fractions->values[f])));
}

static int64 values_in_row(const Output *output, const ResultReader *reader)
{
	return result_is_null(reader, output->column) ? 0 : reader->row[output->column + 1];
}

static int compare_picks(const void *a, const void *b)
{
	return (((const Pick *)a)->rank > ((const Pick *)b)->rank) -
	       (((const Pick *)a)->rank < ((const Pick *)b)->rank);
}

static void pick_values(const Answer *answer, const Output *output, ResultReader *reader, Pick *picks, int count)
{
	Oid cast = output->percentile.cast;
	const Pick *pick = picks;

	qsort(picks, count, sizeof(Pick), compare_picks);
	for (int64 rank = 0; pick < picks + count; result_reader_advance(reader))
		for (rank += values_in_row(output, reader); pick < picks + count && pick->rank <= rank; pick++) {
			*pick->value = answer_decode(answer, output, reader->row);
			if (OidIsValid(cast))
				*pick->value = OidFunctionCall1(cast, *pick->value);
		}
}

static Datum interpolate(Oid type, Datum from, Datum to, double share)
{
	if (type == FLOAT8OID)
		return Float8GetDatum(DatumGetFloat8(from) + share * (DatumGetFloat8(to) - DatumGetFloat8(from)));
	return DirectFunctionCall2(
	    interval_pl,
	    DirectFunctionCall2(interval_mul, DirectFunctionCall2(interval_mi, to, from), Float8GetDatum(share)), from);
}

/* Where a fraction lies among the values, from 0 and in the call's own direction. */
static double place_of(const PlannedPercentile *planned, Datum fraction, int64 values)
{
	return planned->is_continuous ? DatumGetFloat8(fraction) * (double)(values - 1)
	                              : Max(ceil(DatumGetFloat8(fraction) * (double)values), 1) - 1;
}

static int64 rank_of(const PlannedPercentile *planned, double place, int64 values)
{
	return planned->descending ? values - (int64)place : (int64)place + 1;
}

/* A result for each fraction that is not NULL. */
static Datum *find_percentiles(const Answer *answer, const Output *output, ResultReader *reader,
                               const Fractions *fractions, int64 values)
{
	const PlannedPercentile *planned = &output->percentile;
	Datum *results = palloc_extended(2 * sizeof(Datum) * fractions->count, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	Datum *following = results + fractions->count;
	Pick *picks = palloc_extended(2 * sizeof(Pick) * fractions->count, MCXT_ALLOC_HUGE);
	int count = 0;

	for (int f = 0; f < fractions->count; f++)
		if (!fractions->nulls[f]) {
			double place = place_of(planned, fractions->values[f], values);

			picks[count++] = (Pick){rank_of(planned, floor(place), values), &results[f]};
			if (place > floor(place))
				picks[count++] = (Pick){rank_of(planned, ceil(place), values), &following[f]};
		}
	pick_values(answer, output, reader, picks, count);
	for (int f = 0; f < fractions->count; f++) {
		double place = fractions->nulls[f] ? 0 : place_of(planned, fractions->values[f], values);

		if (place > floor(place))
			results[f] = interpolate(output->value_type, results[f], following[f], place - floor(place));
	}
	return results;
}

/* It has the shape of the array of fractions. */
static Datum array_of(Oid type, Datum *results, const Fractions *fractions)
{
	ArrayType *shape = fractions->array;
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	return PointerGetDatum(construct_md_array(results, fractions->nulls, ARR_NDIM(shape), ARR_DIMS(shape),
	                                          ARR_LBOUND(shape), type, length, by_value, alignment));
}

NullableDatum read_percentile(const Answer *answer, const Output *output, PercentileReader *readers)
{
	PercentileReader *reader = &readers[answer->set];
	NullableDatum result = {0, true};
	Fractions fractions;
	bool has_fractions = evaluate_fractions(answer->binding, output, &fractions);
	int64 values = 0;

	if (answer->groups_read == 0) {
		start_reading(&reader->ahead, answer_reader(answer, output->result)->store);
		start_reading(&reader->behind, reader->ahead.store);
	}
	for (; answer_in_group(answer, &reader->ahead); result_reader_advance(&reader->ahead))
		values += values_in_row(output, &reader->ahead);
	if (has_fractions && (values > 0 || !fractions.array))
		check_fractions(&fractions);
	if (has_fractions && values > 0) {
		Datum *results = find_percentiles(answer, output, &reader->behind, &fractions, values);

		result = fractions.array ? (NullableDatum){array_of(output->value_type, results, &fractions), false}
		                         : (NullableDatum){*results, *fractions.nulls};
	}
	while (answer_in_group(answer, &reader->behind))
		result_reader_advance(&reader->behind);
	return result;
}

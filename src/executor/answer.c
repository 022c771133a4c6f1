#include "postgres.h"

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "types/integer_types.h"
#include "executor/answer.h"
#include "types/integer_array.h"

void answer_begin(Answer *answer, const CountPlan *plan)
{
	answer->plan = plan;
	answer->groups_read = 0;
	for (int pass = plan->spec.probes; pass < plan->spec.passes; pass++)
		result_reader_begin(&answer->readers[pass], answer->stores[pass]);
}

void answer_end(Answer *answer)
{
	if (!answer->plan)
		return;
	for (int pass = answer->plan->spec.probes; pass < answer->plan->spec.passes; pass++)
		result_store_end(answer->stores[pass]);
	answer->plan = NULL;
}

static bool is_in_group(const int64 *row, const int64 *group, int keys)
{
	for (int k = 0; k < keys; k++)
		if (result_value(row, k) != result_value(group, k) || result_is_null(row, k) != result_is_null(group, k))
			return false;
	return true;
}

static int64 decode(const Answer *answer, const TupleColumn *column, int64 value)
{
	return column->derivation.buckets ? answer->bucket_results[column->derivation.buckets - 1][value] : value;
}

static NullableDatum read_list(Answer *answer, const Output *output, const int64 *group)
{
	ResultReader *reader = &answer->readers[output->pass];
	int keys = answer->plan->keys;
	const TupleColumn *column = &answer->plan->spec.pass[output->pass].tuple[keys];
	IntegerArray array;

	integer_array_begin(&array, output->value_type);
	for (; reader->row && is_in_group(reader->row, group, keys); result_reader_advance(reader))
		if (!result_is_null(reader->row, keys))
			integer_array_append(&array, decode(answer, column, result_value(reader->row, keys)));
	return integer_array_end(&array);
}

static Datum numeric_of(int64 value)
{
	return NumericGetDatum(int64_to_numeric(value));
}

static Datum numeric_of_halves(int64 high, int64 low)
{
	Datum sum;

	/* As a signed number, the low half has borrowed from the high one. */
	high += low < 0;
	if (high == 0)
		return numeric_of(low);
	sum = DirectFunctionCall2(numeric_mul, numeric_of(high), numeric_of(INT64CONST(1) << 32));
	return DirectFunctionCall2(numeric_add, DirectFunctionCall2(numeric_mul, sum, numeric_of(INT64CONST(1) << 32)),
	                           numeric_of(low));
}

/* Of a group that has values. The types and the division are those of the stock aggregates. */
static Datum read_value(const Answer *answer, const Output *output, const CountRequest *request, const int64 *row)
{
	int value = request->columns - 1;
	int64 measure =
	    output->kind == OUTPUT_MODE ? result_value(row, value) : result_measure(request, row, output->measure);
	Datum sum;

	if (output->kind == OUTPUT_MODE || output->kind == OUTPUT_EXTREME)
		return integer_to_datum(decode(answer, &request->tuple[value], measure));
	if (output->kind == OUTPUT_SUM && output->value_type != INT8OID)
		return Int64GetDatum(measure);
	sum = numeric_of_halves(result_measure(request, row, MEASURE_SUM_HIGH), measure);
	return output->kind == OUTPUT_SUM
	           ? sum
	           : DirectFunctionCall2(numeric_div, sum, numeric_of(result_measure(request, row, MEASURE_VALUES)));
}

/* Without keys and without input there is no row, and yet an answer. */
static NullableDatum read_scalar(const Answer *answer, const Output *output)
{
	const CountRequest *request = &answer->plan->spec.pass[output->pass];
	const int64 *row = answer->readers[output->pass].row;

	if (output->kind == OUTPUT_MEASURE)
		return (NullableDatum){Int64GetDatum(row ? result_measure(request, row, output->measure) : 0), false};
	if (!row ||
	    result_measure(request, row, output->kind == OUTPUT_MODE ? MEASURE_MODE_COUNT : MEASURE_VALUES) == 0)
		return (NullableDatum){0, true};
	return (NullableDatum){read_value(answer, output, request, row), false};
}

static void read_pass(Answer *answer, int pass, const int64 *group, TupleTableSlot *slot)
{
	const CountPlan *plan = answer->plan;
	const CountRequest *request = &plan->spec.pass[pass];
	ResultReader *reader = &answer->readers[pass];
	NullableDatum datum = {0, true};
	bool has_list = false;

	for (int o = 0; o < plan->outputs; o++) {
		const Output *output = &plan->output[o];

		if (output->pass != pass)
			continue;
		if (output->kind != OUTPUT_LIST)
			datum = read_scalar(answer, output);
		else if (!has_list)
			datum = read_list(answer, output, group);
		has_list = output->kind == OUTPUT_LIST;
		slot->tts_values[plan->keys + o] = datum.value;
		slot->tts_isnull[plan->keys + o] = datum.isnull;
	}
	if (reader->row && pass_has_row_per_group(plan, request))
		result_reader_advance(reader);
}

bool answer_next(Answer *answer, TupleTableSlot *slot)
{
	const CountPlan *plan = answer->plan;
	int64 group[RESULT_TUPLE_CELL + MAX_GROUP_COLUMNS];

	if (plan->keys == 0 && answer->groups_read > 0)
		return false;
	if (plan->keys > 0) {
		/* A LIMIT cuts some passes short and not others. */
		for (int pass = plan->spec.probes; pass < plan->spec.passes; pass++)
			if (!answer->readers[pass].row)
				return false;
		memcpy(group, answer->readers[plan->spec.probes].row, (RESULT_TUPLE_CELL + plan->keys) * sizeof(int64));
	}
	for (int k = 0; k < plan->keys; k++) {
		const TupleColumn *key = &plan->spec.pass[plan->spec.probes].tuple[k];

		slot->tts_isnull[k] = result_is_null(group, k);
		slot->tts_values[k] =
		    slot->tts_isnull[k] ? 0 : integer_to_datum(decode(answer, key, result_value(group, k)));
	}
	for (int pass = plan->spec.probes; pass < plan->spec.passes; pass++)
		read_pass(answer, pass, group, slot);
	answer->groups_read++;
	ExecStoreVirtualTuple(slot);
	return true;
}

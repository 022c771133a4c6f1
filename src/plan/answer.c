#include "postgres.h"

#include "feed/integer_types.h"
#include "plan/answer.h"
#include "plan/integer_array.h"

void answer_begin(Answer *answer, const CountPlan *plan)
{
	answer->plan = plan;
	answer->groups_read = 0;
	for (int pass = 0; pass < plan->spec.passes; pass++)
		result_reader_begin(&answer->readers[pass], answer->stores[pass]);
}

void answer_end(Answer *answer)
{
	for (int pass = 0; answer->plan && pass < answer->plan->spec.passes; pass++)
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

static NullableDatum read_list(ResultReader *reader, const int64 *group, int keys, Oid type)
{
	IntegerArray array;

	integer_array_begin(&array, type);
	for (; reader->row && is_in_group(reader->row, group, keys); result_reader_advance(reader))
		if (!result_is_null(reader->row, keys))
			integer_array_append(&array, result_value(reader->row, keys));
	return integer_array_end(&array);
}

/* Without keys and without input there is no row, and yet an answer. */
static NullableDatum read_scalar(const CountRequest *request, const int64 *row, const Output *output)
{
	int value = request->columns - 1;

	if (output->kind == OUTPUT_MEASURE)
		return (NullableDatum){Int64GetDatum(row ? result_measure(request, row, output->measure) : 0), false};
	if (!row || result_is_null(row, value))
		return (NullableDatum){0, true};
	return (NullableDatum){integer_to_datum(result_value(row, value)), false};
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
			datum = read_scalar(request, reader->row, output);
		else if (!has_list)
			datum = read_list(reader, group, plan->keys, output->value_type);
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
		for (int pass = 0; pass < plan->spec.passes; pass++)
			if (!answer->readers[pass].row)
				return false;
		memcpy(group, answer->readers[0].row, (RESULT_TUPLE_CELL + plan->keys) * sizeof(int64));
	}
	for (int k = 0; k < plan->keys; k++) {
		slot->tts_values[k] = integer_to_datum(result_value(group, k));
		slot->tts_isnull[k] = result_is_null(group, k);
	}
	for (int pass = 0; pass < plan->spec.passes; pass++)
		read_pass(answer, pass, group, slot);
	answer->groups_read++;
	ExecStoreVirtualTuple(slot);
	return true;
}

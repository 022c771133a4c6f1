#include "postgres.h"

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "executor/answer.h"
#include "types/integer_array.h"
#include "types/integer_types.h"
#include "types/wide_numbers.h"

void answer_begin(Answer *answer, const Binding *binding, ResultStore **stores)
{
	uint32 results = binding->plan->program.grouping_count;

	*answer = (Answer){binding, palloc(results * sizeof(ResultReader)),
	                   palloc(row_cells(stores[0]->columns) * sizeof(int64))};
	for (uint32 result = 0; result < results; result++)
		result_reader_begin(&answer->readers[result], stores[result]);
}

void answer_end(Answer *answer)
{
	for (uint32 result = 0; answer->binding && result < answer->binding->plan->program.grouping_count; result++)
		result_store_end(answer->readers[result].store);
	answer->binding = NULL;
}

static int64 decode(const Answer *answer, const Output *output, int64 value)
{
	return output->buckets == NO_BUCKETS ? value : answer->binding->buckets[output->buckets].results.items[value];
}

static bool is_in_group(const Answer *answer, const ResultReader *reader)
{
	for (int k = 0; k < answer->binding->plan->keys; k++)
		if (reader->row[k] != answer->group[k] ||
		    result_is_null(reader, k) != row_is_null(answer->group, answer->readers->store->columns, k))
			return false;
	return true;
}

/* The engine may leave in values that are not modes, so each that is more frequent starts the list anew. */
static NullableDatum read_list(const Answer *answer, const Output *output)
{
	ResultReader *reader = &answer->readers[output->result];
	int64 highest_count = 0;
	IntegerArray array;

	integer_array_begin(&array, output->value_type);
	for (; reader->row && is_in_group(answer, reader); result_reader_advance(reader)) {
		int64 count = output->kind == OUTPUT_MODES ? reader->row[output->column + 1] : 0;

		if (result_is_null(reader, output->column) || count < highest_count)
			continue;
		if (count > highest_count)
			integer_array_clear(&array);
		highest_count = count;
		integer_array_append(&array, decode(answer, output, reader->row[output->column]));
	}
	return integer_array_end(&array);
}

/* Without keys and without input there is no row, and yet an answer. The division is that of stock's avg(). */
static NullableDatum read_scalar(const Answer *answer, const Output *output)
{
	const ResultReader *reader = &answer->readers[output->result];
	const int64 *cells = reader->row ? reader->row + output->column : NULL;

	if (!cells || result_is_null(reader, output->column))
		return (NullableDatum){Int64GetDatum(0), output->kind != OUTPUT_COUNT};
	if (output->kind == OUTPUT_SUM)
		return (NullableDatum){wide_number(cells, SUM_WORDS), false};
	if (output->kind == OUTPUT_AVERAGE)
		return (NullableDatum){DirectFunctionCall2(numeric_div, wide_number(cells, SUM_WORDS),
		                                           NumericGetDatum(int64_to_numeric(cells[SUM_WORDS]))),
		                       false};
	return (NullableDatum){integer_to_datum(decode(answer, output, cells[0])), false};
}

static bool is_list(const Output *output)
{
	return output->kind == OUTPUT_LIST || output->kind == OUTPUT_MODES;
}

bool answer_next(Answer *answer, TupleTableSlot *slot)
{
	const CountPlan *plan = answer->binding->plan;
	ResultReader *first = answer->readers;
	bool first_is_list = false;

	if (plan->keys > 0 ? !first->row : answer->groups_read > 0)
		return false;
	if (plan->keys > 0 &&
	    (plan->program.grouping_count > 1 || plan->program.groupings->keys.count > (uint32)plan->keys))
		memcpy(answer->group, first->row, row_cells(first->store->columns) * sizeof(int64));
	/* The keys come first, before a list moves its reader on. */
	for (int o = 0; o < plan->output_count; o++) {
		const Output *output = &plan->outputs[o];
		NullableDatum datum = is_list(output) ? read_list(answer, output) : read_scalar(answer, output);

		first_is_list |= is_list(output) && output->result == 0;
		slot->tts_values[o] = datum.value;
		slot->tts_isnull[o] = datum.isnull;
	}
	if (first->row && !first_is_list)
		result_reader_advance(first);
	answer->groups_read++;
	ExecStoreVirtualTuple(slot);
	return true;
}

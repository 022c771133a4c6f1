/* See answer.h. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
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

void answer_rewind(Answer *answer)
{
	for (uint32 result = 0; result < answer->binding->plan->program.grouping_count; result++)
		result_reader_rewind(&answer->readers[result]);
	answer->groups_read = 0;
}

void answer_end(Answer *answer)
{
	for (uint32 result = 0; answer->binding && result < answer->binding->plan->program.grouping_count; result++)
		result_store_end(answer->readers[result].store);
	answer->binding = NULL;
}

static Datum decode(const Answer *answer, const Output *output, const int64 *row)
{
	const Coding *coding = output->coding == NO_CODING ? NULL : &answer->binding->codings[output->coding];
	int64 value = row[coding && coding->has_ties && output->spelling ? output->spelling : output->column];

	if (coding)
		return coded_value(coding, value);
	return integer_to_datum(
	    output->buckets == NO_BUCKETS ? value : answer->binding->buckets[output->buckets].results.items[value]);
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
	bool has_integers = output->coding == NO_CODING;
	NullableDatum first = {0, true};
	ArrayBuildState *values = NULL;
	int64 highest_count = 0;
	IntegerArray integers;

	if (has_integers)
		integer_array_begin(&integers, output->value_type);
	for (; reader->row && is_in_group(answer, reader); result_reader_advance(reader)) {
		int64 count = output->kind != OUTPUT_LIST ? reader->row[output->column + 1] : 1;
		bool starts_anew = count > highest_count;

		CHECK_FOR_INTERRUPTS();
		if (result_is_null(reader, output->column) || count < highest_count)
			continue;
		highest_count = count;
		if (output->kind == OUTPUT_MODE)
			first = starts_anew ? (NullableDatum){decode(answer, output, reader->row), false} : first;
		else if (!has_integers)
			values = accumArrayResult(
			    starts_anew ? initArrayResult(output->value_type, CurrentMemoryContext, false) : values,
			    decode(answer, output, reader->row), false, output->value_type, CurrentMemoryContext);
		else {
			if (starts_anew)
				integer_array_clear(&integers);
			integer_array_append(&integers, DatumGetInt64(decode(answer, output, reader->row)));
		}
	}
	if (has_integers)
		return integer_array_end(&integers);
	return values ? (NullableDatum){makeMdArrayResult(values, 1, &values->nelems, &(int){1}, CurrentMemoryContext,
	                                                  false),
	                                false}
	              : first;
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
	return (NullableDatum){decode(answer, output, reader->row), false};
}

static bool is_list(const Output *output)
{
	return output->kind >= OUTPUT_LIST;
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

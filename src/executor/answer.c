/* See answer.h. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "executor/answer.h"
#include "executor/distinct_values.h"
#include "executor/percentiles.h"
#include "types/integer_array.h"
#include "types/integer_types.h"
#include "types/wide_numbers.h"

void answer_begin(Answer *answer, const Binding *binding, ResultStore **stores)
{
	uint32 results = binding->plan->program.grouping_count;

	*answer = (Answer){binding, palloc(results * sizeof(ResultReader)),
	                   palloc(row_cells(stores[binding->plan->first_result]->columns) * sizeof(int64))};
	for (uint32 result = 0; result < results; result++)
		result_reader_begin(&answer->readers[result], stores[result]);
	answer->finishers = palloc(binding->plan->output_count * sizeof(void *));
	for (int o = 0; o < binding->plan->output_count; o++)
		if (binding->plan->outputs[o].kind == OUTPUT_PERCENTILE)
			answer->finishers[o] = begin_percentile(binding->plan);
		else if (binding->plan->outputs[o].kind == OUTPUT_OF_DISTINCT)
			answer->finishers[o] = begin_stock_aggregate(binding->plan->outputs[o].aggregate);
}

void answer_rewind(Answer *answer)
{
	for (uint32 result = 0; result < answer->binding->plan->program.grouping_count; result++)
		result_reader_rewind(&answer->readers[result]);
	answer->set = 0;
	answer->groups_read = 0;
}

void answer_end(Answer *answer)
{
	for (uint32 result = 0; answer->binding && result < answer->binding->plan->program.grouping_count; result++)
		result_store_end(answer->readers[result].store);
	answer->binding = NULL;
}

Datum answer_decode(const Answer *answer, const Output *output, const int64 *row)
{
	const Coding *coding = output->coding == NO_CODING ? NULL : &answer->binding->codings[output->coding];
	int64 value = row[coding && coding->has_ties && output->spelling ? output->spelling : output->column];

	if (coding)
		return coded_value(coding, value);
	return integer_to_datum(
	    output->buckets == NO_BUCKETS ? value : answer->binding->buckets[output->buckets].results.items[value]);
}

bool answer_in_group(const Answer *answer, const ResultReader *reader)
{
	for (int k = 0; reader->row && k < answer->binding->plan->keys; k++)
		if (reader->row[k] != answer->group[k] ||
		    result_is_null(reader, k) != row_is_null(answer->group, answer_reader(answer, 0)->store->columns, k))
			return false;
	return reader->row != NULL;
}

/* The engine may leave in values that are not modes, so each that is more frequent starts the list anew. */
static NullableDatum read_list(const Answer *answer, const Output *output)
{
	ResultReader *reader = answer_reader(answer, output->result);
	bool has_integers = output->coding == NO_CODING;
	NullableDatum first = {0, true};
	ArrayBuildState *values = NULL;
	int64 highest_count = 0;
	IntegerArray integers;

	if (has_integers)
		integer_array_begin(&integers, output->value_type);
	for (; answer_in_group(answer, reader); result_reader_advance(reader)) {
		int64 count = output->kind != OUTPUT_LIST ? reader->row[output->column + 1] : 1;
		bool starts_anew = count > highest_count;

		CHECK_FOR_INTERRUPTS();
		if (result_is_null(reader, output->column) || count < highest_count)
			continue;
		highest_count = count;
		if (output->kind == OUTPUT_MODE)
			first = starts_anew ? (NullableDatum){answer_decode(answer, output, reader->row), false} : first;
		else if (!has_integers)
			values = accumArrayResult(
			    starts_anew ? initArrayResult(output->value_type, CurrentMemoryContext, false) : values,
			    answer_decode(answer, output, reader->row), false, output->value_type, CurrentMemoryContext);
		else {
			if (starts_anew)
				integer_array_clear(&integers);
			integer_array_append(&integers, DatumGetInt64(answer_decode(answer, output, reader->row)));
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
	const ResultReader *reader = answer_reader(answer, output->result);
	const int64 *cells = reader->row ? reader->row + output->column : NULL;

	if (!cells || result_is_null(reader, output->column))
		return (NullableDatum){Int64GetDatum(output->without_rows),
		                       output->kind != OUTPUT_COUNT && !output->without_rows};
	if (output->kind == OUTPUT_SUM)
		return (NullableDatum){wide_number(cells, SUM_WORDS), false};
	if (output->kind == OUTPUT_AVERAGE)
		return (NullableDatum){DirectFunctionCall2(numeric_div, wide_number(cells, SUM_WORDS),
		                                           NumericGetDatum(int64_to_numeric(cells[SUM_WORDS]))),
		                       false};
	return (NullableDatum){answer_decode(answer, output, reader->row), false};
}

static NullableDatum read_output(const Answer *answer, int index)
{
	const Output *output = &answer->binding->plan->outputs[index];

	if (output->kind == OUTPUT_TOTAL) {
		const int64 *row = answer_reader(answer, 0)->row;

		return total_result(&answer->binding->totals[index], row, row ? row[output->column] : 0);
	}
	if (output->kind == OUTPUT_PERCENTILE)
		return read_percentile(answer, output, answer->finishers[index]);
	if (output->kind == OUTPUT_OF_DISTINCT)
		return aggregate_distinct_values(answer, output, answer->finishers[index]);
	return output->kind >= OUTPUT_LIST ? read_list(answer, output) : read_scalar(answer, output);
}

static bool set_has_group(const Answer *answer)
{
	const CountPlan *plan = answer->binding->plan;

	return answer->set < plan->set_count - plan->total_count ? answer_reader(answer, 0)->row != NULL
	                                                         : answer->groups_read == 0;
}

bool answer_next(Answer *answer, TupleTableSlot *slot)
{
	const CountPlan *plan = answer->binding->plan;
	bool has_lists = plan->results_per_set > 1 ||
	                 (plan->output_count > 0 && plan->outputs[plan->output_count - 1].kind >= OUTPUT_LIST);
	ResultReader *first;

	for (; !set_has_group(answer); answer->groups_read = 0, answer->set++)
		if (answer->set == plan->set_count - 1)
			return false;
	first = answer_reader(answer, 0);
	if (has_lists && first->row)
		memcpy(answer->group, first->row, row_cells(first->store->columns) * sizeof(int64));
	/* The keys come first, before a list moves its reader on. */
	for (int o = 0; o < plan->output_count; o++) {
		NullableDatum datum = read_output(answer, o);

		slot->tts_values[o] = datum.value;
		slot->tts_isnull[o] = datum.isnull;
	}
	if (has_lists)
		while (answer_in_group(answer, first))
			result_reader_advance(first);
	else if (first->row)
		result_reader_advance(first);
	answer->groups_read++;
	ExecStoreVirtualTuple(slot);
	return true;
}

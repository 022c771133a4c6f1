/* Merges each aggregation's runs in step, a group at a time, and then applies HAVING, the order and the limit. */
#include "engine/merge/merged_answer.h"

#include <string.h>

struct MergedAnswer {
	const GroupingPlan *plan;
	Code code;
	uint64_t rows_left;
	SortedRuns ranked; /* the finished rows, if the grouping has an order of its own */
	Merge ranking;
	int64_t *group; /* the first tuple of the group that is being summarized */
	int64_t *finished;
	uint64_t *cells;    /* of the group that is being summarized */
	ValueRange *values; /* of the latest finished row, or tuple */
	Merge tuples[];     /* of each aggregation */
};

/* An expression's range is exact for columns of one value each, so no other interpreter is needed here. */
static void load_values(const MergedAnswer *answer, const int64_t *row, int columns)
{
	for (int c = 0; c < columns; c++)
		answer->values[c] =
		    row_is_null(row, columns, c) ? (ValueRange){INT64_MAX, INT64_MIN, true} : (ValueRange){row[c], row[c]};
}

static void add_distinct_tuple(const MergedAnswer *answer, const Aggregation *totals, const Merge *tuples)
{
	load_values(answer, tuples->row, tuples->runs->columns);
	for (const State *state = totals->states; state < totals->states + totals->state_count; state++) {
		ValueRange value = expression_range(&answer->code, state->argument, answer->values);

		state_merge(state->kind, answer->cells + state->cell,
		            state_of_row(state->kind, state->flip, value.min, value.has_nulls, 1));
	}
}

static int summary_cells(const Aggregation *aggregation)
{
	return aggregation->of_tuples ? aggregation->of_tuples->cells : SUMMARY_CELLS;
}

/* Takes the tuples of one group. */
static void summarize(const MergedAnswer *answer, const Aggregation *aggregation, Merge *tuples)
{
	const SortedRuns *runs = tuples->runs;
	int value = answer->plan->key_count;
	State states[SUMMARY_STATES];

	summary_states(aggregation->descending, states);
	memset(answer->cells, 0, summary_cells(aggregation) * sizeof(uint64_t));
	memcpy(answer->group, tuples->row, runs_row_bytes(runs));
	do {
		if (aggregation->of_tuples)
			add_distinct_tuple(answer, aggregation->of_tuples, tuples);
		else
			for (const State *state = states + 1; state < states + SUMMARY_STATES; state++)
				state_merge(state->kind, answer->cells + state->cell,
				            state_of_row(state->kind, state->flip, tuples->row[value],
				                         row_is_null(tuples->row, runs->columns, value),
				                         tuples->row[value + 1 + ROWS_CELL]));
		merge_advance(tuples);
	} while (tuples->has_row && compare_rows(runs, answer->group, tuples->row, value) == 0);
}

static bool next_group(MergedAnswer *answer, int64_t *row)
{
	const GroupingPlan *plan = answer->plan;

	memset(row, 0, row_cells(plan->columns) * sizeof(int64_t));
	for (int a = 0; a < plan->aggregation_count; a++) {
		const Aggregation *aggregation = &plan->aggregations[a];
		bool summarizes = tuple_columns(plan, aggregation) > plan->key_count;
		Merge *tuples = &answer->tuples[a];

		if (!tuples->has_row)
			return false;
		for (int k = 0; a == 0 && k < plan->key_count; k++)
			row_put(row, plan->columns, k, tuples->row[k], row_is_null(tuples->row, tuples->runs->columns, k));
		if (summarizes)
			summarize(answer, aggregation, tuples);
		for (int f = 0; f < aggregation->finisher_count; f++) {
			bool is_null;
			int64_t value =
			    finish_aggregate(&aggregation->finishers[f],
			                     summarizes ? answer->cells : (uint64_t *)tuples->row + plan->key_count, &is_null);

			row_put(row, plan->columns, plan->key_count + (int)aggregation->aggregates[f], value, is_null);
		}
		if (!summarizes)
			merge_advance(tuples);
	}
	return true;
}

static bool next_kept_group(void *context, int64_t *row)
{
	MergedAnswer *answer = context;
	const GroupingPlan *plan = answer->plan;

	while (next_group(answer, row)) {
		if (plan->grouping->having.count > 0 || plan->sorted_by_count > 0)
			load_values(answer, row, plan->columns);
		if (expression_prospect(&answer->code, plan->grouping->having, answer->values).may_pass)
			return true;
	}
	return false;
}

static void copy_columns(int64_t *target, int target_columns, const int64_t *source, int source_columns, int count)
{
	memset(target, 0, row_cells(target_columns) * sizeof(int64_t));
	for (int c = 0; c < count; c++)
		row_put(target, target_columns, c, source[c], row_is_null(source, source_columns, c));
}

/* A kept group, with the expressions that it is sorted by. */
static bool next_to_sort(void *context, int64_t *row)
{
	MergedAnswer *answer = context;
	const GroupingPlan *plan = answer->plan;

	if (!next_kept_group(answer, answer->finished))
		return false;
	copy_columns(row, answer->ranked.columns, answer->finished, plan->columns, plan->columns);
	for (int e = 0; e < plan->sorted_by_count; e++) {
		ValueRange value = expression_range(&answer->code, plan->sorted_by[e], answer->values);

		row_put(row, answer->ranked.columns, plan->columns + e, value.min, value.has_nulls);
	}
	return true;
}

MergedAnswer *merged_answer_begin(const GroupingPlan *plan, Code code, SortedRuns *parts)
{
	size_t merges_end = sizeof(MergedAnswer) + plan->aggregation_count * sizeof(Merge);
	int widest = plan->columns; /* as many cells or columns as any of the answer's arrays needs */
	MergedAnswer *answer;

	for (int a = 0; a < plan->aggregation_count; a++) {
		widest = parts[a].columns > widest ? parts[a].columns : widest;
		widest = summary_cells(&plan->aggregations[a]) > widest ? summary_cells(&plan->aggregations[a]) : widest;
	}
	answer = spill_allocate(parts->spill,
	                        merges_end + 3 * sizeof(int64_t) * row_cells(widest) + widest * sizeof(ValueRange));
	if (!answer)
		return NULL;
	*answer = (MergedAnswer){plan,
	                         code,
	                         plan->grouping->limit,
	                         {parts->spill, plan->columns + plan->sorted_by_count, plan->order, plan->order_count}};
	answer->group = (int64_t *)((char *)answer + merges_end);
	answer->finished = answer->group + row_cells(widest);
	answer->cells = (uint64_t *)answer->finished + row_cells(widest);
	answer->values = (ValueRange *)(answer->cells + row_cells(widest));
	for (int a = 0; a < plan->aggregation_count; a++)
		merge_begin(&answer->tuples[a], &parts[a], (MERGE_WAYS - 1) / plan->aggregation_count + 1);
	if (plan->grouping->order.count > 0) {
		runs_sort(&answer->ranked, answer->rows_left, next_to_sort, answer);
		merge_begin(&answer->ranking, &answer->ranked, MERGE_WAYS);
	}
	return answer;
}

static bool next_row(MergedAnswer *answer, int64_t *row)
{
	if (answer->plan->grouping->order.count == 0)
		return next_kept_group(answer, row);
	if (!answer->ranking.has_row)
		return false;
	copy_columns(row, answer->plan->columns, answer->ranking.row, answer->ranked.columns, answer->plan->columns);
	merge_advance(&answer->ranking);
	return true;
}

size_t merged_answer_read(MergedAnswer *answer, int64_t *cells, size_t most_rows)
{
	size_t rows = 0;

	while (rows < most_rows && rows < answer->rows_left &&
	       next_row(answer, cells + rows * row_cells(answer->plan->columns)))
		rows++;
	answer->rows_left -= rows;
	return rows;
}

void merged_answer_end(MergedAnswer *answer)
{
	for (int a = 0; a < answer->plan->aggregation_count; a++)
		merge_end(&answer->tuples[a]);
	merge_end(&answer->ranking);
	runs_clear(&answer->ranked);
	spill_free(answer->ranked.spill, answer);
}

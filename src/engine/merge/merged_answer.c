#include "engine/merge/merged_answer.h"

#include <string.h>

#include "program/totals.h"

struct MergedAnswer {
	const CountRequest *request;
	const JobData *data;
	Spill *spill;
	int value; /* its column */
	uint64_t rows_left;

	SortedRuns bucketed;
	Merge tuples;
	Merge scout;                     /* for FINISH_MODES, a group ahead of `tuples`: ties can be too many to keep */
	int64_t group[MAX_RESULT_CELLS]; /* the scout's latest summary */
	bool has_group;
	Binning bins;

	SortedRuns ranked;
	Merge ranking;
};

static bool take_row(Merge *merge, int64_t *row)
{
	if (!merge->has_row)
		return false;
	memcpy(row, merge->row, merge->runs->row_bytes);
	merge_advance(merge);
	return true;
}

/* Moves on to a tuple that the filter keeps; false if there is none. */
static bool find_kept(const MergedAnswer *answer, Merge *merge)
{
	const ValueFilter *filter = &answer->request->filter;

	while (merge->has_row && filter->active &&
	       (result_is_null(merge->row, answer->value) ||
	        !filter_keeps(filter, result_value(merge->row, answer->value))))
		merge_advance(merge);
	return merge->has_row;
}

static uint64_t count_of(const MergedAnswer *answer, const int64_t *row)
{
	return result_measure(answer->request, row, MEASURE_ROWS);
}

static bool same_group(const MergedAnswer *answer, const int64_t *a, const int64_t *b)
{
	return compare_tuples(answer->request, a, b, answer->value) == 0;
}

static bool next_summary(const MergedAnswer *answer, Merge *merge, int64_t *row)
{
	int measures = RESULT_TUPLE_CELL + answer->request->columns;
	Totals totals = empty_totals();

	if (!find_kept(answer, merge))
		return false;
	memcpy(row, merge->row, measures * sizeof(int64_t));
	do {
		bool is_null = result_is_null(merge->row, answer->value);

		if (!is_null && count_of(answer, merge->row) > totals.mode_count)
			memcpy(row, merge->row, measures * sizeof(int64_t));
		totals_add(&totals, result_value(merge->row, answer->value), is_null, count_of(answer, merge->row));
		merge_advance(merge);
	} while (find_kept(answer, merge) && same_group(answer, row, merge->row));
	memcpy(row + measures, &totals, sizeof(totals));
	return true;
}

static bool next_mode(MergedAnswer *answer, int64_t *row)
{
	while (find_kept(answer, &answer->tuples) && take_row(&answer->tuples, row)) {
		if (!answer->has_group || !same_group(answer, row, answer->group))
			answer->has_group = next_summary(answer, &answer->scout, answer->group);
		if (result_is_null(row, answer->value) ||
		    count_of(answer, row) == (uint64_t)result_measure(answer->request, answer->group, MEASURE_MODE_COUNT))
			return true;
	}
	return false;
}

static bool next_bin(MergedAnswer *answer, int64_t *row)
{
	Merge *merge = &answer->tuples;
	Binning *bins = &answer->bins;
	uint64_t count = 0;
	int64_t edge;

	if (!find_kept(answer, merge))
		return false;
	if (!bins->has_origin)
		*bins = (Binning){result_value(merge->row, 0), bins->width, true};
	edge = bin_edge(bins->origin, bins->width, result_value(merge->row, 0));
	do {
		count += count_of(answer, merge->row);
		merge_advance(merge);
	} while (find_kept(answer, merge) && bin_edge(bins->origin, bins->width, result_value(merge->row, 0)) == edge);
	row[RESULT_NULLS_CELL] = 0;
	row[RESULT_TUPLE_CELL] = edge;
	row[RESULT_TUPLE_CELL + 1] = (int64_t)count;
	return true;
}

static bool next_finished(void *context, int64_t *row)
{
	MergedAnswer *answer = context;

	switch (answer->request->finisher) {
	case FINISH_SUMMARY:
		return next_summary(answer, &answer->tuples, row);
	case FINISH_MODES:
		return next_mode(answer, row);
	case FINISH_BINS:
		return next_bin(answer, row);
	default:
		return find_kept(answer, &answer->tuples) && take_row(&answer->tuples, row);
	}
}

static bool next_bucketed(void *context, int64_t *row)
{
	MergedAnswer *answer = context;

	if (!take_row(&answer->tuples, row))
		return false;
	for (int c = 0; c <= answer->value; c++) {
		const TupleColumn *column = &answer->request->tuple[c];

		if (column->derivation.buckets && !column->presence_only && !result_is_null(row, c))
			row[RESULT_TUPLE_CELL + c] = derive_value(&column->derivation, answer->data, result_value(row, c));
	}
	return true;
}

static bool has_buckets(const CountRequest *request)
{
	for (int c = 0; c < request->columns; c++)
		if (request->tuple[c].derivation.buckets)
			return true;
	return false;
}

MergedAnswer *merged_answer_begin(SortedRuns *counts, const JobData *data)
{
	const CountRequest *request = counts->request;
	MergedAnswer *answer = spill_allocate(counts->spill, sizeof(MergedAnswer));

	if (!answer)
		return NULL;
	*answer = (MergedAnswer){request, data, counts->spill, request->columns - 1, request->limit};
	answer->bins = request->bins;
	answer->bucketed = runs_create(answer->spill, request, false);
	answer->ranked = runs_create(answer->spill, request, true);

	/* Ids are not in the order of the values that they stand for. */
	if (has_buckets(request)) {
		merge_begin(&answer->tuples, counts);
		runs_sort(&answer->bucketed, next_bucketed, answer);
		merge_end(&answer->tuples);
		counts = &answer->bucketed;
	}
	merge_begin(&answer->tuples, counts);
	if (request->finisher == FINISH_MODES)
		merge_begin(&answer->scout, counts);
	if (request->ranking.active) {
		runs_sort(&answer->ranked, next_finished, answer);
		merge_begin(&answer->ranking, &answer->ranked);
	}
	return answer;
}

size_t merged_answer_read(MergedAnswer *answer, int64_t *cells, size_t most_rows)
{
	size_t rows = 0;

	for (; rows < most_rows && rows < answer->rows_left; rows++, cells += result_cells(answer->request))
		if (!(answer->request->ranking.active ? take_row(&answer->ranking, cells) : next_finished(answer, cells)))
			break;
	answer->rows_left -= rows;
	return rows;
}

void merged_answer_end(MergedAnswer *answer)
{
	merge_end(&answer->tuples);
	merge_end(&answer->scout);
	merge_end(&answer->ranking);
	runs_clear(&answer->bucketed);
	runs_clear(&answer->ranked);
	spill_free(answer->spill, answer);
}

/* The independent answer: result rows made with qsort and plain loops, from the words of program/request.h. */
#include <stdlib.h>
#include <string.h>

#include "harness.h"

typedef struct Tuple {
	int64_t values[MAX_TUPLE_COLUMNS];
	bool nulls[MAX_TUPLE_COLUMNS];
	int64_t measures[MEASURE_COUNT];
} Tuple;

typedef struct Tuples {
	Tuple *items;
	size_t count;
} Tuples;

static int compare_columns(const CountRequest *request, const Tuple *a, const Tuple *b, int columns)
{
	for (int c = 0; c < columns; c++) {
		if (a->nulls[c] != b->nulls[c])
			return a->nulls[c] == (request->tuple[c].nulls_first != 0) ? -1 : 1;
		if (a->values[c] != b->values[c])
			return (a->values[c] < b->values[c]) != (request->tuple[c].descending != 0) ? -1 : 1;
	}
	return 0;
}

static int by_tuple(const void *a, const void *b, void *request)
{
	return compare_columns(request, a, b, ((CountRequest *)request)->columns);
}

static __int128_t ranked_measure(const Ranking *ranking, const Tuple *tuple)
{
	if (ranking->measure != MEASURE_SUM_LOW)
		return tuple->measures[ranking->measure];
	return tuple->measures[MEASURE_SUM_HIGH] * ((__int128_t)1 << 64) + (uint64_t)tuple->measures[MEASURE_SUM_LOW];
}

static int by_rank(const void *a, const void *b, void *request)
{
	const Ranking *ranking = &((CountRequest *)request)->ranking;
	bool first_is_null = ranking->measure >= MEASURE_MIN && ((const Tuple *)a)->measures[MEASURE_VALUES] == 0;
	bool second_is_null = ranking->measure >= MEASURE_MIN && ((const Tuple *)b)->measures[MEASURE_VALUES] == 0;

	if (first_is_null != second_is_null)
		return first_is_null == (ranking->nulls_first != 0) ? -1 : 1;
	if (first_is_null || ranked_measure(ranking, a) == ranked_measure(ranking, b))
		return by_tuple(a, b, request);
	return (ranked_measure(ranking, a) < ranked_measure(ranking, b)) == (ranking->ascending != 0) ? -1 : 1;
}

static bool holds(const Case *test, int step, size_t row)
{
	while (step >= FIRST_TEST) {
		const Test *check = &test->spec.conditions.tests[step - FIRST_TEST];
		const PlainColumn *column = &test->rows.columns[check->input];
		bool passes = false;

		for (uint32_t b = 0; b < check->boundaries; b++)
			passes ^= test->data.boundaries[check->first_boundary + b] <= column->values[row];
		step = (column->nulls[row] ? check->null_passes : passes) ? check->on_pass : check->on_fail;
	}
	return step == STEP_ACCEPT;
}

static void fill_column(const Case *test, int c, size_t row, Tuple *tuple)
{
	const TupleColumn *column = &test->spec.pass[0].tuple[c];
	const Derivation *derivation = &column->derivation;
	int64_t stored = test->rows.columns[column->input].values[row];
	int64_t value = stored >> derivation->shift;

	if (derivation->buckets) {
		const Buckets *buckets = &test->data.buckets[derivation->buckets - 1];

		for (uint32_t edge = 0; edge < buckets->count && buckets->edges[edge] <= stored; edge++)
			value = buckets->ids[edge];
	}
	tuple->nulls[c] = !holds(test, derivation->only_if, row) ||
	                  (test->rows.columns[column->input].nulls[row] && !derivation->constant);
	tuple->values[c] = tuple->nulls[c] || derivation->constant || column->presence_only ? 0 : value;
}

static Tuples selected_tuples(const Case *test)
{
	const CountRequest *request = &test->spec.pass[0];
	const ValueFilter *filter = &request->filter;
	Tuples tuples = {calloc(test->rows.count + 1, sizeof(Tuple)), 0};
	int last = request->columns - 1;

	for (size_t row = 0; row < test->rows.count; row++) {
		Tuple *tuple = &tuples.items[tuples.count];

		for (int c = 0; c <= last; c++)
			fill_column(test, c, row, tuple);
		tuple->measures[MEASURE_ROWS] =
		    test->spec.weighted ? test->rows.columns[test->rows.column_count - 1].values[row] : 1;
		if (filter->active &&
		    (tuple->nulls[last] || tuple->values[last] < filter->lo || tuple->values[last] > filter->hi ||
		     (filter->has_ignore && tuple->values[last] == filter->ignore)))
			continue;
		tuples.count += holds(test, request->where, row);
	}
	return tuples;
}

static void merge_equal(const CountRequest *request, Tuples *tuples)
{
	size_t kept = 0;

	for (size_t i = 0; i < tuples->count; i++)
		if (kept > 0 &&
		    compare_columns(request, &tuples->items[kept - 1], &tuples->items[i], request->columns) == 0)
			tuples->items[kept - 1].measures[MEASURE_ROWS] += tuples->items[i].measures[MEASURE_ROWS];
		else
			tuples->items[kept++] = tuples->items[i];
	tuples->count = kept;
}

static void round_to_bins(const CountRequest *request, Tuples *tuples)
{
	__int128_t origin = request->bins.has_origin ? request->bins.origin : tuples->items[0].values[0];

	for (Tuple *tuple = tuples->items; tuple < tuples->items + tuples->count; tuple++)
		tuple->values[0] =
		    (int64_t)(origin + (tuple->values[0] - origin) / request->bins.width * request->bins.width);
	merge_equal(request, tuples);
}

static Tuple summary_of(const Tuple *group, size_t size, int value)
{
	int64_t measures[MEASURE_COUNT] = {[MEASURE_MIN] = INT64_MAX, [MEASURE_MAX] = INT64_MIN};
	Tuple summary = group[0];
	__int128_t sum = 0;

	for (const Tuple *tuple = group; tuple < group + size; tuple++) {
		int64_t count = tuple->measures[MEASURE_ROWS];

		measures[MEASURE_ROWS] += count;
		if (tuple->nulls[value])
			continue;
		measures[MEASURE_VALUES] += count;
		measures[MEASURE_DISTINCT]++;
		sum += (__int128_t)tuple->values[value] * count;
		if (tuple->values[value] < measures[MEASURE_MIN])
			measures[MEASURE_MIN] = tuple->values[value];
		if (tuple->values[value] > measures[MEASURE_MAX])
			measures[MEASURE_MAX] = tuple->values[value];
		if (count > measures[MEASURE_MODE_COUNT]) {
			measures[MEASURE_MODE_COUNT] = count;
			summary = *tuple;
		}
	}
	measures[MEASURE_SUM_LOW] = (int64_t)sum;
	measures[MEASURE_SUM_HIGH] = (int64_t)(sum >> 64);
	memcpy(summary.measures, measures, sizeof(measures));
	return summary;
}

static void finish_groups(const CountRequest *request, Tuples *tuples)
{
	Tuple *items = tuples->items;
	int value = request->columns - 1;
	size_t kept = 0;

	for (size_t first = 0, end = 0; first < tuples->count; first = end) {
		Tuple summary;

		while (end < tuples->count && compare_columns(request, &items[first], &items[end], value) == 0)
			end++;
		summary = summary_of(items + first, end - first, value);
		if (request->finisher == FINISH_SUMMARY)
			items[kept++] = summary;
		for (size_t i = first; request->finisher == FINISH_MODES && i < end; i++)
			if (items[i].nulls[value] || items[i].measures[MEASURE_ROWS] == summary.measures[MEASURE_MODE_COUNT])
				items[kept++] = items[i];
	}
	tuples->count = kept;
}

static bool same_cell(const PlainColumn *column, size_t a, size_t b)
{
	return column->nulls[a] == column->nulls[b] && (column->nulls[a] || column->values[a] == column->values[b]);
}

static Answer naive_stretch_ends(const Case *test)
{
	const PlainColumn *segments = &test->rows.columns[test->spec.pass[0].tuple[0].input];
	const PlainColumn *values = &test->rows.columns[test->spec.pass[0].tuple[1].input];
	size_t count = test->rows.count;
	StretchEnds *ends = calloc(count + 1, sizeof(StretchEnds));

	for (size_t row = 0, run_end = 0, segment_end = 0; row < count; row++) {
		while (segment_end < count && same_cell(segments, row, segment_end))
			segment_end++;
		while (run_end < segment_end && same_cell(values, row, run_end))
			run_end++;
		ends[row] = (StretchEnds){(int64_t)run_end, (int64_t)segment_end};
	}
	return (Answer){(int64_t *)ends, count};
}

Answer naive_answer(const Case *test)
{
	CountRequest request = test->spec.pass[0];
	Tuples tuples;
	Answer answer;

	if (request.finisher == FINISH_STRETCH_ENDS)
		return naive_stretch_ends(test);
	tuples = selected_tuples(test);
	qsort_r(tuples.items, tuples.count, sizeof(Tuple), by_tuple, &request);
	merge_equal(&request, &tuples);
	if (request.finisher == FINISH_BINS)
		round_to_bins(&request, &tuples);
	else if (request.finisher != FINISH_TUPLES)
		finish_groups(&request, &tuples);
	if (request.ranking.active)
		qsort_r(tuples.items, tuples.count, sizeof(Tuple), by_rank, &request);

	answer.rows = tuples.count < request.limit ? tuples.count : request.limit;
	answer.cells = calloc(answer.rows + 1, result_cells(&request) * sizeof(int64_t));
	for (size_t r = 0; r < answer.rows; r++) {
		int64_t *row = answer.cells + r * result_cells(&request);

		for (int c = 0; c < request.columns; c++) {
			row[RESULT_NULLS_CELL] |= (int64_t)tuples.items[r].nulls[c] << c;
			row[RESULT_TUPLE_CELL + c] = tuples.items[r].values[c];
		}
		memcpy(row + RESULT_TUPLE_CELL + request.columns, tuples.items[r].measures,
		       request_measures(&request) * sizeof(int64_t));
	}
	free(tuples.items);
	return answer;
}

/* Seeded random requests over random shapes: every finisher, filter, order, condition and derivation, mixed. */
#include <stdio.h>

#include "program/totals.h"
#include "shapes.h"

#define ONE_OF(...) ((uint64_t[]){__VA_ARGS__})[random_below(sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))]
#define TESTS 4
#define BOUNDARIES_PER_TEST 4
#define EDGES 6

typedef struct Constants {
	int64_t boundaries[TESTS * BOUNDARIES_PER_TEST];
	int64_t edges[EDGES];
	int64_t ids[EDGES];
} Constants;

static bool chance(uint64_t one_in)
{
	return random_below(one_in) == 0;
}

static Shape random_shape(void)
{
	Shape shape;

	shape.distinct = ONE_OF(1, 2, 3, 17, 256, 257, 3000, 65536, 200000);
	shape.stride = ONE_OF(1, 1, 1, 3, 65536, 1 << 30, SCATTERED, UINT64_MAX);
	shape.least = (int64_t)ONE_OF(0, (uint64_t)-100, (uint64_t)INT64_MIN, INT64_MAX - 1, INT32_MAX);
	shape.hot_percent = (int)ONE_OF(0, 0, 30, 90);
	shape.null_percent = (int)ONE_OF(0, 0, 0, 1, 50, 100);
	shape.order = ONE_OF(SHUFFLED, SHUFFLED, ASCENDING, LATE);
	return shape;
}

static int64_t some_value(const Case *test, int column)
{
	return test->rows.columns[column].values[random_below(test->rows.count + 1)];
}

static void fill_ascending(const Case *test, int column, int64_t *values, int count)
{
	for (int filled = 0; filled < count; filled++) {
		int64_t value = some_value(test, column);
		int place = filled;

		for (; place > 0 && values[place - 1] > value; place--)
			values[place] = values[place - 1];
		values[place] = value;
	}
}

static void add_selection(Case *test, int inputs, Constants *constants)
{
	CountRequest *request = &test->spec.pass[0];

	test->spec.conditions = (Conditions){.test_count = TESTS, .boundary_count = TESTS * BOUNDARIES_PER_TEST};
	for (int t = 0; t < TESTS; t++) {
		Test *check = &test->spec.conditions.tests[t];

		check->first_boundary = t * BOUNDARIES_PER_TEST;
		check->boundaries = random_below(BOUNDARIES_PER_TEST + 1);
		check->input = random_below(inputs);
		check->null_passes = chance(2);
		check->on_pass = chance(2) ? STEP_ACCEPT : random_below(FIRST_TEST + t);
		check->on_fail = random_below(FIRST_TEST + t);
		fill_ascending(test, check->input, constants->boundaries + check->first_boundary, BOUNDARIES_PER_TEST);
	}
	request->where = random_below(FIRST_TEST + TESTS);
	for (int c = 0; c < request->columns; c++) {
		request->tuple[c].derivation.only_if = chance(3) ? random_below(FIRST_TEST + TESTS) : STEP_ACCEPT;
		request->tuple[c].derivation.shift = chance(5) ? random_below(64) : 0;
		request->tuple[c].derivation.constant = chance(10);
	}
	fill_ascending(test, request->tuple[0].input, constants->edges, EDGES);
	constants->edges[0] = INT64_MIN;
	for (int edge = 0; edge < EDGES; edge++)
		constants->ids[edge] = (int64_t)random_below(EDGES);
	if (chance(3) && !request->tuple[0].presence_only)
		request->tuple[0].derivation = (Derivation){.buckets = 1};
	test->data = (JobData){constants->boundaries, {{constants->edges, constants->ids, EDGES}}};
}

static void add_filter(const Case *test, CountRequest *request)
{
	int column = request->tuple[request->columns - 1].input;
	int64_t bounds[2];

	fill_ascending(test, column, bounds, 2);
	request->filter = (ValueFilter){chance(2) ? bounds[0] : INT64_MIN, INT64_MAX, 0, true, false};
	request->filter.hi = chance(2) ? bounds[1] : INT64_MAX;
	request->filter.ignore = some_value(test, column);
	request->filter.has_ignore = chance(2);
	request->bins = (Binning){request->filter.lo, (int64_t)ONE_OF(1, 7, 100000, INT64_MAX), false};
	request->bins.has_origin = chance(2);
}

static CountRequest random_request(const Case *test, int inputs)
{
	Finisher finisher = ONE_OF(FINISH_TUPLES, FINISH_TUPLES, FINISH_BINS, FINISH_SUMMARY, FINISH_SUMMARY,
	                           FINISH_SUMMARY, FINISH_MODES);
	CountRequest request =
	    request_for(finisher, finisher == FINISH_BINS ? 1 : (int)ONE_OF(1, 1, 1, 2, 2, 2, 3, MAX_TUPLE_COLUMNS));

	for (int c = 0; c < request.columns; c++) {
		request.tuple[c].input = random_below(inputs);
		request.tuple[c].descending = finisher != FINISH_BINS && chance(3);
		request.tuple[c].nulls_first = chance(3);
	}
	request.wanted = ONE_OF(ALL_MEASURES, MEASURE_BIT(MEASURE_DISTINCT), STREAMING_MEASURES,
	                        ALL_MEASURES & ~ARITHMETIC_MEASURES);
	request.tuple[request.columns - 1].presence_only = finisher == FINISH_SUMMARY && chance(8);
	if (finisher == FINISH_BINS || chance(4))
		add_filter(test, &request);
	if (chance(3)) {
		request.ranking =
		    (Ranking){true, finisher == FINISH_SUMMARY ? random_below(MEASURE_SUM_LOW + 1) : MEASURE_ROWS, false};
		request.ranking.ascending = chance(4);
		request.ranking.nulls_first = chance(2);
		request.wanted |=
		    request.ranking.measure >= MEASURE_MIN ? STREAMING_MEASURES : MEASURE_BIT(request.ranking.measure);
	}
	if (chance(request.ranking.active ? 1 : 6))
		request.limit = ONE_OF(0, 1, 10, 10, 1000, UINT64_MAX);
	return request;
}

static void run_random_case(int seed)
{
	Shape shapes[TEST_COLUMNS];
	Constants constants;
	char name[32];
	size_t rows;
	bool weighted;
	int inputs;
	Case test;

	seed_random(seed);
	snprintf(name, sizeof(name), "random case %d", seed);
	rows = quick ? ONE_OF(1, 33, 3000, 20000)
	             : ONE_OF(0, 1, 2, 33, 1024, 5000, 5000, 20000, 20000, 70001, chance(4) ? 280000 : 300);
	inputs = 1 + (int)random_below(3);
	weighted = chance(8);
	for (int c = 0; c < inputs; c++)
		shapes[c] = random_shape();
	shapes[inputs] = (Shape){1000, 1, 1 << 30};

	test = case_for(name, rows_of(shapes, inputs + weighted, rows), (CountRequest){0});
	test.spec.weighted = weighted;
	test.spec.pass[0] = random_request(&test, inputs);
	if (chance(3))
		add_selection(&test, inputs, &constants);
	test.batch_rows = ONE_OF(0, 0, 1 + rows / 3, 1 + rows / 70);
	test.fold_every = chance(3) ? 1 + rows / (test.batch_rows + 1) / 3 : 0;
	test.first_strategy = chance(2) ? STRATEGY_AUTO : random_below(STRATEGY_SORT + 1);
	check_case(&test);
	rows_free(&test.rows);
}

void test_random_requests(void)
{
	for (int seed = 1; seed <= (quick ? 40 : 600); seed++)
		run_random_case(seed);
}

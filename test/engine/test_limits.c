/* The edges of the arithmetic, of memory and of patience. */
#include <stdlib.h>

#include "shapes.h"

static void test_range_extremes(void)
{
	Shape every_smallint = {65536, INT16_MIN, 1, .order = ASCENDING};
	Shape least_and_greatest = {2, INT64_MIN, UINT64_MAX, .order = ASCENDING};
	Case tests[] = {
	    case_for("every smallint", rows_of(&every_smallint, 1, 65536), request_for(FINISH_TUPLES, 1)),
	    case_for("least and greatest bigint", rows_of(&least_and_greatest, 1, 2), request_for(FINISH_TUPLES, 1))};

	for (Case *test = tests; test < tests + 2; test++) {
		check_case(test);
		rows_free(&test->rows);
	}
}

/* One batch stands for them all, so that the test needs little memory. */
static void test_count_past_32_bits(void)
{
	const uint32_t batch_rows = 1 << 22;
	Case test = case_for("", rows_of(&(Shape){1, 42, 1}, 1, batch_rows), request_for(FINISH_SUMMARY, 1));
	int64_t row[MAX_RESULT_CELLS] = {0};
	EngineCall call = {0};
	JobAnswer answer = {0};
	size_t rows;
	EngineStatus status;
	EngineJob job;

	job_init(&job, engine, &test.spec);
	status = job_add_columns(&job, &call, test.rows.columns, batch_rows);
	for (int batch = 1; batch <= 1024 && status == ENGINE_OK; batch++)
		status = job_add_slice(&job, job.batches->vectors, batch < 1024 ? batch_rows : 5);
	if (status == ENGINE_OK && job_count(&job, &call, 0, &answer) == ENGINE_OK)
		job_answer_read(&answer, &call, row, 1, &rows);
	job_answer_release(&answer);
	expect(result_value(row, 0) == 42 &&
	           result_measure(&job.spec.pass[0], row, MEASURE_MODE_COUNT) == INT64_C(4294967301),
	       "one value 2^32 + 5 times: %lld", (long long)result_measure(&job.spec.pass[0], row, MEASURE_MODE_COUNT));
	job_release(&job);
	rows_free(&test.rows);
}

static bool count_down(void *checks_left)
{
	return --*(int *)checks_left < 0;
}

/* However early memory or patience runs out, the engine says so, keeps nothing, and answers the next time. */
static void test_giving_up(void)
{
	Shape shapes[] = {{50, 0, 1}, {20000, 0, 100003}};
	Case test = case_for("after giving up", rows_of(shapes, 2, 60001), request_for(FINISH_MODES, 2));
	EngineStatus status = ENGINE_OUT_OF_MEMORY;
	int attempts = 0;
	Answer answer;

	test.batch_rows = 20000;
	for (memory_limit = 1000; status == ENGINE_OUT_OF_MEMORY && memory_used == 0;
	     memory_limit += memory_limit / 2, attempts++) {
		status = engine_answer(&test, &(EngineCall){0}, &answer);
		free(answer.cells);
	}
	expect(status == ENGINE_OK && attempts > 1 && memory_used == 0, "running out of memory: status %d", status);
	check_case(&test);
	memory_limit = SIZE_MAX;

	status = ENGINE_CANCELLED;
	for (attempts = 0; status == ENGINE_CANCELLED && memory_used == 0; attempts += 1 + attempts / 8) {
		int checks_left = attempts;

		status = engine_answer(&test, &(EngineCall){.cancelled = count_down, .context = &checks_left}, &answer);
		free(answer.cells);
	}
	expect(status == ENGINE_OK && attempts > 1 && memory_used == 0, "cancelling: status %d", status);
	check_case(&test);
	rows_free(&test.rows);
}

/* The rows fit, but not beside the work of counting them all at once. */
static void test_counting_in_parts(void)
{
	Shape shapes[] = {{30, 0, SCATTERED}, {30, 0, SCATTERED}};
	Case test = case_for("counting in parts", rows_of(shapes, 2, 200000), request_for(FINISH_SUMMARY, 2));

	test.batch_rows = 10000;
	memory_limit = 5 << 20;
	check_case(&test);
	memory_limit = SIZE_MAX;
	rows_free(&test.rows);
}

static void check_spills(const Case *test)
{
	expect(check_case(test).strategies & STRATEGY_BIT(STRATEGY_SPILL), "%s: nothing was spilled", test->name);
}

/* Every finisher, over more runs than one merge takes, and over one slice whose counts do not fit. */
static void test_spilling(Finisher finisher, uint64_t top)
{
	Shape shapes[] = {{3, 0, 1, .null_percent = 5}, {1000000, 0, SCATTERED, .null_percent = 1}};
	int columns = finisher == FINISH_BINS ? 1 : 2;
	Case test = case_for("spilling many runs", rows_of(shapes + 2 - columns, columns, quick ? 30000 : 120000),
	                     request_for(finisher, columns));
	CountRequest *request = &test.spec.pass[0];

	request->filter.active = finisher == FINISH_BINS;
	request->bins.width = INT64_C(1) << 48;
	request->ranking.active = top > 0;
	request->limit = top ? top : UINT64_MAX;
	test.batch_rows = test.rows.count / (quick ? 20 : 2 * MERGE_WAYS + 5);
	test.fold_every = 1;
	check_spills(&test);

	test.name = "spilling one slice";
	test.batch_rows = test.fold_every = 0;
	memory_limit = test.rows.count * 16;
	check_spills(&test);
	memory_limit = SIZE_MAX;
	rows_free(&test.rows);
}

static void test_failing_to_spill(void)
{
	Case test = case_for("", rows_of(&(Shape){5000, 0, 1}, 1, 5000), request_for(FINISH_TUPLES, 1));
	EngineCall call = {0};
	Answer answer;

	test.fold_every = 1;
	test.spill_directory = "/dev/null/nowhere";
	expect(engine_answer(&test, &call, &answer) == ENGINE_SPILL_FAILED && call.error[0] && memory_used == 0,
	       "a file that cannot be made: %s", call.error);
	free(answer.cells);
	rows_free(&test.rows);
}

void test_limits(void)
{
	seed_random(2);
	test_range_extremes();
	test_giving_up();
	test_counting_in_parts();
	for (Finisher finisher = FINISH_TUPLES; finisher <= FINISH_MODES; finisher++)
		test_spilling(finisher, 0);
	test_spilling(FINISH_TUPLES, 10);
	test_spilling(FINISH_TUPLES, UINT64_MAX);
	test_failing_to_spill();
	if (!quick)
		test_count_past_32_bits();
}

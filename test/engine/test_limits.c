/* The edges of the arithmetic, of memory and of patience. */
#include <stdlib.h>

#include "shapes.h"

static void test_range_extremes(void)
{
	Shape every_smallint = {65536, INT16_MIN, 1, .order = ASCENDING};
	Shape least_and_greatest = {2, INT64_MIN, UINT64_MAX, .order = ASCENDING};
	Case *tests[] = {case_for("every smallint", rows_of(&every_smallint, 1, 65536), LISTS_VALUES),
	                 case_for("least and greatest bigint", rows_of(&least_and_greatest, 1, 2), LISTS_VALUES)};

	for (int t = 0; t < 2; t++) {
		check_case(tests[t]);
		case_free(tests[t]);
	}
}

/* More keys than a word has bits, and more states than a group can keep in a small shared memory. */
static void test_wide_program(void)
{
	Shape shapes[] = {{2, 0, 1, .null_percent = 10}, {3000, -1000, 1, .null_percent = 10}};
	Case *test = case_create("a wide program", rows_of(shapes, 2, 20000));

	for (int k = 0; k < TEST_KEYS - 1; k++)
		add_key(test, (OrderedValue){column(test, 0), k % 2, k % 3 == 0});
	for (int a = 0; a < TEST_AGGREGATES; a++) {
		uint32_t first = column(test, 1).first;

		emit_with_table(test, (Instruction){OP_TEST}, &(int64_t){20 * a - 1000}, 1);
		add_aggregate(test, a % AGGREGATE_KIND_COUNT, emitted_since(test, first));
	}
	check_case(test);
	test->batch_rows = 7000;
	test->fold_every = 1;
	check_case(test);
	case_free(test);
}

/* One batch stands for them all, so that the test needs little memory. */
static void test_count_past_32_bits(void)
{
	const uint32_t batch_rows = 1 << 22;
	Case *test = case_for("", rows_of(&(Shape){1, 42, 1}, 1, batch_rows), FINDS_MODE);
	int64_t row[4] = {0};
	EngineCall call = {0};
	JobAnswer answer = {0};
	size_t rows;
	EngineStatus status;
	EngineJob job;

	job_init(&job, engine, &test->program);
	status = job_add_columns(&job, &call, test->rows.columns, batch_rows);
	for (int batch = 1; batch <= 1024 && status == ENGINE_OK; batch++)
		status = job_add_slice(&job, job.batches->vectors, batch < 1024 ? batch_rows : 5);
	if (status == ENGINE_OK && job_evaluate(&job, &call, &test->program, &answer) == ENGINE_OK)
		job_answer_read(&answer, &call, 0, row, 1, &rows);
	job_answer_release(&answer);
	expect(row[1] == 42 && row[2] == INT64_C(4294967301), "one value 2^32 + 5 times: %lld", (long long)row[2]);
	job_release(&job);
	case_free(test);
}

static bool count_down(void *checks_left)
{
	return --*(int *)checks_left < 0;
}

/* However early memory or patience runs out, the engine says so, keeps nothing, and answers the next time. */
static void test_giving_up(void)
{
	Shape shapes[] = {{50, 0, 1}, {20000, 0, 100003}};
	Case *test = case_for("after giving up", rows_of(shapes, 2, 60001), LISTS_MODES);
	EngineStatus status = ENGINE_OUT_OF_MEMORY;
	int attempts = 0;
	Answer answer;

	test->batch_rows = 20000;
	for (memory_limit = 1000; status == ENGINE_OUT_OF_MEMORY && memory_used == 0;
	     memory_limit += memory_limit / 2, attempts++) {
		status = engine_answer(test, &(EngineCall){0}, &answer);
		free(answer.cells);
	}
	expect(status == ENGINE_OK && attempts > 1 && memory_used == 0, "running out of memory: status %d", status);
	check_case(test);
	memory_limit = SIZE_MAX;

	status = ENGINE_CANCELLED;
	for (attempts = 0; status == ENGINE_CANCELLED && memory_used == 0; attempts += 1 + attempts / 8) {
		int checks_left = attempts;

		status = engine_answer(test, &(EngineCall){.cancelled = count_down, .context = &checks_left}, &answer);
		free(answer.cells);
	}
	expect(status == ENGINE_OK && attempts > 1 && memory_used == 0, "cancelling: status %d", status);
	check_case(test);
	case_free(test);
}

/* The rows fit, but not beside the work of counting them all at once. */
static void test_counting_in_parts(void)
{
	Shape shapes[] = {{30, 0, SCATTERED}, {30, 0, SCATTERED}};
	Case *test = case_for("counting in parts", rows_of(shapes, 2, 200000), FINDS_MODE);

	test->batch_rows = 10000;
	memory_limit = 5 << 20;
	expect(check_case(test).strategies & STRATEGY_BIT(STRATEGY_MERGE), "%s: it fitted", test->name);
	memory_limit = SIZE_MAX;
	case_free(test);
}

static void check_spills(const Case *test)
{
	expect(check_case(test).strategies & STRATEGY_BIT(STRATEGY_SPILL), "%s: nothing was spilled", test->name);
}

/* Over more runs than one merge takes, and over one slice whose groups do not fit. */
static void test_spilling(Request request, uint64_t top, bool provisional)
{
	Shape few = {3, 0, 1, .null_percent = 5};
	Shape many = {1000000, 0, SCATTERED, .null_percent = 1};
	Case *test =
	    case_for("spilling many runs",
	             rows_of(request == TOTALS ? (Shape[]){many, few} : (Shape[]){few, many}, 2, quick ? 30000 : 60000),
	             request);

	if (top > 0) {
		add_order(test, (OrderedValue){column(test, (int)test->grouping.keys.count), .descending = true});
		test->grouping.limit = top;
	}
	test->provisional = provisional;
	test->batch_rows = test->rows.count / (quick ? 20 : 2 * MERGE_WAYS + 5);
	test->fold_every = 1;
	check_spills(test);

	test->provisional = false;
	test->name = "spilling one slice";
	test->batch_rows = test->fold_every = 0;
	memory_limit = test->rows.count * 16;
	check_spills(test);
	memory_limit = SIZE_MAX;
	case_free(test);
}

static void test_failing_to_spill(void)
{
	Case *test = case_for("", rows_of(&(Shape){5000, 0, 1}, 1, 5000), LISTS_VALUES);
	EngineCall call = {0};
	Answer answer;

	test->fold_every = 1;
	test->spill_directory = "/dev/null/nowhere";
	expect(engine_answer(test, &call, &answer) == ENGINE_SPILL_FAILED && call.error[0] && memory_used == 0,
	       "a file that cannot be made: %s", call.error);
	free(answer.cells);
	case_free(test);
}

void test_limits(void)
{
	seed_random(2);
	test_range_extremes();
	test_giving_up();
	test_counting_in_parts();
	test_wide_program();
	for (Request request = LISTS_VALUES; request <= EVERYTHING; request++)
		test_spilling(request, 0, request % 2);
	test_spilling(LISTS_VALUES, 10, true);
	test_spilling(TOTALS, UINT64_MAX, false);
	test_failing_to_spill();
	if (!quick)
		test_count_past_32_bits();
}

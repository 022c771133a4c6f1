/* Every strategy, and every overflow from one to the next, on data that the automatic choice must send there. */
#include "shapes.h"

#define BIT(name) STRATEGY_BIT(STRATEGY_##name)

typedef struct Path {
	uint32_t answered;
	uint32_t overflowed;
} Path;

typedef struct Scenario {
	const char *name;
	size_t rows;
	Request request;
	Shape shapes[2]; /* the value alone, or a group and a value */
	Path cpu;
	Path gpu; /* with any amount of shared memory from 64 kB */
} Scenario;

/* clang-format off */
static const Scenario scenarios[] = {
    {"small range", 100000, FINDS_MODE, {{1000, -500, 1, 0, 5}},
     {BIT(BINS)}, {BIT(BINS)}},
    {"small range, listed", 100000, LISTS_VALUES, {{9000, 7, 1, 50}},
     {BIT(BINS)}, {BIT(BINS)}},
    {"skewed", 100000, FINDS_MODE, {{11, 0, 100000000, 90}},
     {BIT(HASH)}, {BIT(HASH)}},
    {"skewed, 64 bits", 100000, LISTS_VALUES, {{1000, 0, SCATTERED, 90}},
     {BIT(HASH)}, {BIT(HASH)}},
    {"distinct count", 100000, COUNTS_DISTINCT, {{200000, -9, 1, 0, 3}},
     {BIT(BINS)}, {BIT(BITMAP)}},
    {"dense", 150001, FINDS_MODE, {{300000, 1, 1}},
     {BIT(BINS)}, {BIT(PARTITIONED_BINS), BIT(HASH)}},
    {"dense with a hot key", 150001, LISTS_VALUES, {{200000, 1, 1, 60, 9}},
     {BIT(BINS)}, {BIT(PARTITIONED_BINS), BIT(HASH)}},
    {"dense only at the end", 150001, FINDS_MODE, {{300000, 1, 1, .order = LATE}},
     {BIT(BINS)}, {BIT(PARTITIONED_BINS), BIT(HASH)}},
    {"distinct per group", 150001, COUNTS_DISTINCT, {{100, 0, 1, 0, 2}, {30000, 5, 1, 20, 4}},
     {BIT(PARTITIONED_HASH), BIT(HASH)}, {BIT(PARTITIONED_BITMAP), BIT(HASH)}},
    {"scattered", 150001, FINDS_MODE, {{60000, 0, 65536}},
     {BIT(PARTITIONED_HASH), BIT(HASH)}, {BIT(PARTITIONED_HASH), BIT(HASH)}},
    {"scattered, 64 bits, hot key", 150001, LISTS_VALUES, {{60000, 0, SCATTERED, 50}},
     {BIT(PARTITIONED_HASH), BIT(HASH)}, {BIT(PARTITIONED_HASH), BIT(HASH)}},
    {"keys of 65 bits", 30000, FINDS_MODE, {{500, 0, SCATTERED, 0, 10}},
     {BIT(HASHED_TOTALS)}, {BIT(HASHED_TOTALS)}},
    {"keys of 130 bits", 30000, EVERYTHING, {{40, 0, SCATTERED, 0, 10}, {40, 0, SCATTERED, 0, 10}},
     {BIT(HASHED_TOTALS)}, {BIT(HASHED_TOTALS)}},
    {"sums and extremes", 100001, TOTALS, {{300, 0, 1, 0, 3}, {90000, 0, SCATTERED, 0, 3}},
     {BIT(TOTALS)}, {BIT(TOTALS)}},
    {"one sum", 100000, TOTALS, {{3, INT64_MAX - 2, 1}},
     {BIT(TOTALS)}, {BIT(TOTALS)}},
    {"totals of many groups", 150001, TOTALS, {{20000, 0, 1, 30, 3}, {90000, -40000, 1, 0, 3}},
     {BIT(TOTALS)}, {BIT(TOTALS)}},
    {"totals of scattered groups", 150001, TOTALS, {{70000, 0, SCATTERED, 30}, {90000, 0, SCATTERED}},
     {BIT(HASHED_TOTALS)}, {BIT(HASHED_TOTALS)}},
    {"modes of many groups", 150001, LISTS_MODES, {{6000, 0, 1, 0, 1}, {7, 0, 1, 0, 30}},
     {BIT(BINS)}, {BIT(PARTITIONED_BINS), BIT(HASH)}},
    {"wide values per group", 30001, COUNTS_DISTINCT, {{7, 0, 1}, {100, 0, SCATTERED, 0, 5}},
     {BIT(HASHED_TOTALS)}, {BIT(DICTIONARY) | BIT(HASH)}},
    {"short arrays", 2100 * 33, LISTS_VALUES, {{2100, 1, 1, .order = ASCENDING}, {500, 0, 2001, 0, 5}},
     {BIT(PARTITIONED_HASH), BIT(HASH)}, {BIT(SHORT_GROUPS)}},
    {"longer arrays", 40 * 1000, FINDS_MODE, {{40, 1, 1, .order = ASCENDING}, {700, 0, 2001}},
     {BIT(PARTITIONED_HASH), BIT(HASH)}, {BIT(SHORT_GROUPS)}},
    {"groups out of order", 100 * 200, LISTS_VALUES, {{100, 1, 1}, {5, 0, 200001}},
     {BIT(HASH)}, {BIT(HASH), BIT(SHORT_GROUPS)}},
};

/* These need more distinct keys than one partition pass leaves room for, or than the dictionary holds. */
static const Scenario large_scenarios[] = {
    {"nearly all distinct", 3300000, FINDS_MODE, {{1 << 30, 0, 3}},
     {BIT(PARTITIONED_HASH), BIT(HASH)}, {BIT(PARTITIONED_HASH), BIT(HASH)}},
    {"nearly all distinct, listed", 3300000, LISTS_VALUES, {{1 << 30, 0, SCATTERED}},
     {BIT(PARTITIONED_HASH), BIT(HASH)}, {BIT(SORT), BIT(HASH) | BIT(PARTITIONED_HASH)}},
    {"a very large dense range", 4200000, FINDS_MODE, {{16500000, 0, 1}},
     {BIT(PARTITIONED_HASH), BIT(HASH)}, {BIT(PARTITIONED_BINS), BIT(HASH)}},
    {"a larger index", 3300000, LISTS_VALUES, {{3, 0, 1}, {1 << 30, 0, SCATTERED}},
     {BIT(HASHED_TOTALS)}, {BIT(HASHED_TOTALS)}},
    {"a larger dictionary", 2600000, COUNTS_DISTINCT, {{2, 0, 1}, {1 << 30, 0, SCATTERED}},
     {BIT(HASHED_TOTALS)}, {BIT(DICTIONARY) | BIT(PARTITIONED_BITMAP), BIT(HASH)}},
};
/* clang-format on */

static void check_path(const char *name, EngineCall call, Path path)
{
	expect(call.strategies == path.answered && call.overflowed == path.overflowed,
	       "%s: answered by %#x after %#x, not %#x after %#x", name, call.strategies, call.overflowed,
	       path.answered, path.overflowed);
}

/* Each takes any count of one-word keys, unless it overflows, so once forced it must answer or be seen to fail. */
static void check_forced(Case *test, bool has_plain_keys)
{
	static const Strategy general[] = {STRATEGY_HASH, STRATEGY_PARTITIONED_HASH, STRATEGY_SORT,
	                                   STRATEGY_HASHED_TOTALS};

	for (size_t i = 0; i < sizeof(general) / sizeof(general[0]); i++) {
		Strategy expected = has_plain_keys ? general[i] : STRATEGY_HASHED_TOTALS;
		EngineCall call;

		if (expected != general[i])
			continue;
		test->first_strategy = expected;
		call = check_case(test);
		expect(call.strategies == STRATEGY_BIT(expected) || (call.overflowed & STRATEGY_BIT(expected)),
		       "%s: answered by %#x, though %s was forced", test->name, call.strategies, strategy_name(expected));
	}
}

static void run_scenario(const Scenario *scenario, bool force_each)
{
	int columns = scenario->shapes[1].distinct ? 2 : 1;
	Case *test = case_for(scenario->name, rows_of(scenario->shapes, columns, scenario->rows), scenario->request);

	test->batch_rows = 33333;
	check_path(test->name, check_case(test), on_gpu ? scenario->gpu : scenario->cpu);
	if (force_each)
		check_forced(test, !(scenario->cpu.answered & (BIT(TOTALS) | BIT(HASHED_TOTALS))));
	case_free(test);
}

/* The inverse of a 64-bit multiplier, by Newton's method. */
static uint64_t inverse(uint64_t odd)
{
	uint64_t guess = odd;

	for (int round = 0; round < 5; round++)
		guess *= 2 - odd * guess;
	return guess;
}

/* Keys that the engine's partition hash, undone here, sends to one partition. */
static uint64_t colliding_key(uint64_t number)
{
	uint64_t wide = number * inverse(UINT64_C(0xD6E8FEB86659FD93));
	uint32_t narrow = (uint32_t)(number * inverse(0x27D4EB2F));

	if (on_gpu)
		return (uint32_t)((narrow ^ narrow >> 15 ^ narrow >> 30) * inverse(0xC2B2AE3D));
	return (wide ^ wide >> 32) * inverse(UINT64_C(0x9E3779B97F4A7C15));
}

static void test_one_full_partition(void)
{
	Case *test = case_for("one full partition", rows_create(1, 100000), FINDS_MODE);
	EngineCall call;

	/* A key is the value's distance from the least, which row 0 holds. */
	for (size_t row = 0; row < test->rows.count; row++)
		plain_put(&test->rows.columns[0], row, (int64_t)(colliding_key(row) + (uint64_t)INT64_MIN), false);
	call = check_case(test);
	check_path(test->name, call, (Path){BIT(SORT), BIT(HASH) | BIT(PARTITIONED_HASH)});
	expect((call.repartitions > 0) == on_gpu, "%s: %u passes ran twice", test->name, call.repartitions);
	case_free(test);
}

/* Multiplying keeps their trailing zeros, so a careless hash gives them few slots to choose from. */
static void test_powers_of_two(void)
{
	Case *test = case_for("powers of two", rows_create(1, 60000), LISTS_VALUES);

	for (size_t row = 0; row < test->rows.count; row++)
		plain_put(&test->rows.columns[0], row, (int64_t)(row < 50000 ? random_below(3000) : random_below(16) << 28),
		          false);
	check_path(test->name, check_case(test), (Path){BIT(HASH)});
	case_free(test);
}

static void test_segment_bounds(void)
{
	static const size_t sizes[] = {0, 1, 2, 31, 32, 33, 256, 257, 2048, 70001};

	for (size_t i = 0; i < 2 * sizeof(sizes) / sizeof(sizes[0]); i++) {
		Shape shapes[] = {{9, 0, SCATTERED, 0, i % 2 ? 10 : 0, ASCENDING}, {3, -1, 1, 80, i % 2 ? 30 : 0}};
		Case *test = case_for("segment bounds", rows_of(shapes, 2, sizes[i / 2]), FINDS_SEGMENT_BOUNDS);

		test->batch_rows = i % 2 ? 1000 : 0;
		check_path(test->name, check_case(test), (Path){test->rows.count ? BIT(SCAN) : 0});
		case_free(test);
	}
}

void test_strategies(void)
{
	seed_random(1);
	for (size_t i = 0; i < sizeof(scenarios) / sizeof(scenarios[0]); i++)
		run_scenario(&scenarios[i], !quick);
	for (size_t i = 0; on_gpu && !quick && i < sizeof(large_scenarios) / sizeof(large_scenarios[0]); i++)
		run_scenario(&large_scenarios[i], false);
	test_one_full_partition();
	test_powers_of_two();
	test_segment_bounds();
}

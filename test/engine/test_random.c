/* Seeded random programs over random shapes: every instruction, aggregate, filter and order, mixed. */
#include <stdio.h>
#include <stdlib.h>

#include "shapes.h"

#define ONE_OF(...) ((uint64_t[]){__VA_ARGS__})[random_below(sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))]
#define MOST_TABLE_ENTRIES 12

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

/* One that occurs in the column, or for a column of the results one that might. */
static int64_t some_value(const Case *test, int number, bool of_results)
{
	if (of_results && chance(2))
		return (int64_t)ONE_OF(0, 1, 2, 3, 20, 1000);
	return test->rows.columns[number % test->rows.column_count].values[random_below(test->rows.count + 1)];
}

static void emit_ascending(Case *test, Instruction instruction, int number, bool of_results)
{
	uint32_t size = ONE_OF(0, 1, 1, 1, 2, 2, 3, MOST_TABLE_ENTRIES);
	int64_t table[MOST_TABLE_ENTRIES];

	for (uint32_t filled = 0; filled < size; filled++) {
		int64_t value = some_value(test, number, of_results);
		uint32_t place = filled;

		for (; place > 0 && table[place - 1] > value; place--)
			table[place] = table[place - 1];
		table[place] = value;
	}
	emit_with_table(test, instruction, table, size);
}

/* Some give few numbers, as the classes of a ranking with many ties do. */
static IdMap random_map(void)
{
	uint32_t size = ONE_OF(0, 1, 3, 257, 3000, 3000, 200000, 200000);
	uint32_t numbers = chance(3) ? 1 + size / 50 : size;
	uint32_t *table = size ? malloc(size * sizeof(uint32_t)) : NULL;

	for (uint32_t id = 0; id < size; id++)
		table[id] = random_below(numbers);
	return (IdMap){.size = size, .host = table};
}

/* What a plan puts between a stored value and its comparison. */
static void emit_recoding(Case *test)
{
	if (chance(3)) {
		emit(test, (Instruction){OP_JOIN_ZEROS});
		return;
	}
	if (test->program.map_count < TEST_MAPS)
		test->maps[test->program.map_count++] = random_map();
	emit(test, (Instruction){OP_MAP, .operand = random_below(test->program.map_count)});
}

static void emit_condition(Case *test, int columns, bool of_results, int depth)
{
	for (uint64_t parts = ONE_OF(1, 1, 2); parts > 0; parts--) {
		int number = (int)random_below(columns);
		Instruction check = {OP_TEST, chance(2)};

		if (depth > 0 && chance(3)) {
			emit(test, (Instruction){OP_SAVE});
			emit_condition(test, columns, of_results, depth - 1);
			emit(test, (Instruction){OP_COMPLEMENT});
			continue;
		}
		check.inverted = chance(2);
		column(test, number);
		if (chance(8))
			emit_recoding(test);
		emit_ascending(test, check, number, of_results);
	}
}

static Expression random_condition(Case *test, int columns, bool of_results)
{
	uint32_t first = test->program.instruction_count;

	emit_condition(test, columns, of_results, 2);
	return emitted_since(test, first);
}

static Expression random_value(Case *test, int columns, bool of_results)
{
	uint32_t first = test->program.instruction_count;
	int number = (int)random_below(columns);
	int64_t origin = some_value(test, number, of_results);

	if (chance(5))
		emit_condition(test, columns, of_results, 1);
	column(test, number);
	switch (random_below(16)) {
	case 0:
		emit(test, (Instruction){OP_CONSTANT, .operand = random_below(3)});
		break;
	case 1:
		emit(test, (Instruction){OP_SHIFT, .operand = random_below(64)});
		break;
	case 2:
		emit_with_table(test, (Instruction){OP_BIN}, (int64_t[]){origin, (int64_t)ONE_OF(2, 7, 100000, INT64_MAX)},
		                2);
		break;
	case 3:
		emit_ascending(test, (Instruction){OP_SEARCH}, number, of_results);
		/* fall through */
	case 4:
		emit_with_table(test, (Instruction){OP_LOOK_UP}, (int64_t[]){5, origin, -3, 5, 0}, 5);
		break;
	case 5:
		/* Leaves -1 and 0, or numbers that lie in a map. */
		emit(test, (Instruction){OP_SHIFT, .operand = ONE_OF(6, 56, 63)});
		/* fall through */
	case 6:
	case 7:
		emit_recoding(test);
	}
	return emitted_since(test, first);
}

static OrderedValue randomly_ordered(Expression value)
{
	uint64_t flags = ONE_OF(0, 0, 0, 1, 1, 2, 3);

	return (OrderedValue){value, flags & 1, flags >> 1};
}

static void add_aggregates(Case *test, int inputs)
{
	Expression argument = random_value(test, inputs, false);
	bool only_summaries = chance(3);

	for (uint64_t count = ONE_OF(1, 1, 2, 3, 8); count > 0; count--) {
		argument = chance(3) ? random_value(test, inputs, false) : argument;
		add_aggregate(test,
		              only_summaries ? AGGREGATE_DISTINCT + random_below(3) : random_below(AGGREGATE_KIND_COUNT),
		              argument);
		test->aggregates[test->program.aggregate_count - 1].descending = chance(3);
	}
}

/* Like `v <> 0`, for the last column that is counted. */
static void ignore_a_value(Case *test, int inputs)
{
	Code code = program_code(&test->program);
	const Aggregate *first = &test->aggregates[0];
	int counted = expression_column(&code, first->kind >= AGGREGATE_DISTINCT || test->program.key_count == 0
	                                           ? first->argument
	                                           : test->keys[test->program.key_count - 1].value);
	int number = counted >= 0 ? counted : (int)random_below(inputs);
	int64_t value = some_value(test, number, false);
	uint32_t start = column(test, number).first;

	emit_with_table(test, (Instruction){OP_TEST, .inverted = true},
	                (int64_t[]){value, (int64_t)((uint64_t)value + 1)}, value < INT64_MAX ? 2 : 1);
	test->program.filter = emitted_since(test, start);
}

static void add_random_grouping(Case *test, int inputs)
{
	Grouping *grouping = &test->grouping;
	bool counts_rows = chance(2);
	int outputs;

	for (uint64_t keys = ONE_OF(0, 0, 1, 1, 1, 1, 2, 2, 3, 9); keys > 0; keys--)
		add_key(test, randomly_ordered(random_value(test, inputs, false)));
	if (counts_rows)
		add_aggregate(test, AGGREGATE_COUNT, (Expression){0});
	if (!counts_rows || chance(4))
		add_aggregates(test, inputs);
	if (chance(5))
		ignore_a_value(test, inputs);
	else if (chance(3))
		test->program.filter = random_condition(test, inputs, false);
	grouping->only_modes = counts_rows && grouping->keys.count > 0 && chance(5);
	if (grouping->only_modes)
		return;
	outputs = result_columns(&test->program, 0);
	if (chance(5))
		grouping->having = random_condition(test, outputs, true);
	if (counts_rows && chance(3))
		add_order(test, (OrderedValue){column(test, (int)grouping->keys.count), .descending = true});
	for (uint64_t entries = ONE_OF(0, 0, 0, 1, 2); entries > 0; entries--)
		add_order(test, randomly_ordered(random_value(test, outputs, true)));
	if (chance(grouping->order.count > 0 ? 1 : 6))
		grouping->limit = ONE_OF(0, 1, 10, 10, 1000, UINT64_MAX);
}

static void run_random_case(int seed)
{
	Shape shapes[TEST_COLUMNS];
	char name[32];
	size_t rows;
	bool weighted;
	int inputs;
	Case *test;

	seed_random(seed);
	snprintf(name, sizeof(name), "random case %d", seed);
	rows = quick ? ONE_OF(1, 33, 3000, 20000)
	             : ONE_OF(0, 1, 2, 33, 1024, 5000, 5000, 20000, 20000, 70001, chance(6) ? 280000 : 300);
	inputs = 1 + (int)random_below(3);
	weighted = chance(8);
	for (int c = 0; c < inputs; c++)
		shapes[c] = random_shape();
	shapes[inputs] = (Shape){1000, 1, 1 << 20};

	test = case_create(name, rows_of(shapes, inputs + weighted, rows));
	test->program.weighted = weighted;
	add_random_grouping(test, inputs);
	test->provisional = chance(4);
	test->batch_rows = ONE_OF(0, 0, 1 + rows / 3, 1 + rows / 70);
	test->fold_every = chance(4) ? 1 + rows / (test->batch_rows + 1) / 3 : 0;
	test->first_strategy = chance(2) ? STRATEGY_AUTO : random_below(STRATEGY_HASHED_TOTALS + 1);
	check_case(test);
	case_free(test);
}

void test_random_programs(void)
{
	for (int seed = 1; seed <= (quick ? 60 : 900); seed++)
		run_random_case(seed);
}

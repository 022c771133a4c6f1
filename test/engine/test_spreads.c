/* Seeded random sides, spread by the engine and then gathered from by the rows of a job. */
#include <stdlib.h>
#include <string.h>

#include "engine/batch.h"
#include "harness.h"

enum {
	KEY,
	VALUE,
	COUNT,
	SIDE_COLUMNS
};

/* The job's rows have every key of the tables, and this many on either side. */
#define MARGIN 3
#define FIRST_KEY (-40)

typedef struct Side {
	Rows rows;
	uint32_t places;
	uint32_t *places_of_ids; /* NULL unless its keys are ids */
	int64_t *rows_by_place;  /* the first row there, or -1 */
	HeldTable tables[SIDE_COLUMNS];
	SpreadOutcome expected;
} Side;

/* Rows that share a place have the same value, since any of them may win it. */
static void put_row(Side *side, size_t row, bool may_repeat, int width)
{
	uint32_t place = may_repeat ? random_below(side->places + MARGIN) : (side->rows.count - 1 - row) * 2;
	bool key_is_null = random_below(9) == 0;
	int64_t count = may_repeat && random_below(side->rows.count) == 0 ? 2 : 1;

	if (side->places_of_ids)
		side->places_of_ids[row] = place = random_below(9) ? place : NO_PLACE;
	plain_put(&side->rows.columns[KEY], row, side->places_of_ids ? (int64_t)row : (int64_t)place + FIRST_KEY,
	          key_is_null);
	plain_put(&side->rows.columns[VALUE], row, (int64_t)(hash_word(place) >> (65 - 8 * width)) - 7, place % 7 == 3);
	plain_put(&side->rows.columns[COUNT], row, count, false);
	if (key_is_null || place >= side->places)
		return;
	side->expected.keys_repeat |= side->rows_by_place[place] >= 0 || count > 1;
	side->expected.filled_places += side->rows_by_place[place] < 0;
	side->rows_by_place[place] = (int64_t)row;
}

static Side random_side(void)
{
	static const uint32_t row_counts[] = {1, 2, 33, 700, 9001};
	uint32_t count = row_counts[random_below(sizeof(row_counts) / sizeof(*row_counts))];
	Side side = {rows_create(SIDE_COLUMNS, count), 1 + random_below(3 * (uint64_t)count),
	             random_below(2) ? calloc(count, sizeof(uint32_t)) : NULL};
	int64_t first_key = side.places_of_ids ? 0 : FIRST_KEY;
	bool may_repeat = random_below(2);
	int width = 1 << random_below(4);

	side.rows_by_place = memset(malloc(side.places * sizeof(int64_t)), -1, side.places * sizeof(int64_t));
	for (size_t row = 0; row < count; row++)
		put_row(&side, row, may_repeat, width);
	side.tables[VALUE] = (HeldTable){NULL, first_key, -7, side.rows.columns[VALUE].range, side.places, width};
	side.tables[COUNT] = (HeldTable){NULL, first_key, 0, {0, 0}, side.places, 1};
	side.tables[VALUE].range.has_nulls = side.tables[COUNT].range.has_nulls = true;
	return side;
}

static void spread_side(Side *side, size_t bytes, int seed)
{
	uint32_t count = side->rows.count;
	Spreading spreading = {NULL, side->tables, bytes, COUNT, count};
	size_t map_bytes = count * sizeof(uint32_t);
	SpreadOutcome outcome = {0};
	EngineCall call = {0};
	EngineBatch *batch;
	void *map;

	batch_from_columns(engine, &call, side->rows.columns, SIDE_COLUMNS, count, &batch);
	spreading.columns = batch->vectors;
	engine->ops->allocate(engine, &call, map_bytes, &map);
	if (side->places_of_ids) {
		engine->ops->upload(engine, &call, map, side->places_of_ids, map_bytes);
		spreading.ids = (IdMap){.size = count, side->places_of_ids, map};
	}
	expect(engine->ops->spread(engine, &call, &spreading, &outcome) == ENGINE_OK &&
	           outcome.filled_places == side->expected.filled_places &&
	           outcome.keys_repeat == side->expected.keys_repeat,
	       "spread %d: %u places for %u, and keys repeat %u", seed, outcome.filled_places,
	       side->expected.filled_places, outcome.keys_repeat);
	engine->ops->release(engine, map, map_bytes);
	batches_release(engine, batch);
}

/* A row of the answer has the key, what each table has for it, and what a table that the job lacks has. */
static bool is_right(const Side *side, size_t row, const int64_t *cells)
{
	const PlainColumn *values = &side->rows.columns[VALUE];
	int64_t match = row - MARGIN < side->places ? side->rows_by_place[row - MARGIN] : -1;
	int64_t expected[SIDE_COLUMNS + 2] = {0};

	row_put(expected, SIDE_COLUMNS + 1, KEY, side->tables[COUNT].first_key + (int64_t)row - MARGIN, false);
	row_put(expected, SIDE_COLUMNS + 1, VALUE, match < 0 ? 0 : values->values[match],
	        match < 0 || values->nulls[match]);
	row_put(expected, SIDE_COLUMNS + 1, COUNT, 0, match < 0);
	row_put(expected, SIDE_COLUMNS + 1, SIDE_COLUMNS, 0, true);
	return memcmp(cells, expected, sizeof(expected)) == 0;
}

static void gather_from(const Side *side, int seed)
{
	Case *test = case_create("gather", rows_create(1, side->places + 2 * MARGIN));
	Step steps[1 + 2 * SIDE_COLUMNS] = {{.kind = STEP_LOAD}};
	EngineCall call = {0};
	EngineStatus status;
	Answer answer;
	size_t row;

	for (row = 0; row < test->rows.count; row++)
		plain_put(test->rows.columns, row, side->tables[COUNT].first_key + (int64_t)row - MARGIN, false);
	test->program.steps = steps;
	test->program.step_count = 1;
	test->program.held = side->tables;
	test->program.held_count = SIDE_COLUMNS;
	add_key(test, (OrderedValue){column(test, 0)});
	for (int table = VALUE; table <= SIDE_COLUMNS; table++) {
		steps[test->program.step_count++] = (Step){.table = table, .kind = STEP_GATHER, .result = 1};
		steps[test->program.step_count++] = (Step){.kind = STEP_STORE, .operands = {1, 1, 1}};
		add_aggregate(test, AGGREGATE_MAX, column(test, table));
	}
	status = engine_answer(test, &call, &answer);
	for (row = 0; row < answer.rows && is_right(side, row, answer.cells + row * row_cells(SIDE_COLUMNS + 1));)
		row++;
	expect(program_is_valid(&test->program) && status == ENGINE_OK && row == test->rows.count,
	       "gather %d: status %d %s, row %zu is wrong", seed, status, call.error, row);
	free(answer.cells);
	case_free(test);
}

void test_random_spreads(void)
{
	for (int seed = 1; seed <= (quick ? 12 : 120); seed++) {
		Side side;
		size_t presence_bytes;
		size_t bytes;

		seed_random(seed);
		side = random_side();
		presence_bytes = ((size_t)side.places + 7) / 8 * 8;
		bytes = presence_bytes * (1 + side.tables[VALUE].width);
		engine->ops->allocate(engine, &(EngineCall){0}, bytes, &side.tables[COUNT].entries);
		side.tables[VALUE].entries = (char *)side.tables[COUNT].entries + presence_bytes;
		spread_side(&side, bytes, seed);
		gather_from(&side, seed);
		engine->ops->release(engine, side.tables[COUNT].entries, bytes);
		case_free(case_create("side", side.rows));
		free(side.places_of_ids);
		free(side.rows_by_place);
	}
}

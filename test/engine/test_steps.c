/* Seeded random steps of every kind. Each row is a group of its own, with the value and the status of each step. */
#include <float.h>
#include <stdlib.h>

#include "harness.h"

#define RANDOM_STEPS 24
#define MOST_ENTRIES 40
/* A step comes with two constants at most, its status, and a store for each of the two. */
#define MOST_STEPS (6 * (RANDOM_STEPS + TEST_COLUMNS))
#define STATUS_REGISTER 0

typedef enum Sort {
	INTEGER,
	FLOAT8,
	FLOAT4,
	UNSET
} Sort;

/* The first is the row's number. */
static const Sort column_sorts[TEST_COLUMNS] = {INTEGER, INTEGER, INTEGER, FLOAT8, FLOAT8, FLOAT4};

typedef struct Draft {
	Case *test;
	Step steps[MOST_STEPS];
	int64_t tables[RANDOM_STEPS * MOST_ENTRIES];
	Sort sorts[MAX_REGISTERS];
	int registers; /* that it may use: the GPU has another kernel for many than for few */
	int latest;    /* the register that was written last */
} Draft;

/* By kind: how many rows gave a value, and how many did not. */
static size_t outcomes[STEP_KIND_COUNT][2];

/* The higher the spread, the wider its ranges, up to the ends of each sort. */
static int64_t random_value(Sort sort, uint64_t spread)
{
	static const int64_t integers[] = {INT64_MIN,  INT64_MIN + 1, INT64_MAX,   INT32_MIN,
	                                   3037000499, 3037000500,    -3037000500, (INT64_C(1) << 53) + 1};
	static const double floats[] = {0,      INFINITY, NAN,     DBL_MAX,  0x1p-1074, 0x1p-537, 0x1p-538,
	                                0x1p63, 0x1p512,  FLT_MAX, 0x1p-149, 0x1p-150,  0x1p128,  0x1p63 - 1024};
	uint64_t level = random_below(spread + 1);
	int64_t small = level == 0 ? 1 + (int64_t)random_below(9) : (int64_t)random_below(41) - 20;
	double number = level < 2    ? (double)small / 2
	                : level == 2 ? ldexp((double)(int64_t)random_below(0), (int)random_below(80) - 90)
	                : level == 3 ? ldexp((double)(int64_t)random_below(0), (int)random_below(2090) - 1137)
	                             : copysign(floats[random_below(sizeof(floats) / sizeof(*floats))], (double)small);

	if (sort != INTEGER)
		return sort == FLOAT8 ? naive_float8_code(number) : naive_float4_code((float)number);
	return level < 2   ? small
	       : level < 4 ? (int64_t)random_below(0) >> (level == 2 ? 36 : random_below(40))
	                   : integers[random_below(sizeof(integers) / sizeof(*integers))];
}

static Rows random_rows(size_t count)
{
	Rows rows = rows_create(TEST_COLUMNS, count);

	for (int c = 0; c < TEST_COLUMNS; c++) {
		uint64_t spread = random_below(6);
		/* Rare NULLs leave long stretches without any. */
		uint64_t null_in = random_below(2) ? UINT64_MAX : random_below(2) ? 4 : 1000;

		for (size_t row = 0; row < count; row++)
			plain_put(&rows.columns[c], row, c == 0 ? (int64_t)row : random_value(column_sorts[c], spread),
			          c > 0 && random_below(null_in) == 0);
	}
	return rows;
}

static uint8_t random_operand(const Draft *draft, Sort sort)
{
	int found = random_below(3) ? (int)random_below(draft->registers) : draft->latest;

	while (draft->sorts[found] != sort)
		found = (int)random_below(draft->registers);
	return (uint8_t)found;
}

static void append(Draft *draft, Step step)
{
	draft->steps[draft->test->program.step_count++] = step;
}

/* Its register may be an operand's. Those of the columns stay, so that each sort has one. */
static void add_step(Draft *draft, Step step, Sort sort)
{
	step.result = step.kind == STEP_LOAD ? (uint64_t)step.constant + 1
	                                     : TEST_COLUMNS + 1 + random_below(draft->registers - TEST_COLUMNS - 3);
	draft->sorts[draft->latest = step.result] = sort;
	append(draft, step);
	append(draft, (Step){.kind = STEP_STORE, .operands = {step.result, step.result, step.result}});
	append(draft, (Step){.kind = STEP_STATUS, STATUS_REGISTER, {step.result, step.result, step.result}});
	append(draft, (Step){.kind = STEP_STORE, .operands = {STATUS_REGISTER, STATUS_REGISTER, STATUS_REGISTER}});
}

static void add_table(Draft *draft, Step *step)
{
	Program *program = &draft->test->program;
	Vector table = {draft->tables + program->table_words};

	step->table = program->table_words;
	step->entries = random_below(MOST_ENTRIES + 1);
	step->width = table.width = step->kind == STEP_SEARCH ? 8 : 1 << random_below(4);
	step->constant = step->kind == STEP_SEARCH ? 0 : (int64_t)random_below(30) - 25;
	step->status =
	    random_below(2) ? 1 + random_below(2) : STATUS_FAULT + 1 + random_below(LAST_STATUS - STATUS_FAULT);
	for (int64_t e = 0, ascending = -30, least = (int64_t)random_below(4) - 3; e < step->entries; e++) {
		ascending += (int64_t)random_below(4) << (random_below(8) ? 0 : random_below(54));
		vector_set(&table, e,
		           step->kind == STEP_SEARCH ? ascending
		           : random_below(8)         ? least + (int64_t)random_below(9)
		                                     : (int64_t)(random_below(0) >> (65 - 8 * step->width)),
		           false);
	}
	program->table_words += (step->entries * step->width + 7) / 8;
}

static int operands_of(int kind)
{
	if (kind == STEP_CHOOSE || kind == STEP_WITHIN)
		return 3;
	return kind == STEP_AND || (kind >= STEP_EQUAL && kind <= STEP_FLOOR_DIVIDE) ||
	               (kind >= STEP_FLOAT_ADD && kind <= STEP_FLOAT_DIVIDE)
	           ? 2
	           : 1;
}

static void add_random_step(Draft *draft)
{
	Step step = {.kind = random_below(STEP_LOAD)};
	Sort taken = step.kind < STEP_WIDEN ? INTEGER : step.kind == STEP_WIDEN ? FLOAT4 : FLOAT8;
	Sort given = step.kind < STEP_TO_FLOAT || step.kind == STEP_TO_INTEGER || step.kind >= STEP_BIT_PLACE ? INTEGER
	             : step.kind == STEP_NARROW                                                               ? FLOAT4
	                                                                                                      : FLOAT8;

	if (step.kind == STEP_CONSTANT || step.kind == STEP_CHOOSE)
		given = random_below(UNSET);
	for (int o = 0; o < 3; o++)
		step.operands[o] = o >= operands_of(step.kind)
		                       ? step.operands[o - 1]
		                       : random_operand(draft, step.kind == STEP_CHOOSE && o > 0 ? given : taken);
	if (step.kind == STEP_CONSTANT) {
		step.constant = random_value(given, 5);
		step.status = random_below(5) ? STATUS_VALUE : 1 + random_below(2);
	} else if (step.kind >= STEP_LOOK_UP && step.kind <= STEP_SEARCH)
		add_table(draft, &step);
	else if (step.kind == STEP_ROUND || step.kind == STEP_BIT_PLACE)
		step.constant = (int64_t)random_below(step.kind == STEP_ROUND ? ROUND_TO_ZERO + 1 : 2);
	for (int o = 1; step.kind == STEP_FLOAT_DIGIT && o < 3; o++) {
		uint64_t place = random_below(4) ? 1000 + random_below(80) : random_below(FLOAT_PLACES);

		step.operands[o] = draft->registers - o;
		append(draft, (Step){(int64_t)(o == 1 ? place : 1 + random_below(62)), .kind = STEP_CONSTANT,
		                     .result = step.operands[o]});
	}
	add_step(draft, step, given);
}

/* What the backend relies on to leave a step out, or a probe. */
static bool is_foreseen(Outlook outlook, Register result)
{
	return result.status == STATUS_VALUE  ? outlook.range.min <= result.value && result.value <= outlook.range.max
	       : result.status == STATUS_NULL ? outlook.range.has_nulls
	                                      : outlook.faults & (result.status == STATUS_FAULT ? MAY_FAIL : MAY_LACK);
}

static void foresee(const Draft *draft, Outlook *by_step)
{
	Outlook registers[MAX_REGISTERS] = {0};

	for (uint32_t s = 0; s < draft->test->program.step_count; s++) {
		const Step *step = &draft->steps[s];

		if (step->kind != STEP_STORE)
			by_step[s] = registers[step->result] =
			    step->kind == STEP_LOAD ? (Outlook){draft->test->rows.columns[step->constant].range}
			                            : step_outlook(step, draft->tables, registers[step->operands[0]],
			                                           registers[step->operands[1]], registers[step->operands[2]]);
	}
}

/* The first step at which the row's cells or an outlook are wrong; NULL if there is none. */
static const Step *wrong_step(const Draft *draft, const Outlook *outlooks, size_t row, const int64_t *cells)
{
	const Program *program = &draft->test->program;
	Register registers[MAX_REGISTERS] = {0};
	int column = 1;

	for (const Step *step = draft->steps; step < draft->steps + program->step_count; step++) {
		const PlainColumn *input = &draft->test->rows.columns[step->kind == STEP_LOAD ? step->constant : 0];
		Register result = registers[step->operands[0]];

		if (step->kind == STEP_STORE) {
			if (row_is_null(cells, result_columns(program, 0), column) != (result.status != STATUS_VALUE) ||
			    (result.status == STATUS_VALUE && cells[column] != result.value))
				return step->operands[0] == STATUS_REGISTER ? step - 3 : step - 1;
			column++;
			continue;
		}
		registers[step->result] = result = step->kind == STEP_LOAD
		                                       ? (Register){input->values[row], input->nulls[row]}
		                                       : naive_step(step, draft->tables, registers);
		outcomes[step->kind][result.status != STATUS_VALUE]++;
		if (!is_foreseen(outlooks[step - draft->steps], result))
			return step;
	}
	return NULL;
}

static void check_draft(const Draft *draft, int seed)
{
	const Case *test = draft->test;
	size_t width = row_cells(result_columns(&test->program, 0));
	Outlook outlooks[MOST_STEPS];
	const Step *wrong = NULL;
	EngineCall call = {0};
	Answer answer;
	EngineStatus status = engine_answer(test, &call, &answer);
	size_t row = 0;

	foresee(draft, outlooks);
	while (row < answer.rows && answer.cells[row * width] == (int64_t)row &&
	       !(wrong = wrong_step(draft, outlooks, row, answer.cells + row * width)))
		row++;
	expect(program_is_valid(&test->program) && status == ENGINE_OK && answer.rows == test->rows.count &&
	           row == answer.rows && memory_used == 0,
	       "random steps %d: status %d %s, %zu rows for %zu, row %zu is wrong at a step of kind %d", seed, status,
	       call.error, answer.rows, test->rows.count, row, wrong ? wrong->kind : -1);
	free(answer.cells);
}

static void run_random_steps(int seed)
{
	static const size_t row_counts[] = {1, 2, 33, 257, 700, 700, 2100};
	Draft draft = {.registers = seed % 3 ? 16 : MAX_REGISTERS};
	Computation computation;
	Case *test;

	seed_random(seed);
	draft.test = test = case_create(
	    "steps", random_rows(seed % 100 ? row_counts[random_below(sizeof(row_counts) / sizeof(size_t))] : 70001));
	test->program.steps = draft.steps;
	test->program.tables = draft.tables;
	for (int r = 0; r < MAX_REGISTERS; r++)
		draft.sorts[r] = UNSET;
	for (int c = 0; c < TEST_COLUMNS; c++)
		add_step(&draft, (Step){c, .kind = STEP_LOAD}, column_sorts[c]);
	for (int s = 0; s < RANDOM_STEPS; s++)
		add_random_step(&draft);
	add_key(test, (OrderedValue){column(test, 0)});
	computation = program_computation(&test->program);
	for (uint32_t c = 0; c < computed_columns(&computation); c++)
		add_aggregate(test, AGGREGATE_MAX, column(test, TEST_COLUMNS + (int)c));
	add_order(test, (OrderedValue){column(test, 0)});
	test->provisional = random_below(2);
	test->batch_rows = random_below(2) ? 0 : 1 + test->rows.count / 3;
	test->fold_every = random_below(4) == 0;
	check_draft(&draft, seed);
	case_free(test);
}

void test_random_steps(void)
{
	memset(outcomes, 0, sizeof(outcomes));
	for (int seed = 1; seed <= (quick ? 40 : 600); seed++)
		run_random_steps(seed);
	for (int kind = 0; kind <= STEP_LOAD; kind++)
		expect(outcomes[kind][0] > 0 && (outcomes[kind][1] > 0 || kind == STEP_STATUS),
		       "steps of kind %d gave %zu values, and %zu NULLs and faults", kind, outcomes[kind][0],
		       outcomes[kind][1]);
}

/* The ways share little code after the scan, so each checks the others. */
#include "run_program.h"

#include <stdlib.h>

#include "engine/job.h"

#define BATCHES 2
#define MOST_BATCH_ROWS 12

typedef enum Way {
	AT_ONCE,
	FOLDED,
	PROVISIONAL,
	PROVISIONAL_FOLDED,
	WAY_COUNT
} Way;

typedef struct Memory {
	int allocations;
	int failing_allocation;
	size_t reserved;
} Memory;

typedef struct Outcome {
	EngineStatus status;
	uint64_t checksum;
} Outcome;

static void *allocate(void *context, size_t bytes)
{
	Memory *memory = context;

	return ++memory->allocations == memory->failing_allocation ? NULL : malloc(bytes);
}

static void release(void *context, void *memory)
{
	free(memory);
}

static bool reserve(void *context, size_t bytes)
{
	((Memory *)context)->reserved += bytes;
	return true;
}

static void unreserve(void *context, size_t bytes)
{
	((Memory *)context)->reserved -= bytes;
}

/* One seed in eight gives weights that no backend would send. */
static bool has_sound_weights(uint8_t seed)
{
	return seed % 8 != 7;
}

/* The columns are in turn narrow, middling and as wide as can be. */
static void put_value(PlainColumn *column, const Program *program, uint32_t number, size_t row, uint64_t random,
                      uint8_t seed)
{
	static const int64_t values[][4] = {{0, 1, 3, 4}, {-5, 3, 200, 70000}, {INT64_MIN, -1, 7, INT64_MAX}};

	if (program->weighted && number == program->columns - 1 && has_sound_weights(seed))
		plain_put(column, row, (int64_t)(1 + (random >> 62)), false);
	else
		plain_put(column, row, values[(number + seed / 64) % 3][random >> 62],
		          seed & 16 && (random >> 40) % 4 == 0);
}

static EngineStatus add_batch(EngineJob *job, EngineCall *call, uint8_t seed, int batch)
{
	static int64_t values[MAX_INPUT_COLUMNS][MOST_BATCH_ROWS];
	static uint8_t nulls[MAX_INPUT_COLUMNS][MOST_BATCH_ROWS];
	static PlainColumn columns[MAX_INPUT_COLUMNS];
	uint32_t rows = MOST_BATCH_ROWS - seed % (MOST_BATCH_ROWS + 1);
	uint64_t random = seed * BATCHES + batch;

	for (uint32_t c = 0; c < job->program.columns; c++) {
		columns[c] = (PlainColumn){values[c], nulls[c], empty_range()};
		for (size_t row = 0; row < rows; row++) {
			nulls[c][row] = 0;
			random = hash_word(random + 1);
			put_value(&columns[c], &job->program, c, row, random, seed);
		}
	}
	return job_add_columns(job, call, columns, rows);
}

static uint64_t hash_row(uint64_t hash, const int64_t *row, size_t width)
{
	for (size_t cell = 0; cell < width; cell++)
		hash = hash_word(hash + 1 + (uint64_t)row[cell]);
	return hash;
}

/* A list of modes or percentiles may keep further rows, so it stays out of the checksum. */
static void read_result(JobAnswer *answer, EngineCall *call, uint32_t result, Outcome *outcome)
{
	const Program *program = &answer->program;
	bool is_exact = program->grouping_count == 0 || !may_leave_out_rows(&program->groupings[result]);
	size_t width = row_cells(result_columns(program, result));
	size_t most_rows = job_answer_page_rows(answer, result) < 5 ? job_answer_page_rows(answer, result) : 5;
	int64_t *cells = malloc(most_rows * width * sizeof(int64_t) + 1);
	size_t rows;

	while ((outcome->status = job_answer_read(answer, call, result, cells, most_rows, &rows)) == ENGINE_OK &&
	       rows > 0)
		for (const int64_t *row = cells; is_exact && row < cells + rows * width; row += width)
			outcome->checksum = program->unordered ? outcome->checksum + hash_row(result, row, width)
			                                       : hash_row(outcome->checksum, row, width);
	free(cells);
}

static void evaluate(EngineJob *job, EngineCall *call, const Program *program, Outcome *outcome)
{
	JobAnswer answer;

	*outcome = (Outcome){job_evaluate(job, call, program, &answer)};
	for (uint32_t result = 0; outcome->status == ENGINE_OK && result < program_results(program); result++)
		read_result(&answer, call, result, outcome);
	job_answer_release(&answer);
}

static Outcome run(const Program *program, Way way, uint8_t seed, int failing_allocation)
{
	Memory memory = {0};
	Engine *engine = cpu_engine_open(&(EngineMemory){allocate, release, reserve, unreserve, &memory}, 1);
	Program opening = *program;
	Outcome outcome = {ENGINE_OK};
	EngineCall call = {0};
	EngineJob job;

	memory = (Memory){.failing_allocation = failing_allocation};
	if (way >= PROVISIONAL) {
		opening.kind = PROGRAM_PROVISIONAL;
		opening.grouping_count = 0;
	}
	job_init(&job, engine, &opening);
	for (int batch = 0; batch < BATCHES && outcome.status == ENGINE_OK; batch++) {
		outcome.status = add_batch(&job, &call, seed, batch);
		if (outcome.status == ENGINE_OK && batch == 0 && (way == FOLDED || way == PROVISIONAL_FOLDED))
			outcome.status = job_fold(&job, &call);
	}
	/* As a probe and then the finish. The service refuses what the job does not accept. */
	if (way < PROVISIONAL ? program->kind != PROGRAM_PROVISIONAL : job_accepts(&job, program))
		for (int times = way < PROVISIONAL ? 1 : 2; times > 0 && outcome.status == ENGINE_OK; times--)
			evaluate(&job, &call, program, &outcome);
	job_release(&job);
	engine->ops->close(engine);
	if (memory.reserved != 0)
		abort();
	return outcome;
}

/* Counting the distinct rows first adds their weights up, which an expression that reads the weights would see. */
static bool must_agree(const Program *program, Way way, uint8_t seed)
{
	if (program->weighted && (!has_sound_weights(seed) || way == PROVISIONAL_FOLDED))
		return false;
	return way < PROVISIONAL || program->kind == PROGRAM_FINAL;
}

void run_program(const Program *program, uint8_t seed, uint8_t failing_allocation)
{
	Outcome expected = run(program, AT_ONCE, seed, 0);
	Way failing_way = failing_allocation % WAY_COUNT;
	Outcome outcome;

	for (Way way = FOLDED; way < WAY_COUNT; way++) {
		outcome = run(program, way, seed, 0);
		if (expected.status != ENGINE_OK || outcome.status != ENGINE_OK ||
		    (must_agree(program, way, seed) && outcome.checksum != expected.checksum))
			abort();
	}
	/* It may recover, by taking the rows in parts. */
	outcome = run(program, failing_way, seed, failing_allocation + seed % WAY_COUNT);
	if (outcome.status == ENGINE_OK
	        ? must_agree(program, failing_way, seed) && outcome.checksum != expected.checksum
	        : outcome.status != ENGINE_OUT_OF_MEMORY)
		abort();
}

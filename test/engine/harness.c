/* Counts checks and memory, and runs a case through the engine. */
#include "harness.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Engine *engine;
bool on_gpu;
bool quick;
_Atomic size_t memory_used;
size_t memory_limit = SIZE_MAX;

static int passed;
static int failed;
static uint64_t random_state;

static void *allocate(void *context, size_t bytes)
{
	return malloc(bytes);
}

static void release(void *context, void *memory)
{
	free(memory);
}

static bool reserve(void *context, size_t bytes)
{
	if (bytes > memory_limit || memory_used > memory_limit - bytes)
		return false;
	memory_used += bytes;
	return true;
}

static void unreserve(void *context, size_t bytes)
{
	memory_used -= bytes;
}

const EngineMemory test_memory = {allocate, release, reserve, unreserve, NULL};

void expect(bool condition, const char *format, ...)
{
	va_list arguments;

	passed += condition;
	failed += !condition;
	if (condition)
		return;
	printf("FAILED on %s: ", engine->device);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
}

int print_verdict(int skipped)
{
	printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
	return failed > 0;
}

void seed_random(uint64_t seed)
{
	random_state = seed;
}

uint64_t random_below(uint64_t bound)
{
	uint64_t bits = random_state += UINT64_C(0x9E3779B97F4A7C15);

	bits = (bits ^ bits >> 31) * UINT64_C(0xD6E8FEB86659FD93);
	bits = (bits ^ bits >> 29) * UINT64_C(0xA0761D6478BD642F);
	bits ^= bits >> 32;
	return bound ? bits % bound : bits;
}

Rows rows_create(int columns, size_t count)
{
	Rows rows = {.column_count = columns, .count = count};

	for (int c = 0; c < columns; c++)
		rows.columns[c] = (PlainColumn){calloc(count + 1, sizeof(int64_t)), calloc(count + 1, 1), empty_range()};
	return rows;
}

/* Each batch gets its own range, as a backend's does, so that slices differ in width, base and NULLs. */
static EngineStatus add_batch(EngineJob *job, EngineCall *call, const Rows *rows, size_t first, size_t count)
{
	PlainColumn columns[TEST_COLUMNS];

	for (int c = 0; c < rows->column_count; c++) {
		columns[c] = (PlainColumn){rows->columns[c].values + first, rows->columns[c].nulls + first, empty_range()};
		for (size_t row = 0; row < count; row++)
			plain_put(&columns[c], row, columns[c].values[row], columns[c].nulls[row]);
	}
	return job_add_columns(job, call, columns, count);
}

/* In reads of growing size, so that they start at all sorts of rows. */
static EngineStatus read_all(JobAnswer *source, EngineCall *call, size_t cells, Answer *answer)
{
	EngineStatus status = ENGINE_OK;

	for (size_t rows = 1; rows > 0 && status == ENGINE_OK; answer->rows += rows) {
		size_t most = 2 * answer->rows + 1;
		int64_t *grown = realloc(answer->cells, (answer->rows + most) * cells * sizeof(int64_t));

		answer->cells = grown;
		status = job_answer_read(source, call, 0, grown + answer->rows * cells, most, &rows);
	}
	return status;
}

static EngineStatus upload_maps(const Program *program, EngineCall *call)
{
	EngineStatus status = ENGINE_OK;

	for (uint32_t m = 0; on_gpu && m < program->map_count && status == ENGINE_OK; m++) {
		IdMap *map = &program->maps[m];
		void *copy = NULL;

		if (map->size == 0)
			continue;
		status = engine->ops->allocate(engine, call, map->size * sizeof(uint32_t), &copy);
		if (status != ENGINE_OK)
			break;
		map->device = copy;
		status = engine->ops->upload(engine, call, copy, map->host, map->size * sizeof(uint32_t));
	}
	return status;
}

static void release_uploaded_maps(const Program *program)
{
	for (uint32_t m = 0; m < program->map_count; m++) {
		IdMap *map = &program->maps[m];

		if (map->device)
			engine->ops->release(engine, (void *)map->device, map->size * sizeof(uint32_t));
		map->device = NULL;
	}
}

EngineStatus engine_answer(const Case *test, EngineCall *call, Answer *answer)
{
	size_t step = test->batch_rows ? test->batch_rows : test->rows.count;
	EngineStatus status = upload_maps(&test->program, call);
	JobAnswer source = {0};
	Program opening = test->program;
	EngineJob job;

	*answer = (Answer){0};
	if (test->provisional) {
		opening.kind = PROGRAM_PROVISIONAL;
		opening.grouping_count = 0;
	}
	job_init(&job, engine, &opening);
	job.spill.directory = test->spill_directory ? test->spill_directory : P_tmpdir;
	/* Small, and no multiple of a row, so that rows lie across the end of the file. */
	job.spill.tail_capacity = 10007;
	for (size_t first = 0, batches = 1; first < test->rows.count && status == ENGINE_OK; first += step, batches++) {
		status = add_batch(&job, call, &test->rows, first,
		                   test->rows.count - first < step ? test->rows.count - first : step);
		if (status == ENGINE_OK && test->fold_every && batches % test->fold_every == 0)
			status = job_fold(&job, call);
	}
	if (status == ENGINE_OK)
		status = job_evaluate(&job, call, &test->program, &source);
	if (status == ENGINE_OK)
		status = read_all(&source, call, row_cells(result_columns(&test->program, 0)), answer);
	job_answer_release(&source);
	job_release(&job);
	release_uploaded_maps(&test->program);
	return status;
}

EngineCall check_case(const Case *test)
{
	EngineCall call = {.first_strategy = test->first_strategy};
	size_t width = row_cells(result_columns(&test->program, 0));
	Answer expected = naive_answer(test);
	Answer actual;
	EngineStatus status = engine_answer(test, &call, &actual);
	size_t cell = 0;
	size_t cells;

	/* The engines leave out all that they may; the merge leaves out nothing. */
	if (test->grouping.only_modes && (call.strategies & STRATEGY_BIT(STRATEGY_MERGE)))
		keep_only_modes(test, &actual);
	cells = (expected.rows < actual.rows ? expected.rows : actual.rows) * width;
	while (cell < cells && expected.cells[cell] == actual.cells[cell])
		cell++;
	expect(program_is_valid(&test->program) && status == ENGINE_OK && expected.rows == actual.rows &&
	           cell == cells && memory_used == 0,
	       "%s: status %d %s, strategies %#x, %zu rows for %zu, row %zu cell %zu is %lld for %lld, "
	       "%zu bytes left",
	       test->name, status, call.error, call.strategies, actual.rows, expected.rows, cell / width, cell % width,
	       cell < cells ? (long long)actual.cells[cell] : 0, cell < cells ? (long long)expected.cells[cell] : 0,
	       (size_t)memory_used);
	free(expected.cells);
	free(actual.cells);
	return call;
}

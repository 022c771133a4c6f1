/* The CPU engine's side of the engine interface, and its choice of strategy. */
#include <stdio.h>
#include <string.h>

#include "engine/cpu/run.h"

#define DEFAULT_MEMORY_LIMIT (UINT64_C(1) << 30)
/* Fewer rows than this take less time than starting a thread for them. */
#define ROWS_PER_THREAD 131072

typedef struct CpuEngine {
	Engine engine;
	int threads;
} CpuEngine;

static EngineStatus cpu_allocate(Engine *engine, EngineCall *call, size_t bytes, void **memory)
{
	const EngineMemory *owner = &engine->memory;

	if (!owner->reserve(owner->context, bytes))
		return ENGINE_OUT_OF_MEMORY;
	*memory = host_allocate(engine, bytes);
	if (*memory)
		return ENGINE_OK;
	owner->unreserve(owner->context, bytes);
	return ENGINE_OUT_OF_MEMORY;
}

static void cpu_release(Engine *engine, void *memory, size_t bytes)
{
	host_release(engine, memory);
	engine->memory.unreserve(engine->memory.context, bytes);
}

static EngineStatus cpu_pin(Engine *engine, EngineCall *call, void *host, size_t bytes)
{
	return ENGINE_OK;
}

static EngineStatus cpu_upload(Engine *engine, EngineCall *call, void *memory, const void *host, size_t bytes)
{
	memcpy(memory, host, bytes);
	return ENGINE_OK;
}

static EngineStatus cpu_concatenate(Engine *engine, EngineCall *call, const Input *input, const Vector *target)
{
	Vector rest = *target;

	for (size_t slice = 0; slice < input->slices; slice++) {
		Vector source = input->vectors[slice];
		size_t rows = input->slice_rows[slice];

		for (size_t row = 0; row < rows; row++)
			vector_set(&rest, row, vector_get(&source, row), vector_is_null(&source, row));
		rest = vector_from_row(&rest, rows);
	}
	return ENGINE_OK;
}

static EngineStatus cpu_measure(Engine *engine, EngineCall *call, const Input *input, ValueRange *ranges)
{
	for (size_t slice = 0; slice < input->slices; slice++) {
		Vector source = input->vectors[slice];
		ValueRange range = empty_range();

		for (size_t row = 0; row < input->slice_rows[slice]; row++)
			if (vector_is_null(&source, row))
				range.has_nulls = true;
			else
				widen_range(&range, vector_get(&source, row));
		ranges[slice] = range;
	}
	return ENGINE_OK;
}

static void run_init(Run *run, Engine *engine, EngineCall *call, const Input *input)
{
	*run = (Run){.engine = engine, .call = call, .input = input, .rows = input_rows(input)};
	run->threads = (int)(run->rows / ROWS_PER_THREAD) + 1;
	if (run->threads > ((CpuEngine *)engine)->threads)
		run->threads = ((CpuEngine *)engine)->threads;
}

static EngineStatus cpu_select(Engine *engine, EngineCall *call, const Selection *selection, const Input *input,
                               const Vector *targets, uint32_t *rows)
{
	Run run;

	run_init(&run, engine, call, input);
	*rows = select_rows(&run, selection, targets);
	return run.status;
}

static bool has_plain_keys(const Run *run)
{
	return run->layout.words == 1 && !run->input->weighted;
}

/* False if the strategy cannot take this input, overflowed or failed. */
static bool attempt(Run *run, Strategy strategy, bool applies, bool (*count)(Run *))
{
	if (!applies || strategy < run->call->first_strategy || run->status != ENGINE_OK)
		return false;
	if (count(run)) {
		run->call->strategies |= STRATEGY_BIT(strategy);
		run_release_all_but(run, run->table.records);
		return true;
	}
	if (run->status == ENGINE_OK)
		run->call->overflowed |= STRATEGY_BIT(strategy);
	run_release_all_but(run, NULL);
	run->stop = false;
	return false;
}

static void count_and_finish(Run *run)
{
	if (run->request.finisher == FINISH_STRETCH_ENDS)
		attempt(run, STRATEGY_SCAN, true, find_stretch_ends);
	else if (attempt(run, STRATEGY_TOTALS, totals_apply(run), count_by_totals) ||
	         attempt(run, STRATEGY_BINS, has_plain_keys(run) && bins_apply(run), count_by_bins) ||
	         attempt(run, STRATEGY_HASH, has_plain_keys(run), count_by_hash) ||
	         attempt(run, STRATEGY_PARTITIONED_HASH, has_plain_keys(run), count_by_partitioned_hash) ||
	         attempt(run, STRATEGY_SORT, true, count_by_sort))
		finish_table(run);
}

static void cpu_release_result(Engine *engine, EngineResult *result)
{
	run_release_all_but((Run *)result, NULL);
	host_release(engine, result);
}

static EngineStatus cpu_count(Engine *engine, EngineCall *call, const CountRequest *request, const Input *input,
                              EngineResult **result)
{
	Run *run = host_allocate(engine, sizeof(Run));
	EngineStatus status;

	if (!run)
		return ENGINE_OUT_OF_MEMORY;
	run_init(run, engine, call, input);
	run->request = *request;
	run->layout = key_layout_for(request, input);
	if (run->rows > 0)
		count_and_finish(run);
	status = run->status;
	if (status != ENGINE_OK) {
		cpu_release_result(engine, &run->result);
		return status;
	}
	run_release_all_but(run, run->table.records);
	run->result.rows = run->table.rows < request->limit ? run->table.rows : request->limit;
	*result = &run->result;
	return ENGINE_OK;
}

static EngineStatus cpu_read(Engine *engine, EngineCall *call, const EngineResult *result, uint64_t first,
                             size_t rows, int64_t *cells)
{
	const Run *run = (const Run *)result;

	if (run->request.finisher == FINISH_STRETCH_ENDS) {
		memcpy(cells, table_record(&run->table, first), rows * sizeof(StretchEnds));
		return ENGINE_OK;
	}
	for (size_t row = first; row < first + rows; row++, cells += result_cells(&run->request)) {
		key_decode(&run->layout, table_key(&run->table, row), cells);
		memcpy(cells + RESULT_TUPLE_CELL + run->layout.columns, table_record(&run->table, row) + run->layout.words,
		       request_measures(&run->request) * sizeof(int64_t));
	}
	return ENGINE_OK;
}

static void cpu_close(Engine *engine)
{
	host_release(engine, engine);
}

static const EngineOps cpu_ops = {
    .name = "cpu",
    .allocate = cpu_allocate,
    .release = cpu_release,
    .pin = cpu_pin,
    .upload = cpu_upload,
    .concatenate = cpu_concatenate,
    .measure = cpu_measure,
    .select = cpu_select,
    .count = cpu_count,
    .read = cpu_read,
    .release_result = cpu_release_result,
    .close = cpu_close,
};

Engine *cpu_engine_open(const EngineMemory *memory, int threads)
{
	CpuEngine *cpu = memory->allocate(memory->context, sizeof(CpuEngine));

	if (!cpu)
		return NULL;
	cpu->engine = (Engine){.ops = &cpu_ops, .memory = *memory, .default_memory_limit = DEFAULT_MEMORY_LIMIT};
	cpu->threads = threads < MAX_CPU_THREADS ? threads : MAX_CPU_THREADS;
	snprintf(cpu->engine.device, sizeof(cpu->engine.device), "%d CPU threads", cpu->threads);
	return &cpu->engine;
}

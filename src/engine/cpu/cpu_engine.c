/* The CPU engine's side of the engine interface. */
#include <stdio.h>
#include <string.h>

#include "engine/cpu/work.h"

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

static EngineStatus cpu_copy(Engine *engine, EngineCall *call, void *target, const void *source, size_t bytes)
{
	memcpy(target, source, bytes);
	return ENGINE_OK;
}

/* Inlined with constant widths, so that each copy of the loop is vectorized. */
static inline void copy_values(Vector source, Vector target, int width, size_t rows)
{
	source.width = target.width = width;
	target.nulls = NULL;
	for (size_t row = 0; row < rows; row++)
		vector_set(&target, row, vector_get(&source, row), false);
}

static void copy_slice(Vector source, Vector target, size_t rows)
{
	if (source.width != target.width)
		for (size_t row = 0; row < rows; row++)
			vector_set(&target, row, vector_get(&source, row), false);
	else if (source.width == 1)
		copy_values(source, target, 1, rows);
	else if (source.width == 2)
		copy_values(source, target, 2, rows);
	else if (source.width == 4)
		copy_values(source, target, 4, rows);
	else
		copy_values(source, target, 8, rows);
	if (target.nulls && source.nulls)
		memcpy(target.nulls, source.nulls, rows);
	else if (target.nulls)
		memset(target.nulls, 0, rows);
}

static EngineStatus cpu_concatenate(Engine *engine, EngineCall *call, const Input *input, const Vector *target)
{
	Vector rest = *target;

	for (size_t slice = 0; slice < input->slices; slice++) {
		copy_slice(input->vectors[slice], rest, input->slice_rows[slice]);
		rest = vector_from_row(&rest, input->slice_rows[slice]);
	}
	return ENGINE_OK;
}

/* Inlined with a constant width of up to 4. Its stored integers order as the values do, and are compared in SIMD.
 */
static inline ValueRange measure_narrow(Vector source, int width, size_t rows)
{
	int32_t least = INT32_MAX;
	int32_t greatest = INT32_MIN;

	for (size_t row = 0; row < rows; row++) {
		int32_t stored = (int32_t)stored_integer(source.values, width, row);

		least = stored < least ? stored : least;
		greatest = stored > greatest ? stored : greatest;
	}
	return (ValueRange){(int64_t)((uint64_t)source.base + (uint64_t)least),
	                    (int64_t)((uint64_t)source.base + (uint64_t)greatest)};
}

static ValueRange measure_slice(Vector source, size_t rows)
{
	ValueRange range = empty_range();

	if (!source.nulls && source.width < 8 && rows > 0)
		return source.width == 1   ? measure_narrow(source, 1, rows)
		       : source.width == 2 ? measure_narrow(source, 2, rows)
		                           : measure_narrow(source, 4, rows);
	for (size_t row = 0; row < rows; row++)
		if (vector_is_null(&source, row))
			range.has_nulls = true;
		else
			widen_range(&range, vector_get(&source, row));
	return range;
}

static EngineStatus cpu_measure(Engine *engine, EngineCall *call, const Input *input, ValueRange *ranges)
{
	for (size_t slice = 0; slice < input->slices; slice++)
		ranges[slice] = measure_slice(input->vectors[slice], input->slice_rows[slice]);
	return ENGINE_OK;
}

static void work_begin(CpuWork *work, Engine *engine, EngineCall *call, const Input *input, size_t rows)
{
	*work = (CpuWork){.engine = engine, .call = call, .input = input, .rows = rows};
	work->threads = (int)(rows / ROWS_PER_THREAD) + 1;
	if (work->threads > ((CpuEngine *)engine)->threads)
		work->threads = ((CpuEngine *)engine)->threads;
}

static EngineStatus work_end(CpuWork *work)
{
	work_release_all_but(work, NULL);
	return work->status;
}

static EngineStatus cpu_select(Engine *engine, EngineCall *call, const Selection *selection, const Input *input,
                               SelectedRows *rows)
{
	CpuWork work;

	work_begin(&work, engine, call, input, input_rows(input));
	select_rows(&work, selection, rows);
	return work_end(&work);
}

static EngineStatus cpu_compute(Engine *engine, EngineCall *call, const Computation *computation,
                                const Input *input, const Vector *targets)
{
	CpuWork work;

	work_begin(&work, engine, call, input, input_rows(input));
	compute_columns(&work, computation, targets);
	return work_end(&work);
}

static EngineStatus cpu_group(Engine *engine, EngineCall *call, const GroupRequest *request, const Input *input,
                              Groups *groups)
{
	CpuWork work;

	work_begin(&work, engine, call, input, input_rows(input));
	work.request = request;
	work.layout = request->layout;
	group_rows(&work, groups);
	return work_end(&work);
}

static EngineStatus cpu_unpack(Engine *engine, EngineCall *call, const Unpacking *unpacking)
{
	CpuWork work;

	work_begin(&work, engine, call, NULL, unpacking->groups.rows);
	unpack_groups(&work, unpacking);
	return work_end(&work);
}

static EngineStatus cpu_order(Engine *engine, EngineCall *call, const KeyLayout *key, const Input *input,
                              uint32_t rows, const Vector *targets)
{
	CpuWork work;

	work_begin(&work, engine, call, input, input_rows(input));
	work.layout = *key;
	order_rows(&work, rows, targets);
	return work_end(&work);
}

static EngineStatus cpu_spread(Engine *engine, EngineCall *call, const Spreading *spreading, SpreadOutcome *outcome)
{
	CpuWork work;

	work_begin(&work, engine, call, NULL, 0);
	spread_rows(&work, spreading, outcome);
	return work_end(&work);
}

static EngineStatus cpu_find_segment_bounds(Engine *engine, EngineCall *call, const Input *input,
                                            uint32_t *run_ends, uint32_t *segment_ends)
{
	CpuWork work;

	work_begin(&work, engine, call, input, input_rows(input));
	find_segment_bounds(&work, run_ends, segment_ends);
	return work_end(&work);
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
    .upload = cpu_copy,
    .download = cpu_copy,
    .concatenate = cpu_concatenate,
    .measure = cpu_measure,
    .select = cpu_select,
    .compute = cpu_compute,
    .group = cpu_group,
    .unpack = cpu_unpack,
    .order = cpu_order,
    .spread = cpu_spread,
    .find_segment_bounds = cpu_find_segment_bounds,
    .close = cpu_close,
};

Engine *cpu_engine_open(const EngineMemory *memory, int threads)
{
	CpuEngine *cpu = memory->allocate(memory->context, sizeof(CpuEngine));

	if (!cpu)
		return NULL;
	cpu->engine = (Engine){
	    .ops = &cpu_ops, .memory = *memory, .host = &cpu->engine, .default_memory_limit = DEFAULT_MEMORY_LIMIT};
	cpu->threads = threads < MAX_CPU_THREADS ? threads : MAX_CPU_THREADS;
	snprintf(cpu->engine.device, sizeof(cpu->engine.device), "%d CPU threads", cpu->threads);
	return &cpu->engine;
}

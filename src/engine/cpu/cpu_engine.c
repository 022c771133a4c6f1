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
    .group = cpu_group,
    .unpack = cpu_unpack,
    .order = cpu_order,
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

/*
 * The interface that the CPU and GPU engines implement: select, compute, group, unpack and order, from which
 * evaluate.c makes any Program. Failures are status codes: no longjmp or C++ exception crosses it. Every call has
 * completed when it returns, and calls may come from several threads at once.
 */
#ifndef GPUCOUNT_ENGINE_ENGINE_H
#define GPUCOUNT_ENGINE_ENGINE_H

#include "engine/groups.h"
#include "engine/spreading.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The most rows in one call, so that strategies can use 32-bit counters. An EngineJob takes any number. */
#define ENGINE_MAX_ROWS (UINT64_C(1) << 30)

typedef enum EngineStatus {
	ENGINE_OK,
	ENGINE_OUT_OF_MEMORY,
	ENGINE_CANCELLED,
	ENGINE_TOO_LARGE,
	ENGINE_SPILL_FAILED, /* EngineCall.error says why */
	ENGINE_SPILL_LIMIT,
	ENGINE_FAILED, /* the engine's state can no longer be trusted; EngineCall.error says why */
} EngineStatus;

/* In the order that they are tried. The last takes any input; the CPU engine has only some. */
typedef enum Strategy {
	STRATEGY_AUTO,
	STRATEGY_DICTIONARY, /* from here to the sort, they only count rows */
	STRATEGY_BINS,
	STRATEGY_BITMAP,
	STRATEGY_SHORT_GROUPS,
	STRATEGY_HASH,
	STRATEGY_PARTITIONED_BITMAP,
	STRATEGY_PARTITIONED_BINS,
	STRATEGY_PARTITIONED_HASH,
	STRATEGY_SORT,
	STRATEGY_TOTALS,
	STRATEGY_HASHED_TOTALS,
	STRATEGY_SCAN,  /* for segment bounds */
	STRATEGY_MERGE, /* these two are a job's own: it counted in parts, and their counts went to a file */
	STRATEGY_SPILL,
	STRATEGY_COUNT
} Strategy;

#define STRATEGY_BIT(strategy) (1U << (strategy))

/* How the owner of an engine gives it host memory, and bounds the memory of its columns and its work. */
typedef struct EngineMemory {
	void *(*allocate)(void *context, size_t bytes); /* NULL on failure */
	void (*release)(void *context, void *memory);
	bool (*reserve)(void *context, size_t bytes);
	void (*unreserve)(void *context, size_t bytes);
	void *context;
} EngineMemory;

typedef struct EngineCall {
	bool (*cancelled)(void *context); /* optional; called on the caller's thread only */
	void *context;
	Strategy first_strategy; /* tests force one; it is passed over if it cannot take the input */

	uint32_t strategies;   /* STRATEGY_BITs of those that gave an answer; calls add to these */
	uint32_t overflowed;   /* and of those that were tried in vain */
	uint32_t repartitions; /* partition passes that had to run twice */
	char error[200];
} EngineCall;

/* Rows in engine memory, as slices that each have a vector per column. */
typedef struct Input {
	const Vector *vectors; /* slice by slice */
	const uint32_t *slice_rows;
	size_t slices;
	int columns;
} Input;

/* A column that select() writes: a copy of input column `column`, or past the input's, an expression's values. */
typedef struct SelectedColumn {
	Expression value;
	uint32_t column;
	Vector target; /* has room for every input row */
} SelectedColumn;

typedef struct Selection {
	Code code;
	Expression filter;
	const SelectedColumn *columns;
	int column_count;
} Selection;

#define MAX_SELECTED_SPANS 512

/* Where in its targets select() has put the rows. Without a filter, each keeps its number. */
typedef struct SelectedRows {
	uint32_t count;
	Span spans[MAX_SELECTED_SPANS];
} SelectedRows;

typedef struct EngineOps {
	const char *name;
	/* Memory for vectors, counted against the reserve. Only the engine may look inside it. */
	EngineStatus (*allocate)(Engine *engine, EngineCall *call, size_t bytes, void **memory);
	void (*release)(Engine *engine, void *memory, size_t bytes);
	/* Makes uploads from this host memory fast, for as long as the process lives. */
	EngineStatus (*pin)(Engine *engine, EngineCall *call, void *host, size_t bytes);
	EngineStatus (*upload)(Engine *engine, EngineCall *call, void *memory, const void *host, size_t bytes);
	EngineStatus (*download)(Engine *engine, EngineCall *call, void *host, const void *memory, size_t bytes);
	/* Copies the rows of a one-column input, in order, into a vector whose range covers them. */
	EngineStatus (*concatenate)(Engine *engine, EngineCall *call, const Input *input, const Vector *target);
	/* Finds the exact range of each slice of a one-column input. */
	EngineStatus (*measure)(Engine *engine, EngineCall *call, const Input *input, ValueRange *ranges);
	/* Evaluates the filter, and writes the columns of the rows that pass it, in any order. */
	EngineStatus (*select)(Engine *engine, EngineCall *call, const Selection *selection, const Input *input,
	                       SelectedRows *rows);
	/* Takes the steps for each row of an input that has some, and writes a target for each STEP_STORE. */
	EngineStatus (*compute)(Engine *engine, EngineCall *call, const Computation *computation, const Input *input,
	                        const Vector *targets);
	/* The input has at least one row. The caller releases the groups' allocations. */
	EngineStatus (*group)(Engine *engine, EngineCall *call, const GroupRequest *request, const Input *input,
	                      Groups *groups);
	/* Applies unpack_key() and unpack_aggregate() to each of its groups. */
	EngineStatus (*unpack)(Engine *engine, EngineCall *call, const Unpacking *unpacking);
	/* Writes the first `rows` rows in the order of a key, in which none tie, to a vector for each column. */
	EngineStatus (*order)(Engine *engine, EngineCall *call, const KeyLayout *key, const Input *input, uint32_t rows,
	                      const Vector *targets);
	/* Fills the tables with NULLs, and then with the rows. */
	EngineStatus (*spread)(Engine *engine, EngineCall *call, const Spreading *spreading, SpreadOutcome *outcome);
	/* For PROGRAM_SEGMENT_BOUNDS. Each target is aligned as a vector, with room for the rows and one more. */
	EngineStatus (*find_segment_bounds)(Engine *engine, EngineCall *call, const Input *input, uint32_t *run_ends,
	                                    uint32_t *segment_ends);
	void (*close)(Engine *engine);
} EngineOps;

struct Engine {
	const EngineOps *ops;
	EngineMemory memory;
	Engine *host; /* a CPU engine, perhaps this one: a few groups are finished sooner than a kernel starts */
	uint64_t default_memory_limit;
	char device[128];
};

/* NULL when there is no memory for it. */
Engine *cpu_engine_open(const EngineMemory *memory, int threads);

typedef struct GpuOptions {
	int device;
	size_t shared_memory_cap; /* 0 for none; tests use it to stand in for a smaller GPU */
} GpuOptions;

/* NULL when there is no usable GPU, with the reason in call->error. */
Engine *gpu_engine_open(const EngineMemory *memory, const GpuOptions *options, EngineCall *call);

const char *strategy_name(Strategy strategy);
uint64_t input_rows(const Input *input);
ValueRange input_range(const Input *input, int column);

/* Zeroed groups in the host engine, with their keys word by word, for the caller to fill in. */
EngineStatus groups_on_host(Engine *engine, EngineCall *call, KeyLayout layout, uint32_t rows, int cells,
                            Groups *groups);

static inline void *host_allocate(Engine *engine, size_t bytes)
{
	return engine->memory.allocate(engine->memory.context, bytes);
}

static inline void host_release(Engine *engine, void *memory)
{
	engine->memory.release(engine->memory.context, memory);
}

static inline const Vector *input_vector(const Input *input, size_t slice, int column)
{
	return &input->vectors[slice * input->columns + column];
}

static inline bool call_is_cancelled(const EngineCall *call)
{
	return call->cancelled && call->cancelled(call->context);
}

#ifdef __cplusplus
}
#endif

#endif

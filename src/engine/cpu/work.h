/* One call of the CPU engine: its memory, its threads, its walk over the input, and the records that it builds. */
#ifndef GPUCOUNT_ENGINE_CPU_WORK_H
#define GPUCOUNT_ENGINE_CPU_WORK_H

#include <stdatomic.h>

#include "engine/engine.h"

#define MAX_CPU_THREADS 32
#define TILE_ROWS 1024

/* Each has `stride` words: a key's, then a group's cells or a row's number. */
typedef struct Records {
	uint64_t *words;
	size_t rows;
	int stride;
	bool sorted;
} Records;

typedef struct Scratch Scratch;

typedef struct CpuWork {
	Engine *engine;
	EngineCall *call;
	const GroupRequest *request;
	const Input *input;
	KeyLayout layout;
	size_t rows;
	int threads;
	Records records;
	Scratch *scratch;
	EngineStatus status;
	atomic_bool stop; /* a thread was cancelled or overflowed, so the others need not go on */
} CpuWork;

/* Memory that lasts until released or until the call ends. Sets work->status on failure. Not for tasks to call. */
void *work_allocate(CpuWork *work, size_t bytes);
void work_release(CpuWork *work, void *memory);
void work_release_all_but(CpuWork *work, const void *kept);
/* Hands the one allocation that is left to the caller. */
Allocation work_detach(CpuWork *work);
/* Room for that many keys, each with this many more words. */
bool work_allocate_records(CpuWork *work, Records *records, size_t rows, int more_words);

/* Calls task once for each of work->threads, at the same time. False if one of them stopped the work. */
typedef void (*Task)(CpuWork *work, int thread, void *context);
bool work_parallel(CpuWork *work, Task task, void *context);

/* Tasks call this often. Code outside a task is thread 0. */
bool work_should_stop(CpuWork *work, int thread);

/* The same, for a loop over single rows. */
static inline bool work_should_stop_at(CpuWork *work, int thread, size_t row)
{
	return row % 65536 == 0 && work_should_stop(work, thread);
}

/* Where a thread's equal share of `total` items starts. */
static inline size_t work_share(const CpuWork *work, size_t total, int thread)
{
	return total * thread / work->threads;
}

static inline uint64_t *record_at(const Records *records, size_t row)
{
	return records->words + row * records->stride;
}

static inline KeyRef record_key(const Records *records, size_t row)
{
	return (KeyRef){record_at(records, row), 1};
}

static inline void copy_record(uint64_t *target, const uint64_t *source, int stride)
{
	target[0] = source[0];
	target[1] = source[1];
	for (int word = 2; word < stride; word++)
		target[word] = source[word];
}

/* Turns each thread's bucket sizes into the positions where that thread writes each bucket. */
void sizes_to_cursors(const CpuWork *work, uint32_t *sizes, size_t buckets);

/* Rows of one slice that are handled together. Start it zeroed. */
typedef struct Tile {
	size_t first; /* in the whole input */
	size_t rows;
	size_t slice;
	size_t offset; /* in the slice */
} Tile;

/* Moves on through the rows from `first` to before `end`, or through the thread's share. */
bool tile_next_within(CpuWork *work, int thread, size_t first, size_t end, Tile *tile);
bool tile_next(CpuWork *work, int thread, Tile *tile);
Vector tile_vector(const CpuWork *work, const Tile *tile, int column);
void tile_keys(const CpuWork *work, const Tile *tile, int word, uint64_t *keys);
/* Fills work->records with each row's key, followed by its number. */
bool write_row_keys(CpuWork *work);

/* An expression's results for a tile. The flags are 0 or 1. */
typedef struct TileValues {
	int64_t values[TILE_ROWS];
	uint8_t nulls[TILE_ROWS];
	uint8_t active[TILE_ROWS];
} TileValues;

void tile_load(const CpuWork *work, const Tile *tile, int column, TileValues *result);
/* Rows that end inactive are NULL as well. */
void tile_evaluate(const CpuWork *work, const Tile *tile, const Code *code, Expression expression,
                   TileValues *result);

/* Strategies fill work->records. They return false on overflow, and on failure, which also sets work->status. */
bool bins_apply(const CpuWork *work);
bool count_by_bins(CpuWork *work);
bool count_by_hash(CpuWork *work);
bool count_by_partitioned_hash(CpuWork *work);
bool count_by_sort(CpuWork *work);
bool total_by_key(CpuWork *work);
bool total_by_hash(CpuWork *work);

bool sort_records(CpuWork *work);

/* The engine's operations. */
void select_rows(CpuWork *work, const Selection *selection, SelectedRows *rows);
void compute_columns(CpuWork *work, const Computation *computation, const Vector *targets);
void group_rows(CpuWork *work, Groups *groups);
void unpack_groups(CpuWork *work, const Unpacking *unpacking);
void order_rows(CpuWork *work, uint32_t rows, const Vector *targets);
void spread_rows(CpuWork *work, const Spreading *spreading, SpreadOutcome *outcome);
void find_segment_bounds(CpuWork *work, uint32_t *run_ends, uint32_t *segment_ends);

#endif

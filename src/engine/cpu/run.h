/* One count() on the CPU: its memory, its threads, its keys and the table of counts that it builds. */
#ifndef GPUCOUNT_ENGINE_CPU_RUN_H
#define GPUCOUNT_ENGINE_CPU_RUN_H

#include <stdatomic.h>

#include "engine/key_layout.h"
#include "program/totals.h"

#define MAX_CPU_THREADS 32
#define KEY_TILE_ROWS 1024

/* Records of `stride` words: a key's words, then its measures. */
typedef struct Table {
	uint64_t *records;
	size_t rows;
	int stride;
	bool sorted;
} Table;

typedef struct Scratch Scratch;

typedef struct Run {
	EngineResult result;
	Engine *engine;
	EngineCall *call;
	CountRequest request;
	const Input *input;
	KeyLayout layout;
	size_t rows;
	int threads;
	Table table;
	Scratch *scratch;
	EngineStatus status;
	atomic_bool stop; /* a thread was cancelled or overflowed, so the others need not go on */
} Run;

/* Memory that lasts until released or until the run ends. Sets run->status on failure. Not for tasks to call. */
void *run_allocate(Run *run, size_t bytes);
void run_release(Run *run, void *memory);
void run_release_all_but(Run *run, const void *kept);
bool run_allocate_table(Run *run, Table *table, size_t rows, int measures);

/* Calls task once for each of run->threads, at the same time. False if one of them stopped the run. */
typedef void (*Task)(Run *run, int thread, void *context);
bool run_parallel(Run *run, Task task, void *context);

/* Tasks call this often. Code outside a task is thread 0. */
bool run_should_stop(Run *run, int thread);

/* The same, for a loop over single rows. */
static inline bool run_should_stop_at(Run *run, int thread, size_t row)
{
	return row % 65536 == 0 && run_should_stop(run, thread);
}

/* Where a thread's equal share of `total` items starts. */
static inline size_t run_share(const Run *run, size_t total, int thread)
{
	return total * thread / run->threads;
}

static inline uint64_t *table_record(const Table *table, size_t row)
{
	return table->records + row * table->stride;
}

static inline KeyRef table_key(const Table *table, size_t row)
{
	return (KeyRef){table_record(table, row), 1};
}

static inline void copy_record(uint64_t *target, const uint64_t *source, int stride)
{
	target[0] = source[0];
	target[1] = source[1];
	for (int word = 2; word < stride; word++)
		target[word] = source[word];
}

static inline int compare_keys(const uint64_t *a, const uint64_t *b, int words)
{
	for (int word = words - 1; word >= 0; word--)
		if (a[word] != b[word])
			return a[word] < b[word] ? -1 : 1;
	return 0;
}

/* Turns each thread's bucket sizes into the positions where that thread writes each bucket. */
void sizes_to_cursors(const Run *run, uint32_t *sizes, size_t buckets);

/* Walks a thread's share of the input, a tile at a time. Start it zeroed. */
typedef struct Tile {
	size_t first; /* in the whole input */
	size_t rows;
	size_t slice;
	size_t offset; /* in the slice */
} Tile;

bool tile_next(Run *run, int thread, Tile *tile);
void tile_keys(const Run *run, const Tile *tile, int word, uint64_t *keys);

/* Strategies fill run->table. They return false on overflow, and on failure, which also sets run->status. */
bool totals_apply(const Run *run);
bool count_by_totals(Run *run); /* its table is a summary already */
bool bins_apply(const Run *run);
bool count_by_bins(Run *run);
bool count_by_hash(Run *run);
bool count_by_partitioned_hash(Run *run);
bool count_by_sort(Run *run);
bool find_stretch_ends(Run *run);

/* With groups_only, records of one group end up together but in no order. */
bool sort_table(Run *run, bool groups_only);
void merge_equal_neighbours(Run *run);
void finish_table(Run *run);

uint32_t select_rows(Run *run, const Selection *selection, const Vector *targets);

#endif

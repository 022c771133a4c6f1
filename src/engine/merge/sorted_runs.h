/* Result rows in a Spill, as runs that are each in order, and their merge into one stream in bounded memory. */
#ifndef GPUCOUNT_ENGINE_MERGE_SORTED_RUNS_H
#define GPUCOUNT_ENGINE_MERGE_SORTED_RUNS_H

#include "engine/merge/spill.h"

/* More runs than this, over all merges of one answer, cost a second pass over their rows. */
#define MERGE_WAYS 512

typedef struct Extent {
	uint64_t start;
	uint64_t end;
} Extent;

/* Set the fields down to `state_count`, and zero the others. Rows are as program.h describes them. */
typedef struct SortedRuns {
	Spill *spill;
	int columns;
	const SortKey *order;
	int order_count;
	/* The columns after the first `order_count` are these states' cells, by which rows that tie become one. */
	const State *states;
	int state_count;

	Extent *extents;
	size_t count;
	size_t capacity;
} SortedRuns;

void runs_clear(SortedRuns *runs);

/* Makes a run of the rows that were appended to the spill from `start` on. */
void runs_add(SortedRuns *runs, uint64_t start);
/* Makes runs of the rows that `next` writes, until it returns false. Rows past the limit may be left out. */
void runs_sort(SortedRuns *runs, uint64_t limit, bool (*next)(void *context, int64_t *row), void *context);

typedef struct RunCursor RunCursor;

typedef struct Merge {
	bool has_row;
	int64_t *row;
	const SortedRuns *runs;
	RunCursor **heap;
	size_t heap_size;
} Merge;

/* Starts on the first row, reading at most `ways` runs at a time. A failure of the spill ends the rows. */
void merge_begin(Merge *merge, SortedRuns *runs, size_t ways);
void merge_advance(Merge *merge);
/* A zeroed merge may be ended too. */
void merge_end(Merge *merge);

static inline size_t runs_row_bytes(const SortedRuns *runs)
{
	return row_cells(runs->columns) * sizeof(int64_t);
}

/* By the first `count` keys of the runs' order. */
static inline int compare_rows(const SortedRuns *runs, const int64_t *a, const int64_t *b, int count)
{
	for (const SortKey *key = runs->order; key < runs->order + count; key++) {
		bool is_null = row_is_null(a, runs->columns, (int)key->column);

		if (is_null != row_is_null(b, runs->columns, (int)key->column))
			return is_null == (key->nulls_first != 0) ? -1 : 1;
		if (a[key->column] != b[key->column])
			return (a[key->column] > b[key->column]) == (key->descending != 0) ? -1 : 1;
	}
	return 0;
}

#endif

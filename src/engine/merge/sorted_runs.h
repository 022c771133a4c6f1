/* Result rows in a Spill, as runs that are each in order, and their merge into one stream in bounded memory. */
#ifndef GPUCOUNT_ENGINE_MERGE_SORTED_RUNS_H
#define GPUCOUNT_ENGINE_MERGE_SORTED_RUNS_H

#include "engine/merge/spill.h"

/* More runs than this cost a second pass over their rows. */
#define MERGE_WAYS 512

typedef struct Extent {
	uint64_t start;
	uint64_t end;
} Extent;

typedef struct SortedRuns {
	Spill *spill;
	const CountRequest *request;
	bool ranked; /* finished rows in the request's ranking; else (tuple, count) rows in tuple order */
	size_t row_bytes;
	Extent *extents;
	size_t count;
	size_t capacity;
} SortedRuns;

SortedRuns runs_create(Spill *spill, const CountRequest *request, bool ranked);
void runs_clear(SortedRuns *runs);

/* Makes a run of the rows that were appended to the spill from `start` on. */
void runs_add(SortedRuns *runs, uint64_t start);
/* Makes runs of the rows that `next` writes, until it returns false. Ranked rows past the limit may be left out. */
void runs_sort(SortedRuns *runs, bool (*next)(void *context, int64_t *row), void *context);

typedef struct RunCursor {
	Extent unread;
	char *page;
	const char *row;
	const char *page_end;
} RunCursor;

/* Rows with equal tuples come out as one, with their counts added. */
typedef struct Merge {
	bool has_row;
	int64_t row[MAX_RESULT_CELLS];
	const SortedRuns *runs;
	char *pages;
	RunCursor cursors[MERGE_WAYS];
	RunCursor *heap[MERGE_WAYS];
	size_t heap_size;
} Merge;

/* Starts on the first row. Several merges may read the same runs. A failure of the spill ends the rows. */
void merge_begin(Merge *merge, SortedRuns *runs);
void merge_advance(Merge *merge);
/* A zeroed merge may be ended too. */
void merge_end(Merge *merge);

/* By the first `columns` of their tuples. */
static inline int compare_tuples(const CountRequest *request, const int64_t *a, const int64_t *b, int columns)
{
	for (int c = 0; c < columns; c++) {
		bool is_null = result_is_null(a, c);

		if (is_null != result_is_null(b, c))
			return is_null == (request->tuple[c].nulls_first != 0) ? -1 : 1;
		if (!is_null && result_value(a, c) != result_value(b, c))
			return (result_value(a, c) > result_value(b, c)) == (request->tuple[c].descending != 0) ? -1 : 1;
	}
	return 0;
}

#endif

/* An external merge sort, in which rows with equal keys become one by merging their states. */
#include "engine/merge/sorted_runs.h"

#include <stdlib.h>
#include <string.h>

#define PAGE_BYTES 16384
/* Sorting this much takes some 30 ms, during which a cancel is not noticed. */
#define SORT_BYTES ((size_t)2 << 20)

struct RunCursor {
	Extent unread;
	char *page;
	const char *row;
	const char *page_end;
};

void runs_clear(SortedRuns *runs)
{
	spill_free(runs->spill, runs->extents);
	runs->extents = NULL;
	runs->count = runs->capacity = 0;
}

void runs_add(SortedRuns *runs, uint64_t start)
{
	if (start == spill_size(runs->spill))
		return;
	if (runs->count == runs->capacity) {
		size_t capacity = 2 * runs->capacity + 16;
		Extent *extents = spill_allocate(runs->spill, capacity * sizeof(Extent));

		if (!extents)
			return;
		if (runs->extents)
			memcpy(extents, runs->extents, runs->count * sizeof(Extent));
		spill_free(runs->spill, runs->extents);
		runs->extents = extents;
		runs->capacity = capacity;
	}
	runs->extents[runs->count++] = (Extent){start, spill_size(runs->spill)};
}

static inline int compare_in_order(const void *a, const void *b, void *runs)
{
	return compare_rows(runs, a, b, ((const SortedRuns *)runs)->order_count);
}

void runs_sort(SortedRuns *runs, uint64_t limit, bool (*next)(void *context, int64_t *row), void *context)
{
	size_t size = runs_row_bytes(runs);
	char *buffer = spill_allocate(runs->spill, SORT_BYTES + size);
	const char *bar = NULL; /* `limit` rows are known to come before it */

	for (bool more = buffer != NULL; more && !spill_should_stop(runs->spill);) {
		uint64_t start;
		size_t rows = 0;

		while (rows < SORT_BYTES / size && (more = next(context, (int64_t *)(buffer + rows * size))))
			rows += !bar || compare_in_order(buffer + rows * size, bar, runs) < 0;
		qsort_r(buffer, rows, size, compare_in_order, runs);
		if (rows > limit) {
			rows = limit;
			bar = memcpy(buffer + SORT_BYTES, buffer + rows * size, size);
		}
		start = spill_size(runs->spill);
		spill_append(runs->spill, buffer, rows * size);
		runs_add(runs, start);
	}
	spill_free(runs->spill, buffer);
}

/* A whole number of rows. */
static size_t page_bytes(const SortedRuns *runs)
{
	return (PAGE_BYTES / runs_row_bytes(runs) + 1) * runs_row_bytes(runs);
}

static bool load_page(const SortedRuns *runs, RunCursor *cursor)
{
	uint64_t left = cursor->unread.end - cursor->unread.start;
	size_t bytes = left < page_bytes(runs) ? left : page_bytes(runs);

	if (left == 0 || spill_should_stop(runs->spill) ||
	    !spill_read(runs->spill, cursor->unread.start, cursor->page, bytes))
		return false;
	cursor->unread.start += bytes;
	cursor->row = cursor->page;
	cursor->page_end = cursor->page + bytes;
	return true;
}

static inline bool comes_before(const Merge *merge, const RunCursor *a, const RunCursor *b)
{
	return compare_in_order(a->row, b->row, (void *)merge->runs) < 0;
}

/* The service has no PostgreSQL, and so none of its binary heap. */
static void sink(Merge *merge, size_t hole)
{
	RunCursor **heap = merge->heap;
	RunCursor *cursor = heap[hole];

	for (size_t child; (child = 2 * hole + 1) < merge->heap_size; hole = child) {
		child += child + 1 < merge->heap_size && comes_before(merge, heap[child + 1], heap[child]);
		if (!comes_before(merge, heap[child], cursor))
			break;
		heap[hole] = heap[child];
	}
	heap[hole] = cursor;
}

static void pass_first_row(Merge *merge)
{
	RunCursor *first = merge->heap[0];

	first->row += runs_row_bytes(merge->runs);
	if (first->row == first->page_end && !load_page(merge->runs, first))
		merge->heap[0] = merge->heap[--merge->heap_size];
	sink(merge, 0);
}

void merge_advance(Merge *merge)
{
	const SortedRuns *runs = merge->runs;

	merge->has_row = merge->heap_size > 0 && runs->spill->status == ENGINE_OK;
	if (!merge->has_row)
		return;
	memcpy(merge->row, merge->heap[0]->row, runs_row_bytes(runs));
	for (pass_first_row(merge); merge->heap_size > 0; pass_first_row(merge)) {
		const int64_t *next = (const int64_t *)merge->heap[0]->row;

		if (compare_rows(runs, merge->row, next, runs->order_count) != 0)
			break;
		states_merge(runs->states, runs->state_count, (uint64_t *)merge->row + runs->order_count,
		             (const uint64_t *)next + runs->order_count);
	}
}

/* One allocation holds the row, the heap, the cursors and their pages. */
static void merge_first_runs(Merge *merge, const SortedRuns *runs, size_t count)
{
	size_t per_run = sizeof(RunCursor *) + sizeof(RunCursor) + page_bytes(runs);
	RunCursor *cursors;

	*merge = (Merge){.row = spill_allocate(runs->spill, runs_row_bytes(runs) + count * per_run), .runs = runs};
	if (!merge->row)
		return;
	merge->heap = (RunCursor **)(merge->row + row_cells(runs->columns));
	cursors = (RunCursor *)(merge->heap + count);
	for (size_t run = 0; run < count; run++) {
		cursors[run] = (RunCursor){runs->extents[run], (char *)(cursors + count) + run * page_bytes(runs)};
		if (load_page(runs, &cursors[run]))
			merge->heap[merge->heap_size++] = &cursors[run];
	}
	for (size_t hole = merge->heap_size / 2; hole-- > 0;)
		sink(merge, hole);
	merge_advance(merge);
}

void merge_begin(Merge *merge, SortedRuns *runs, size_t ways)
{
	/* The oldest runs are the shortest, and no more of them are written again than must be. */
	while (runs->count > ways && runs->spill->status == ENGINE_OK) {
		size_t excess = runs->count - ways;
		size_t count = excess < MERGE_WAYS ? excess + 1 : MERGE_WAYS;
		uint64_t start = spill_size(runs->spill);

		for (merge_first_runs(merge, runs, count); merge->has_row; merge_advance(merge))
			spill_append(runs->spill, merge->row, runs_row_bytes(runs));
		merge_end(merge);
		runs->count -= count;
		memmove(runs->extents, runs->extents + count, runs->count * sizeof(Extent));
		runs_add(runs, start);
	}
	merge_first_runs(merge, runs, runs->count);
}

void merge_end(Merge *merge)
{
	if (merge->row)
		spill_free(merge->runs->spill, merge->row);
	*merge = (Merge){0};
}

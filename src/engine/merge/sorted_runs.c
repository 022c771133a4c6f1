#include "engine/merge/sorted_runs.h"

#include <stdlib.h>
#include <string.h>

#include "program/totals.h"

#define PAGE_BYTES 16384
/* Sorting this much takes some 30 ms, during which a cancel is not noticed. */
#define SORT_BYTES ((size_t)2 << 20)

SortedRuns runs_create(Spill *spill, const CountRequest *request, bool ranked)
{
	size_t cells = ranked ? result_cells(request) : RESULT_TUPLE_CELL + request->columns + 1;

	return (SortedRuns){spill, request, ranked, cells * sizeof(int64_t)};
}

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
		size_t capacity = 2 * runs->capacity + MERGE_WAYS;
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

static inline int compare_rows(const void *a, const void *b, void *context)
{
	const SortedRuns *runs = context;
	const CountRequest *request = runs->request;
	int measures = RESULT_TUPLE_CELL + request->columns;
	int order = runs->ranked ? compare_ranks(&request->ranking, (const uint64_t *)a + measures,
	                                         (const uint64_t *)b + measures)
	                         : 0;

	if (order != 0)
		return order;
	return compare_tuples(request, a, b, request->columns);
}

void runs_sort(SortedRuns *runs, bool (*next)(void *context, int64_t *row), void *context)
{
	uint64_t limit = runs->ranked ? runs->request->limit : UINT64_MAX;
	size_t size = runs->row_bytes;
	char *buffer = spill_allocate(runs->spill, SORT_BYTES);
	int64_t bar[MAX_RESULT_CELLS]; /* `limit` rows are known to come before it */
	bool has_bar = false;

	for (bool more = buffer != NULL; more && !spill_should_stop(runs->spill);) {
		uint64_t start;
		size_t rows = 0;

		while (rows < SORT_BYTES / size && (more = next(context, (int64_t *)(buffer + rows * size))))
			rows += !has_bar || compare_rows(buffer + rows * size, bar, runs) < 0;
		qsort_r(buffer, rows, size, compare_rows, runs);
		if (rows > limit) {
			rows = limit;
			memcpy(bar, buffer + rows * size, size);
			has_bar = true;
		}
		start = spill_size(runs->spill);
		spill_append(runs->spill, buffer, rows * size);
		runs_add(runs, start);
	}
	spill_free(runs->spill, buffer);
}

static bool load_page(const SortedRuns *runs, RunCursor *cursor)
{
	uint64_t left = cursor->unread.end - cursor->unread.start;
	size_t bytes = left < PAGE_BYTES ? left : PAGE_BYTES - PAGE_BYTES % runs->row_bytes;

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
	return compare_rows(a->row, b->row, (void *)merge->runs) < 0;
}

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

	first->row += merge->runs->row_bytes;
	if (first->row == first->page_end && !load_page(merge->runs, first))
		merge->heap[0] = merge->heap[--merge->heap_size];
	sink(merge, 0);
}

void merge_advance(Merge *merge)
{
	const SortedRuns *runs = merge->runs;
	int columns = runs->request->columns;

	merge->has_row = merge->heap_size > 0 && runs->spill->status == ENGINE_OK;
	if (!merge->has_row)
		return;
	memcpy(merge->row, merge->heap[0]->row, runs->row_bytes);
	for (pass_first_row(merge); merge->heap_size > 0; pass_first_row(merge)) {
		const int64_t *next = (const int64_t *)merge->heap[0]->row;

		if (compare_tuples(runs->request, merge->row, next, columns) != 0)
			break;
		((uint64_t *)merge->row)[RESULT_TUPLE_CELL + columns] += result_measure(runs->request, next, MEASURE_ROWS);
	}
}

static void merge_first_runs(Merge *merge, const SortedRuns *runs, size_t count)
{
	*merge = (Merge){.runs = runs, .pages = spill_allocate(runs->spill, (count + 1) * PAGE_BYTES)};
	for (size_t run = 0; merge->pages && run < count; run++) {
		merge->cursors[run] = (RunCursor){runs->extents[run], merge->pages + run * PAGE_BYTES};
		if (load_page(runs, &merge->cursors[run]))
			merge->heap[merge->heap_size++] = &merge->cursors[run];
	}
	for (size_t hole = merge->heap_size / 2; hole-- > 0;)
		sink(merge, hole);
	merge_advance(merge);
}

void merge_begin(Merge *merge, SortedRuns *runs)
{
	/* The oldest runs are the shortest, and no more of them are written again than must be. */
	while (runs->count > MERGE_WAYS && runs->spill->status == ENGINE_OK) {
		size_t excess = runs->count - MERGE_WAYS;
		size_t count = excess < MERGE_WAYS ? excess + 1 : MERGE_WAYS;
		uint64_t start = spill_size(runs->spill);

		for (merge_first_runs(merge, runs, count); merge->has_row; merge_advance(merge))
			spill_append(runs->spill, merge->row, runs->row_bytes);
		merge_end(merge);
		runs->count -= count;
		memmove(runs->extents, runs->extents + count, runs->count * sizeof(Extent));
		runs_add(runs, start);
	}
	merge_first_runs(merge, runs, runs->count);
}

void merge_end(Merge *merge)
{
	if (merge->pages)
		spill_free(merge->runs->spill, merge->pages);
	merge->pages = NULL;
}

#include "engine/top_groups.h"

#include <stdlib.h>
#include <string.h>

#include "engine/merge/sorted_runs.h"

EngineStatus top_groups_add(TopGroups *top, const EngineMemory *memory, const CountRequest *ranked,
                            const int64_t *cells, size_t rows)
{
	if (rows > 0 && !top->groups &&
	    !(top->groups = memory->allocate(memory->context, ranked->limit * sizeof(TopGroup))))
		return ENGINE_OUT_OF_MEMORY;
	for (size_t row = 0; row < rows; row++, top->count++) {
		top->groups[top->count] = (TopGroup){.rank = top->count};
		memcpy(top->groups[top->count].row, cells + row * result_cells(ranked),
		       (RESULT_TUPLE_CELL + ranked->columns) * sizeof(int64_t));
	}
	return ENGINE_OK;
}

void top_groups_clear(TopGroups *top, const EngineMemory *memory)
{
	if (top->groups)
		memory->release(memory->context, top->groups);
	*top = (TopGroups){0};
}

/* A TopGroup starts with its row. */
static int compare_groups(const void *a, const void *b, void *context)
{
	const CountRequest *request = context;

	return compare_tuples(request, a, b, request->columns - (request->finisher == FINISH_SUMMARY));
}

void top_groups_sort(TopGroups *top, const CountRequest *following)
{
	if (top->count > 0)
		qsort_r(top->groups, top->count, sizeof(TopGroup), compare_groups, (void *)following);
}

void top_groups_pick(const TopGroups *top, const CountRequest *following, const int64_t *cells, size_t rows,
                     size_t *next, int64_t *picked)
{
	size_t width = result_cells(following);

	for (const int64_t *row = cells; row < cells + rows * width && *next < top->count; row += width)
		if (compare_groups(&top->groups[*next], row, (void *)following) == 0)
			memcpy(picked + top->groups[(*next)++].rank * width, row, width * sizeof(int64_t));
}

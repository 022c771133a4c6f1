/* Segment bounds: one walk from the last row to the first. */
#include "engine/cpu/work.h"

typedef struct Cell {
	int64_t value;
	bool is_null;
} Cell;

/* Reads a row's cell into *cell, and says whether it differs from what was there. */
static bool step(Cell *cell, const Vector *vector, size_t row)
{
	Cell following = *cell;

	cell->is_null = vector_is_null(vector, row);
	cell->value = cell->is_null ? 0 : vector_get(vector, row);
	return cell->is_null != following.is_null || cell->value != following.value;
}

void find_segment_bounds(CpuWork *work, uint32_t *run_ends, uint32_t *segment_ends)
{
	uint32_t ordinal = work->rows;
	uint32_t run_end = ordinal;
	uint32_t segment_end = ordinal;
	Cell segment = {0};
	Cell value = {0};

	for (size_t slice = work->input->slices; slice-- > 0 && !work_should_stop(work, 0);)
		for (size_t row = work->input->slice_rows[slice]; row-- > 0; ordinal--) {
			if (step(&segment, input_vector(work->input, slice, 0), row))
				run_end = segment_end = ordinal;
			if (step(&value, input_vector(work->input, slice, 1), row))
				run_end = ordinal;
			run_ends[ordinal - 1] = run_end;
			segment_ends[ordinal - 1] = segment_end;
		}
	work->call->strategies |= STRATEGY_BIT(STRATEGY_SCAN);
}

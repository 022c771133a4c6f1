/* FINISH_STRETCH_ENDS: one walk from the last row to the first. */
#include "engine/cpu/run.h"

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

bool find_stretch_ends(Run *run)
{
	StretchEnds *ends = run_allocate(run, run->rows * sizeof(StretchEnds));
	StretchEnds current = {(int64_t)run->rows, (int64_t)run->rows};
	Cell segment = {0};
	Cell value = {0};
	size_t ordinal = run->rows;

	if (!ends)
		return false;
	for (size_t slice = run->input->slices; slice-- > 0 && !run_should_stop(run, 0);) {
		const Vector *segments = input_vector(run->input, slice, run->request.tuple[0].input);
		const Vector *values = input_vector(run->input, slice, run->request.tuple[1].input);

		for (size_t row = run->input->slice_rows[slice]; row-- > 0; ordinal--) {
			if (step(&segment, segments, row))
				current.run_end = current.segment_end = (int64_t)ordinal;
			if (step(&value, values, row))
				current.run_end = (int64_t)ordinal;
			ends[ordinal - 1] = current;
		}
	}
	run->table = (Table){.records = (uint64_t *)ends, .rows = run->rows, .stride = result_cells(&run->request)};
	return run->status == ENGINE_OK;
}

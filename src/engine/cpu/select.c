/* select(): each thread writes the rows that it keeps from the start of its own share of the targets. */
#include "engine/cpu/work.h"

typedef struct Selecting {
	const Selection *selection;
	SelectedRows *rows;
} Selecting;

/* Inlined with a constant width. */
static inline void store(Vector target, int width, const TileValues *source, const uint16_t *kept, uint32_t count)
{
	target.width = width;
	for (uint32_t i = 0; i < count; i++)
		vector_set(&target, i, source->values[kept[i]], source->nulls[kept[i]]);
}

static void select_share(CpuWork *work, int thread, void *context)
{
	const Selecting *selecting = context;
	const Selection *selection = selecting->selection;
	Span span = {work_share(work, work->rows, thread), 0};
	uint16_t kept[TILE_ROWS] = {0};
	TileValues result;

	for (Tile tile = {0}; tile_next(work, thread, &tile);) {
		uint32_t count = 0;

		tile_evaluate(work, &tile, &selection->code, selection->filter, &result);
		for (size_t row = 0; row < tile.rows; row++) {
			kept[count] = row;
			count += result.active[row];
		}
		for (int c = 0; count > 0 && c < selection->column_count; c++) {
			const SelectedColumn *column = &selection->columns[c];
			Vector target = vector_from_row(&column->target, span.first + span.count);

			if (column->column >= (uint32_t)work->input->columns)
				tile_evaluate(work, &tile, &selection->code, column->value, &result);
			else
				tile_load(work, &tile, (int)column->column, &result);
			if (target.width == 1)
				store(target, 1, &result, kept, count);
			else if (target.width == 2)
				store(target, 2, &result, kept, count);
			else
				store(target, target.width, &result, kept, count);
		}
		span.count += count;
	}
	selecting->rows->spans[thread] = span;
}

void select_rows(CpuWork *work, const Selection *selection, SelectedRows *rows)
{
	rows->count = work->threads;
	work_parallel(work, select_share, &(Selecting){selection, rows});
}

/* Evaluates a Selection, a tile and a test at a time. */
#include <string.h>

#include "engine/cpu/run.h"

typedef struct Selecting {
	const Selection *selection;
	const Vector *targets;
	atomic_uint rows;
} Selecting;

static Vector tile_vector(const Run *run, const Tile *tile, int column)
{
	return vector_from_row(input_vector(run->input, tile->slice, column), tile->offset);
}

/* Leaves STEP_ACCEPT or STEP_REJECT for each row. */
static void evaluate(const Run *run, const Tile *tile, const Selection *selection, uint8_t condition,
                     uint8_t *steps)
{
	memset(steps, condition, tile->rows);
	for (int step = condition; step >= FIRST_TEST; step--) {
		Test test = selection->conditions.tests[step - FIRST_TEST];
		Vector vector = tile_vector(run, tile, test.input);

		if (!memchr(steps, step, tile->rows))
			continue;
		for (size_t row = 0; row < tile->rows; row++) {
			uint8_t next = test_outcome(&test, selection->data.boundaries, vector_get(&vector, row),
			                            vector_is_null(&vector, row));

			steps[row] = steps[row] == step ? next : steps[row];
		}
	}
}

static void select_tiles(Run *run, int thread, void *context)
{
	Selecting *selecting = context;
	const Selection *selection = selecting->selection;
	uint8_t steps[KEY_TILE_ROWS];
	uint16_t kept[KEY_TILE_ROWS] = {0};

	for (Tile tile = {0}; tile_next(run, thread, &tile);) {
		uint32_t count = 0;
		uint32_t first;

		evaluate(run, &tile, selection, selection->where, steps);
		for (size_t row = 0; row < tile.rows; row++) {
			kept[count] = row;
			count += steps[row] == STEP_ACCEPT;
		}
		first = atomic_fetch_add(&selecting->rows, count);
		for (int c = 0; count > 0 && c < selection->columns; c++) {
			Derivation derivation = selection->derivations[c];
			Vector source = tile_vector(run, &tile, selection->inputs[c]);
			Vector target = selecting->targets[c];

			evaluate(run, &tile, selection, derivation.only_if, steps);
			for (uint32_t i = 0; i < count; i++)
				vector_set(
				    &target, first + i, derive_value(&derivation, &selection->data, vector_get(&source, kept[i])),
				    steps[kept[i]] == STEP_REJECT || (!derivation.constant && vector_is_null(&source, kept[i])));
		}
	}
}

uint32_t select_rows(Run *run, const Selection *selection, const Vector *targets)
{
	Selecting selecting = {selection, targets, 0};

	run_parallel(run, select_tiles, &selecting);
	return selecting.rows;
}

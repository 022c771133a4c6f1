/* Turns input rows into keys. */
#include <string.h>

#include "engine/cpu/run.h"

bool tile_next(Run *run, int thread, Tile *tile)
{
	const uint32_t *slice_rows = run->input->slice_rows;
	size_t end = run_share(run, run->rows, thread + 1);
	size_t advance = tile->rows ? tile->rows : run_share(run, run->rows, thread);

	tile->first += advance;
	tile->offset += advance;
	if (tile->first >= end || run_should_stop(run, thread))
		return false;
	while (tile->offset >= slice_rows[tile->slice])
		tile->offset -= slice_rows[tile->slice++];

	tile->rows = slice_rows[tile->slice] - tile->offset;
	if (tile->rows > end - tile->first)
		tile->rows = end - tile->first;
	if (tile->rows > KEY_TILE_ROWS)
		tile->rows = KEY_TILE_ROWS;
	return true;
}

/* Inlined with a constant width, so that each copy of the loop is vectorized. */
static inline void add_codes(KeyField field, Vector vector, int width, size_t rows, uint64_t *restrict keys)
{
	vector.width = width;
	for (size_t row = 0; row < rows; row++)
		keys[row] |= field_code(&field, vector_get(&vector, row)) << field.code_shift;
}

void tile_keys(const Run *run, const Tile *tile, int word, uint64_t *keys)
{
	memset(keys, 0, tile->rows * sizeof(uint64_t));
	for (int column = 0; column < run->layout.columns; column++) {
		KeyField field = run->layout.fields[column];
		Vector vector = vector_from_row(input_vector(run->input, tile->slice, field.input), tile->offset);

		if (field.has_nulls)
			for (size_t row = 0; row < tile->rows; row++)
				keys[row] |= field_encode(&field, word, vector_get(&vector, row), vector_is_null(&vector, row));
		else if (field.code_word != word)
			continue;
		else if (vector.width == 1)
			add_codes(field, vector, 1, tile->rows, keys);
		else if (vector.width == 2)
			add_codes(field, vector, 2, tile->rows, keys);
		else if (vector.width == 4)
			add_codes(field, vector, 4, tile->rows, keys);
		else
			add_codes(field, vector, 8, tile->rows, keys);
	}
}

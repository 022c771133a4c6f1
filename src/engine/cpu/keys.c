/* Walks the input a tile at a time, and turns its rows into keys. */
#include <string.h>

#include "engine/cpu/work.h"

bool tile_next_within(CpuWork *work, int thread, size_t first, size_t end, Tile *tile)
{
	const uint32_t *slice_rows = work->input->slice_rows;
	size_t advance = tile->rows ? tile->rows : first;

	tile->first += advance;
	tile->offset += advance;
	if (tile->first >= end || work_should_stop(work, thread))
		return false;
	while (tile->offset >= slice_rows[tile->slice])
		tile->offset -= slice_rows[tile->slice++];

	tile->rows = slice_rows[tile->slice] - tile->offset;
	if (tile->rows > end - tile->first)
		tile->rows = end - tile->first;
	if (tile->rows > TILE_ROWS)
		tile->rows = TILE_ROWS;
	return true;
}

bool tile_next(CpuWork *work, int thread, Tile *tile)
{
	return tile_next_within(work, thread, work_share(work, work->rows, thread),
	                        work_share(work, work->rows, thread + 1), tile);
}

Vector tile_vector(const CpuWork *work, const Tile *tile, int column)
{
	return vector_from_row(input_vector(work->input, tile->slice, column), tile->offset);
}

/* Inlined with a constant width, so that each copy of the loop is vectorized. */
static inline void add_codes(KeyField field, Vector vector, int width, size_t rows, uint64_t *restrict keys)
{
	vector.width = width;
	for (size_t row = 0; row < rows; row++)
		keys[row] |= field_code(&field, vector_get(&vector, row)) << field.code_shift;
}

static inline void add_nullable_codes(KeyField field, int word, Vector vector, int width, size_t rows,
                                      uint64_t *restrict keys)
{
	uint64_t of_null = field_encode(&field, word, 0, true);
	uint64_t of_value = field_encode(&field, word, field.origin, false);

	vector.width = width;
	field.code_mask = field.code_word == word ? field.code_mask : 0;
	for (size_t row = 0; row < rows; row++) {
		uint64_t is_null = 0 - (uint64_t)vector_is_null(&vector, row);

		keys[row] |= (of_null & is_null) |
		             ((of_value | field_code(&field, vector_get(&vector, row)) << field.code_shift) & ~is_null);
	}
}

void tile_keys(const CpuWork *work, const Tile *tile, int word, uint64_t *keys)
{
	memset(keys, 0, tile->rows * sizeof(uint64_t));
	for (int column = 0; column < work->layout.columns; column++) {
		KeyField field;
		Vector vector;

		if (!field_has_bits_in(&work->layout.fields[column], word))
			continue;
		field = work->layout.fields[column];
		vector = tile_vector(work, tile, (int)field.key.column);
		if (field.range.has_nulls && vector.width == 1)
			add_nullable_codes(field, word, vector, 1, tile->rows, keys);
		else if (field.range.has_nulls)
			add_nullable_codes(field, word, vector, vector.width, tile->rows, keys);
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

static void write_share_of_keys(CpuWork *work, int thread, void *context)
{
	Records records = work->records;
	int words = work->layout.words;
	uint64_t keys[TILE_ROWS];

	for (Tile tile = {0}; tile_next(work, thread, &tile);) {
		for (int word = 0; word < words; word++) {
			tile_keys(work, &tile, word, keys);
			for (size_t row = 0; row < tile.rows; row++)
				record_at(&records, tile.first + row)[word] = keys[row];
		}
		for (size_t row = tile.first; row < tile.first + tile.rows; row++)
			record_at(&records, row)[words] = row;
	}
}

bool write_row_keys(CpuWork *work)
{
	if (!work_allocate_records(work, &work->records, work->rows, 1))
		return false;
	work->records.rows = work->rows;
	return work_parallel(work, write_share_of_keys, NULL);
}

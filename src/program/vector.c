/* Lays out and fills vectors on the host. Narrow values make the uploads, the cache and the scans cheaper. */
#include "program/vector.h"

#include <string.h>

static int range_width(const ValueRange *range)
{
	uint64_t span = range->min <= range->max ? (uint64_t)range->max - (uint64_t)range->min : 0;

	return span <= UINT8_MAX ? 1 : span <= UINT16_MAX ? 2 : span <= UINT32_MAX ? 4 : 8;
}

static size_t aligned(size_t bytes)
{
	return (bytes + VECTOR_ALIGNMENT - 1) / VECTOR_ALIGNMENT * VECTOR_ALIGNMENT;
}

size_t vector_bytes(const ValueRange *range, size_t rows)
{
	return aligned(rows * range_width(range)) + (range->has_nulls ? aligned(rows) : 0);
}

Vector vector_at(void *memory, const ValueRange *range, size_t rows)
{
	Vector vector = {.values = memory, .range = *range, .width = range_width(range)};

	/* The least value is stored as the least integer of the width. */
	if (vector.width < 8)
		vector.base = (int64_t)((uint64_t)range->min + (UINT64_C(1) << (8 * vector.width - 1)));
	if (range->has_nulls)
		vector.nulls = (uint8_t *)memory + aligned(rows * vector.width);
	return vector;
}

Vector vector_from_row(const Vector *vector, size_t row)
{
	Vector rest = *vector;

	rest.values = (char *)rest.values + row * rest.width;
	if (rest.nulls)
		rest.nulls += row;
	return rest;
}

/* Inlined with a constant width, so that each copy of the loop is vectorized. */
static inline void narrow(Vector target, int width, const int64_t *restrict values, size_t rows)
{
	target.width = width;
	target.nulls = NULL;
	for (size_t row = 0; row < rows; row++)
		vector_set(&target, row, values[row], false);
}

void vectors_encode(void *memory, const PlainColumn *columns, int count, size_t rows)
{
	for (const PlainColumn *column = columns; column < columns + count; column++) {
		Vector vector = vector_at(memory, &column->range, rows);

		if (vector.width == 1)
			narrow(vector, 1, column->values, rows);
		else if (vector.width == 2)
			narrow(vector, 2, column->values, rows);
		else if (vector.width == 4)
			narrow(vector, 4, column->values, rows);
		else
			memcpy(vector.values, column->values, rows * sizeof(int64_t));
		if (vector.nulls)
			memcpy(vector.nulls, column->nulls, rows);
		memory = (char *)memory + vector_bytes(&column->range, rows);
	}
}

size_t vectors_bytes(const ValueRange *ranges, int count, size_t rows)
{
	size_t bytes = 0;

	for (int c = 0; c < count; c++)
		bytes += vector_bytes(&ranges[c], rows);
	return bytes;
}

void vectors_at(void *memory, const ValueRange *ranges, int count, size_t rows, Vector *vectors)
{
	for (int c = 0; c < count; c++) {
		vectors[c] = vector_at(memory, &ranges[c], rows);
		memory = (char *)memory + vector_bytes(&ranges[c], rows);
	}
}

/*
 * How a slice of one column is stored: signed integers of 1, 2, 4 or 8 bytes, each an offset from a base, and a
 * byte per row that marks NULL if there are any. No value is reserved.
 */
#ifndef GPUCOUNT_PROGRAM_VECTOR_H
#define GPUCOUNT_PROGRAM_VECTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For what the CPU engine and the GPU's kernels must do alike. */
#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__ inline
#else
#define HOST_DEVICE static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Covers every value, though perhaps not tightly. min > max when there are none. */
typedef struct ValueRange {
	int64_t min;
	int64_t max;
	uint8_t has_nulls;
} ValueRange;

typedef struct Vector {
	void *values;
	uint8_t *nulls; /* NULL unless range.has_nulls */
	int64_t base;
	ValueRange range;
	uint8_t width;
} Vector;

/* A column being collected in host memory, before it is narrowed into a Vector. */
typedef struct PlainColumn {
	int64_t *values;
	uint8_t *nulls; /* all zero in rows not yet written */
	ValueRange range;
} PlainColumn;

static inline ValueRange empty_range(void)
{
	ValueRange range = {INT64_MAX, INT64_MIN, 0};

	return range;
}

static inline void widen_range(ValueRange *range, int64_t value)
{
	range->min = value < range->min ? value : range->min;
	range->max = value > range->max ? value : range->max;
}

static inline void merge_range(ValueRange *range, const ValueRange *other)
{
	if (other->min <= other->max) {
		widen_range(range, other->min);
		widen_range(range, other->max);
	}
	range->has_nulls |= other->has_nulls != 0;
}

static inline void plain_put(PlainColumn *column, size_t row, int64_t value, bool is_null)
{
	column->values[row] = value;
	if (is_null)
		column->nulls[row] = column->range.has_nulls = 1;
	else
		widen_range(&column->range, value);
}

HOST_DEVICE int64_t stored_integer(const void *values, int width, size_t row)
{
	switch (width) {
	case 1:
		return ((const int8_t *)values)[row];
	case 2:
		return ((const int16_t *)values)[row];
	case 4:
		return ((const int32_t *)values)[row];
	default:
		return ((const int64_t *)values)[row];
	}
}

HOST_DEVICE bool vector_is_null(const Vector *vector, size_t row)
{
	return vector->nulls && vector->nulls[row];
}

HOST_DEVICE int64_t vector_get(const Vector *vector, size_t row)
{
	return (int64_t)((uint64_t)vector->base + (uint64_t)stored_integer(vector->values, vector->width, row));
}

HOST_DEVICE void vector_set(const Vector *vector, size_t row, int64_t value, bool is_null)
{
	uint64_t offset = (uint64_t)value - (uint64_t)vector->base;

	if (vector->width == 1)
		((uint8_t *)vector->values)[row] = (uint8_t)offset;
	else if (vector->width == 2)
		((uint16_t *)vector->values)[row] = (uint16_t)offset;
	else if (vector->width == 4)
		((uint32_t *)vector->values)[row] = (uint32_t)offset;
	else
		((uint64_t *)vector->values)[row] = offset;
	if (vector->nulls)
		vector->nulls[row] = is_null;
}

HOST_DEVICE uint32_t count_at_or_below(const int64_t *ascending, uint32_t count, int64_t value)
{
	uint32_t below = 0;

	while (count > 0) {
		uint32_t half = count / 2;
		bool right = ascending[below + half] <= value;

		below += right ? half + 1 : 0;
		count = right ? count - half - 1 : half;
	}
	return below;
}

/* The range alone decides the width and the base, so both ends of a connection agree on them. */
size_t vector_bytes(const ValueRange *range, size_t rows);
Vector vector_at(void *memory, const ValueRange *range, size_t rows);
Vector vector_from_row(const Vector *vector, size_t row);

/* Writes the columns as consecutive vectors. */
void vectors_encode(void *memory, const PlainColumn *columns, int count, size_t rows);
size_t vectors_bytes(const ValueRange *ranges, int count, size_t rows);
void vectors_at(void *memory, const ValueRange *ranges, int count, size_t rows, Vector *vectors);

#define VECTOR_ALIGNMENT 128

#ifdef __cplusplus
}
#endif

#endif

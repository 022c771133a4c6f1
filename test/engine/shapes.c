#include "shapes.h"

static uint64_t pick(const Shape *shape, size_t row, size_t count)
{
	if ((int)random_below(100) < shape->hot_percent || (shape->order == LATE && row < count - count / 4))
		return shape->distinct / 3;
	return shape->order == ASCENDING ? (uint64_t)((__uint128_t)row * shape->distinct / count)
	                                 : random_below(shape->distinct);
}

Rows rows_of(const Shape *shapes, int columns, size_t count)
{
	Rows rows = rows_create(columns, count);

	for (int c = 0; c < columns; c++)
		for (size_t row = 0; row < count; row++) {
			uint64_t value = (uint64_t)shapes[c].least + pick(&shapes[c], row, count) * shapes[c].stride;

			plain_put(&rows.columns[c], row, (int64_t)value, (int)random_below(100) < shapes[c].null_percent);
		}
	return rows;
}

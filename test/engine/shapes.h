/* Distributions of test values. */
#ifndef GPUCOUNT_TEST_SHAPES_H
#define GPUCOUNT_TEST_SHAPES_H

#include "harness.h"

typedef enum Order {
	SHUFFLED,
	ASCENDING,
	LATE /* one value for most of the rows, and the others only at the end */
} Order;

typedef struct Shape {
	uint64_t distinct; /* at most */
	int64_t least;
	uint64_t stride; /* between neighbouring values; it may wrap around */
	int hot_percent; /* of the rows, which share one value */
	int null_percent;
	Order order;
} Shape;

/* A stride that spreads values over all 64 bits. */
#define SCATTERED UINT64_C(0x9E3779B97F4A7C15)

Rows rows_of(const Shape *shapes, int columns, size_t count);

#endif

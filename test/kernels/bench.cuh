/* What the kernel benchmark's parts share. */
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>

#include <cuda_runtime.h>

#define CHECK(call)                                                                                                \
	do {                                                                                                           \
		if (cudaError_t error = (call)) {                                                                          \
			fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error));                                         \
			exit(1);                                                                                               \
		}                                                                                                          \
	} while (0)

/* Allocated before the clock starts, so that the recipes pay for no allocation. */
template <typename T>
struct DeviceArray {
	explicit DeviceArray(size_t count) { CHECK(cudaMalloc(&data, count * sizeof(T) + 1)); }
	DeviceArray(const DeviceArray &) = delete;
	~DeviceArray() { cudaFree(data); }

	T *data;
};

/* The median wall time, in milliseconds, from the call to the answer's being ready for the host. */
double median_milliseconds(const std::function<void()> &body);

struct ModeAnswer {
	int64_t mode;
	int64_t mode_count;
	int64_t distinct;
};

double time_plain_read(const void *data, size_t bytes);

/* Radix sort, run-length encode, then a reduction. With `ignore_zero`, zeros cannot be the mode. */
template <typename Value>
double time_mode_recipe(const Value *values, int count, bool ignore_zero, bool distinct_only, ModeAnswer *answer);

/* Packs each (array, value) into a key, sorts, and keeps the unique ones. */
double time_arrays_recipe(const int32_t *values, int count, int length, int value_bits, uint32_t *pairs,
                          int *pair_count);

/* Numbers the runs and the segments, then finds each element's ends by a vectorized upper bound. */
double time_bounds_recipe(const int32_t *segments, const int32_t *values, int count, uint32_t *run_ends,
                          uint32_t *segment_ends);

/* The references: one plain read of the input, and the usual way to get each answer from CUB and Thrust. */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/transform.h>

#include "bench.cuh"

/* More than any of these algorithms asks for. */
static size_t storage_bytes(int count)
{
	return size_t(count) + (16 << 20);
}

template <typename T>
static T download(const T *device)
{
	T host;

	CHECK(cudaMemcpy(&host, device, sizeof(T), cudaMemcpyDeviceToHost));
	return host;
}

double time_plain_read(const void *data, size_t bytes)
{
	DeviceArray<char> storage(storage_bytes(0));
	DeviceArray<uint64_t> sum(1);

	return median_milliseconds([&] {
		size_t room = storage_bytes(0);

		CHECK(cub::DeviceReduce::Sum(storage.data, room, static_cast<const uint64_t *>(data), sum.data,
		                             int(bytes / sizeof(uint64_t))));
		CHECK(cudaDeviceSynchronize());
	});
}

/* Orders runs by count, and the earlier first of ties. */
template <typename Value>
struct RunRank {
	const Value *values;
	const int *counts;
	bool ignore_zero;

	__device__ uint64_t operator()(int run) const
	{
		return ignore_zero && values[run] == 0 ? 0 : uint64_t(counts[run]) << 32 | ~uint32_t(run);
	}
};

template <typename Value>
double time_mode_recipe(const Value *values, int count, bool ignore_zero, bool distinct_only, ModeAnswer *answer)
{
	DeviceArray<char> storage(storage_bytes(count) + count * sizeof(Value));
	DeviceArray<Value> sorted(count);
	DeviceArray<Value> unique(count);
	DeviceArray<int> counts(count);
	DeviceArray<int> runs(1);
	DeviceArray<uint64_t> best(1);
	auto ranks = thrust::make_transform_iterator(thrust::counting_iterator<int>(0),
	                                             RunRank<Value>{unique.data, counts.data, ignore_zero});
	uint64_t rank = UINT32_MAX;

	double milliseconds = median_milliseconds([&] {
		size_t room = storage_bytes(count) + count * sizeof(Value);

		CHECK(cub::DeviceRadixSort::SortKeys(storage.data, room, values, sorted.data, count));
		CHECK(cub::DeviceRunLengthEncode::Encode(storage.data, room, sorted.data, unique.data, counts.data,
		                                         runs.data, count));
		answer->distinct = download(runs.data);
		if (distinct_only)
			return;
		CHECK(cub::DeviceReduce::Max(storage.data, room, ranks, best.data, int(answer->distinct)));
		rank = download(best.data);
	});
	answer->mode_count = rank >> 32;
	answer->mode = download(unique.data + ~uint32_t(rank));
	return milliseconds;
}

template double time_mode_recipe(const int32_t *, int, bool, bool, ModeAnswer *);
template double time_mode_recipe(const int64_t *, int, bool, bool, ModeAnswer *);

double time_arrays_recipe(const int32_t *values, int count, int length, int value_bits, uint32_t *pairs,
                          int *pair_count)
{
	DeviceArray<char> storage(storage_bytes(count) + count * sizeof(int32_t));
	DeviceArray<int32_t> keys(count);
	DeviceArray<int32_t> sorted(count);
	DeviceArray<int> unique(1);

	return median_milliseconds([&] {
		size_t room = storage_bytes(count) + count * sizeof(int32_t);

		thrust::transform(thrust::cuda::par_nosync, thrust::counting_iterator<int>(0),
		                  thrust::counting_iterator<int>(count), keys.data,
		                  [=] __device__(int index) { return index / length << value_bits | values[index]; });
		CHECK(cub::DeviceRadixSort::SortKeys(storage.data, room, static_cast<const int32_t *>(keys.data),
		                                     sorted.data, count));
		CHECK(cub::DeviceSelect::Unique(storage.data, room, sorted.data, pairs, unique.data, count));
		*pair_count = download(unique.data);
	});
}

struct StartsStretch {
	const int32_t *segments;
	const int32_t *values; /* NULL for segments alone */

	__device__ uint32_t operator()(int index) const
	{
		return index > 0 &&
		       (segments[index] != segments[index - 1] || (values && values[index] != values[index - 1]));
	}
};

double time_bounds_recipe(const int32_t *segments, const int32_t *values, int count, uint32_t *run_ends,
                          uint32_t *segment_ends)
{
	DeviceArray<char> storage(storage_bytes(count));
	DeviceArray<uint32_t> numbers(count);
	auto find_ends = [&](const int32_t *also, uint32_t *ends) {
		size_t room = storage_bytes(count);
		auto starts =
		    thrust::make_transform_iterator(thrust::counting_iterator<int>(0), StartsStretch{segments, also});

		CHECK(cub::DeviceScan::InclusiveSum(storage.data, room, starts, numbers.data, count));
		thrust::upper_bound(thrust::cuda::par_nosync, numbers.data, numbers.data + count, numbers.data,
		                    numbers.data + count, ends);
	};

	return median_milliseconds([&] {
		find_ends(values, run_ends);
		find_ends(nullptr, segment_ends);
		CHECK(cudaDeviceSynchronize());
	});
}

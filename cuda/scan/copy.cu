/* What the column cache needs: a column's slices as one vector, and the range of each. */
#include "scan/interpreter.cuh"
#include "strategies/strategies.cuh"

constexpr int ITEMS = KEYS_PER_THREAD<int64_t>;
constexpr int COPY_THREADS = 256;

static __global__ void __launch_bounds__(COPY_THREADS, 2)
    concatenate_kernel(const __grid_constant__ DeviceInput input, int column, Vector target)
{
	for_each_tile<ITEMS>(input, [&](const Tile<ITEMS> &tile) {
		TileValues<ITEMS> rows(tile.item_bits());

		rows.load(input.vector(tile.slice, column), tile);
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			if (tile.has(i))
				vector_set(&target, tile.row + i * WARP_THREADS, rows.values[i], rows.is_null(i));
		return true;
	});
}

void concatenate_column(GpuWork &work, int column, const Vector &target)
{
	launch_resident<concatenate_kernel>(work.device, work.input_blocks(), COPY_THREADS, 0, work.source.input,
	                                    column, target);
}

static __global__ void __launch_bounds__(COPY_THREADS, 2)
    measure_kernel(const __grid_constant__ DeviceInput input, ValueRange *ranges)
{
	for_each_tile<ITEMS>(input, [&](const Tile<ITEMS> &tile) {
		TileValues<ITEMS> rows(tile.item_bits());
		ValueRange &range = ranges[tile.slice];
		int64_t least = INT64_MAX;
		int64_t greatest = INT64_MIN;

		rows.load(input.vector(tile.slice, 0), tile);
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			if (tile.has(i) && !rows.is_null(i)) {
				least = min(least, rows.values[i]);
				greatest = max(greatest, rows.values[i]);
			}
		least = warp_reduce(least, [](int64_t a, int64_t b) { return min(a, b); });
		greatest = warp_reduce(greatest, [](int64_t a, int64_t b) { return max(a, b); });
		if (lane_index() == 0) {
			atomicMin(atomic_pointer(&range.min), least);
			atomicMax(atomic_pointer(&range.max), greatest);
		}
		if (rows.nulls)
			range.has_nulls = true;
		return true;
	});
}

void measure_slices(GpuWork &work, ValueRange *ranges)
{
	size_t slices = work.input->slices;

	std::fill_n(ranges, slices, empty_range());
	if (work.input_rows() == 0)
		return;
	Buffer<ValueRange> found = Buffer<ValueRange>::copy_of(work.device, ranges, slices);

	launch_resident<measure_kernel>(work.device, work.input_blocks(), COPY_THREADS, 0, work.source.input,
	                                found.get());
	work.download(ranges, found.get(), slices * sizeof(ValueRange));
}

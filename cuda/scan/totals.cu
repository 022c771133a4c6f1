/* Sums, extremes and counts for up to a few thousand groups, straight from the rows into shared memory. */
#include "finish/table.cuh"

/* Of values as distances from the column's least, so that all of it starts as zeros. */
struct Accumulator {
	uint64_t inverted_min;
	uint64_t max;
	uint32_t sum[3]; /* 32-bit atomics are native to shared memory; wider additions are not */
	uint32_t rows;
	uint64_t spacer; /* a size of 32 bytes would put each field in only four banks */

	__device__ void add(uint64_t distance, unsigned wanted)
	{
		if ((wanted & MEASURE_BIT(MEASURE_MIN)) && ~distance > peek(&inverted_min))
			atomicMax(atomic_pointer(&inverted_min), ~distance);
		if ((wanted & MEASURE_BIT(MEASURE_MAX)) && distance > peek(&max))
			atomicMax(atomic_pointer(&max), distance);
		if (!(wanted & (MEASURE_BIT(MEASURE_SUM_LOW) | MEASURE_BIT(MEASURE_SUM_HIGH))))
			return;
		for (int limb = 0; limb < 3 && distance; limb++)
			distance = (distance >> 32) +
			           ((uint64_t(atomicAdd(&sum[limb], uint32_t(distance))) + uint32_t(distance)) >> 32);
	}

	__device__ Totals totals(int64_t least) const
	{
		Totals totals = {rows, rows, 0, 0, int64_t(uint64_t(least) + ~inverted_min), int64_t(uint64_t(least) + max),
		                 0,    0};

		totals_set_sum(&totals, (__uint128_t(sum[2]) << 64 | uint64_t(sum[1]) << 32 | sum[0]) +
		                            __uint128_t(__int128_t(least) * rows));
		return totals;
	}
};

/* With few keys each has several accumulators, or the lanes of a warp would queue for one. */
static __global__ void __launch_bounds__(BLOCK_THREADS)
    totals_kernel(const __grid_constant__ KeySource source, int64_t least, uint32_t copies, unsigned wanted,
                  TableView groups)
{
	constexpr int ITEMS = KEYS_PER_THREAD<uint64_t>;
	const KeyField &value = *value_field(&source.layout);
	uint32_t accumulator_count = (source.layout.max_key + 1) * copies;
	Accumulator *accumulators = dynamic_shared<Accumulator>();
	uint32_t copy = lane_index() % copies;

	block_zero(accumulators, accumulator_count * sizeof(Accumulator));
	__syncthreads();
	for_each_tile<ITEMS>(source.input, [&](const Tile<ITEMS> &tile) {
		Vector values = source.input.vector(tile.slice, value.input);
		uint64_t stored[ITEMS];
		uint32_t keys[ITEMS];

		load_stored(values, tile, stored);
		load_keys(source, tile, keys);
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			if (tile.has(i)) {
				Accumulator &accumulator = accumulators[keys[i] * copies + copy];

				atomicAdd(&accumulator.rows, 1);
				accumulator.add(stored[i] + uint64_t(values.base) - uint64_t(least), wanted);
			}
		return true;
	});
	__syncthreads();
	for (uint32_t index = threadIdx.x; index < accumulator_count; index += blockDim.x) {
		uint64_t key = index / copies;
		Totals totals = accumulators[index].totals(least);

		/* NULLs have a key of their own, where whatever was stored for them was added. */
		if (field_is_null(&value, {&key, 0}))
			totals.values = 0;
		if (totals.rows)
			atomic_merge(&groups.totals(key >> source.layout.value_bits[0]), totals, wanted);
	}
}

Attempt count_by_totals(Run &run)
{
	if (!wants_totals(&run.request) || run.input->weighted)
		return Attempt::UNSUITED;
	KeyLayout layout = presence_layout_for(&run.request, run.input);
	size_t room = run.device.shared_bytes / sizeof(Accumulator);

	if (layout.words > 1 || layout.max_key >= room)
		return Attempt::UNSUITED;
	uint32_t keys = layout.max_key + 1;
	uint32_t copies = std::clamp<size_t>(std::min<size_t>(room, BLOCK_THREADS) / keys, 1, WARP_THREADS);

	run.source.layout = layout;
	start_group_totals(run);
	launch_resident<totals_kernel>(run.device, run.input_blocks(), BLOCK_THREADS,
	                               keys * copies * sizeof(Accumulator), run.source,
	                               input_range(run.input, value_field(&layout)->input).min, copies,
	                               unsigned(run.request.wanted), run.table.view());
	drop_empty_groups(run);
	return Attempt::COUNTED;
}

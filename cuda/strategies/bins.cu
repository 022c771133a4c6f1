/* A small key range: a counter per key in each block's shared memory. */
#include "strategies/sink.cuh"

static __global__ void __launch_bounds__(BLOCK_THREADS)
    bins_kernel(const __grid_constant__ KeySource source, uint32_t keys, const __grid_constant__ SinkTarget target)
{
	uint32_t *bins = dynamic_shared<uint32_t>();
	uint32_t *merged = target.control->merged_table<uint32_t>();

	block_zero(bins, keys * sizeof(uint32_t));
	__syncthreads();
	/* An increment whose result is unused is merged in hardware across an address's lanes, so skew is free. */
	for_each_narrow_key(source, [&](uint32_t key) { atomicAdd(&bins[key], 1); });
	__syncthreads();
	for (uint32_t key = threadIdx.x; key < keys; key += blockDim.x)
		if (bins[key])
			atomicAdd(&merged[key], bins[key]);
	if (!is_last_block(target.control))
		return;

	block_take(bins, merged, keys * sizeof(uint32_t));
	Sink sink(target);
	sink.add_all(bins, keys, [](uint32_t key) { return key; });
	sink.finish_alone();
}

Attempt count_by_bins(GpuWork &work)
{
	if (!work.only_counts() || work.layout.max_key >= work.device.shared_bytes / sizeof(uint32_t))
		return Attempt::UNSUITED;
	uint32_t keys = work.layout.max_key + 1;
	SinkTarget target = open_sink(work, keys);

	launch_resident<bins_kernel>(work.device, work.input_blocks(), BLOCK_THREADS, padded(keys * sizeof(uint32_t)),
	                             work.source, keys, target);
	return close_sink(work, target);
}

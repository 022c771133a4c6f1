/* The distinct count of a moderate range, without groups: a bit per key in each block's shared memory. */
#include "strategies/sink.cuh"

static __global__ void __launch_bounds__(BLOCK_THREADS)
    bitmap_kernel(const __grid_constant__ KeySource source, uint32_t words,
                  const __grid_constant__ SinkTarget target)
{
	uint32_t *bitmap = dynamic_shared<uint32_t>();
	uint32_t *merged = target.control->merged_table<uint32_t>();

	block_zero(bitmap, words * sizeof(uint32_t));
	__syncthreads();
	for_each_narrow_key(source, [&](uint32_t key) { set_bit(bitmap, key); });
	__syncthreads();
	for (uint32_t word = threadIdx.x; word < words; word += blockDim.x)
		if (bitmap[word])
			atomicOr(&merged[word], bitmap[word]);
	if (!is_last_block(target.control))
		return;

	block_take(bitmap, merged, words * sizeof(uint32_t));
	if (threadIdx.x == 0 && target.value.range.has_nulls) {
		uint32_t null_key = field_encode(&target.value, 0, 0, true);

		bitmap[null_key / 32] &= ~(1u << null_key % 32);
	}
	Sink sink(target);
	for (uint32_t word = threadIdx.x; word < words; word += blockDim.x)
		sink.add_distinct(__popc(bitmap[word]));
	sink.finish_alone();
}

Attempt count_by_bitmap(GpuWork &work)
{
	if (!work.only_counts() || !wants_only_distinct(work.request) || work.layout.columns > 1 ||
	    work.layout.max_key / 8 >= work.device.shared_bytes)
		return Attempt::UNSUITED;
	uint32_t words = work.layout.max_key / 32 + 1;
	SinkTarget target = open_sink(work, 0);

	launch_resident<bitmap_kernel>(work.device, work.input_blocks(), BLOCK_THREADS,
	                               padded(words * sizeof(uint32_t)), work.source, words, target);
	return close_sink(work, target);
}

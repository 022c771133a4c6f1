/* A dense range too large for shared memory: a partition pass that writes two bytes a key, then bins. */
#include "strategies/partition.cuh"

/* The passes that a key went through. `first` has no bits unless the range is in the hundreds of millions. */
struct DensePasses {
	DenseRule<uint32_t> first;
	DenseRule<uint16_t> last;

	__device__ uint32_t key(uint32_t partition, uint32_t bin) const
	{
		uint32_t item = last.key(partition, bin);

		return first.bits ? first.key(partition >> last.bits, item) : item;
	}
};

static __global__ void __launch_bounds__(BLOCK_THREADS)
    partitioned_bins_kernel(PartitionsView<uint16_t> partitions, DensePasses passes, const HotKeys<uint32_t> *hot,
                            uint32_t bin_count, const __grid_constant__ SinkTarget target)
{
	uint32_t *bins = dynamic_shared<uint32_t>();
	Sink sink(target);

	hot->deliver(sink);
	for (uint32_t partition = blockIdx.x; partition < partitions.count; partition += gridDim.x) {
		partitions.for_each_item(partition, bins, bin_count * sizeof(uint32_t),
		                         [&](uint32_t bin) { atomicAdd(&bins[bin], 1); });
		__syncthreads();
		sink.add_all(bins, bin_count, [&](uint32_t bin) { return passes.key(partition, bin); });
		sink.raise_floor();
	}
	sink.finish_together();
}

Attempt count_by_partitioned_bins(GpuWork &work)
{
	uint64_t max_key = work.layout.max_key;
	uint64_t most_bins = std::min<uint64_t>(work.device.shared_bytes / sizeof(uint32_t), 1 << 16);
	DensePasses passes = {{dense_partition_bits(work.device, max_key, most_bins) ? 0 : LEAST_PARTITION_BITS}, {0}};

	passes.last.bits = dense_partition_bits(work.device, max_key >> passes.first.bits, most_bins);
	if (!work.only_counts() || !work.has_narrow_keys() || passes.last.bits == 0 ||
	    max_key / MOST_BINS_PER_ROW > work.input_rows())
		return Attempt::UNSUITED;
	uint32_t bin_count = (max_key >> (passes.first.bits + passes.last.bits)) + 1;
	Buffer<HotKeys<uint32_t>> hot = find_hot_keys<uint32_t>(work);
	SinkTarget target = open_sink(work, max_key + 1);
	Partitions<uint16_t> partitions =
	    passes.first.bits ? split_again(work, partition_keys(work, passes.first, hot.get()), passes.last)
	                      : partition_keys(work, passes.last, hot.get());

	launch_resident<partitioned_bins_kernel>(work.device, partitions.count(), BLOCK_THREADS,
	                                         padded(bin_count * sizeof(uint32_t)), partitions.view(), passes,
	                                         hot.get(), bin_count, target);
	return close_sink(work, target);
}

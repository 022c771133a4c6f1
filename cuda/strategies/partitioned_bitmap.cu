/* Distinct counts, overall or for a few thousand groups, of keys up to 32 bits: a partition pass, then bitmaps. */
#include "strategies/partition.cuh"
#include "finish/group_table.cuh"

struct GroupCount {
	uint32_t distinct;
	uint32_t nulls; /* only so that a group of NULLs is not lost */
};

static __global__ void __launch_bounds__(BLOCK_THREADS)
    partitioned_bitmap_kernel(PartitionsView<uint32_t> partitions, DenseRule<uint32_t> rule,
                              const HotKeys<uint32_t> *hot, uint32_t bitmap_bytes, KeyField value, int value_bits,
                              GroupsView groups)
{
	uint32_t *bitmap = dynamic_shared<uint32_t>();
	GroupCount *counts = reinterpret_cast<GroupCount *>(bitmap + bitmap_bytes / sizeof(uint32_t));
	auto count_new_key = [&](uint64_t key) {
		GroupCount &count = counts[key >> value_bits];

		atomicAdd(field_is_null(&value, {&key, 0}) ? &count.nulls : &count.distinct, 1);
	};

	block_zero(counts, groups.capacity * sizeof(GroupCount));
	__syncthreads();
	for (uint32_t slot = threadIdx.x; blockIdx.x == 0 && slot < HOT_KEYS; slot += blockDim.x)
		if (hot->counts[slot])
			count_new_key(hot->keys[slot]);
	for (uint32_t partition = blockIdx.x; partition < partitions.count; partition += gridDim.x) {
		partitions.for_each_item(partition, bitmap, bitmap_bytes, [&](uint32_t item) {
			if (set_bit(bitmap, item))
				count_new_key(rule.key(partition, item));
		});
		__syncthreads();
	}
	for (uint32_t group = threadIdx.x; group < groups.capacity; group += blockDim.x)
		if (uint32_t keys = counts[group].distinct + counts[group].nulls) {
			atomicAdd(atomic_pointer(&groups.cell(group)), keys);
			atomicAdd(atomic_pointer(&groups.cell(group, SUMMARY_DISTINCT_CELL)), counts[group].distinct);
		}
}

Attempt count_by_partitioned_bitmap(GpuWork &work)
{
	const KeyLayout &layout = work.layout;

	if (!work.only_counts() || !work.has_narrow_keys() || !wants_only_distinct(work.request) ||
	    layout.max_key / MOST_BITS_PER_ROW > work.input_rows() ||
	    group_count(layout) * sizeof(GroupCount) > work.device.shared_bytes / 3)
		return Attempt::UNSUITED;
	size_t count_bytes = padded(group_count(layout) * sizeof(GroupCount));
	DenseRule<uint32_t> rule{
	    dense_partition_bits(work.device, layout.max_key, 8 * (work.device.shared_bytes - count_bytes))};

	if (rule.bits == 0)
		return Attempt::UNSUITED;
	uint32_t bitmap_bytes = padded((layout.max_key >> rule.bits) / 8 + 1);
	Buffer<HotKeys<uint32_t>> hot = find_hot_keys<uint32_t>(work);

	start_dense_table(work, group_count(layout), layout.value_bits, SUMMARY_CELLS);
	work.table.summarized = true;
	Partitions<uint32_t> partitions = partition_keys(work, rule, hot.get());

	launch_resident<partitioned_bitmap_kernel>(
	    work.device, partitions.count(), BLOCK_THREADS, bitmap_bytes + count_bytes, partitions.view(), rule,
	    hot.get(), bitmap_bytes, *value_field(&layout), layout.value_bits, work.table.view());
	return Attempt::COUNTED;
}

/* Many distinct keys of any range: one partition pass, a second if they are too many for that, then hash tables. */
#include <cmath>
#include <numeric>

#include "strategies/partition.cuh"

template <typename Key, Keys KEYS>
static __global__ void __launch_bounds__(BLOCK_THREADS)
    partitioned_hash_kernel(PartitionsView<Key> partitions, const HotKeys<Key> *hot, uint32_t slots,
                            const __grid_constant__ SinkTarget target)
{
	HashTable<Key> table(dynamic_shared<Key>(), slots);
	Sink sink(target);
	bool fits = true;

	hot->deliver(sink);
	for (uint32_t partition = blockIdx.x; partition < partitions.count; partition += gridDim.x) {
		partitions.for_each_vector(partition, table.keys, table.bytes(slots),
		                           [&](const Key(&batch)[VECTOR_ITEMS], uint32_t real) {
			                           return fits = table.template add_batch<KEYS>(batch, real);
		                           });
		if (!__syncthreads_and(fits)) {
			sink.overflow();
			break;
		}
		table.deliver(sink);
		sink.raise_floor();
	}
	sink.finish_together();
}

/* Linear counting on one partition, which is a fair sample of the distinct keys: no sample of rows would be. */
template <typename Key>
static double estimate_keys_per_partition(GpuWork &work, const Partitions<Key> &partitions)
{
	uint32_t size = partitions.host_sizes[0];
	int bits = std::clamp(bits_needed(size) + 1, 5, 31);
	uint32_t words = 1u << (bits - 5);
	Buffer<uint32_t> bitmap = Buffer<uint32_t>::zeroed(work.device, words + 1);
	uint32_t *marks = bitmap.get();
	const Key *keys = partitions.items.get();
	double cells = std::ldexp(1, bits);
	uint32_t marked;

	for_each_index(size, [=] __device__(uint32_t index) {
		if (set_bit(marks, slot_hash(keys[index]) >> (32 - bits)))
			atomicAdd(&marks[words], 1);
	});
	work.download(&marked, marks + words, sizeof(marked));
	return -cells * std::log1p(-(marked / cells));
}

/* `keys` is the number of distinct ones expected in a partition. */
template <typename Key, Keys KEYS>
static Attempt count_in_tables(GpuWork &work, const Partitions<Key> &partitions, const HotKeys<Key> *hot,
                               double keys, double rows)
{
	uint32_t slots = HashTable<Key>::slots_within(
	    work.device.shared_bytes, std::clamp(rows, USUAL_SLOTS_PER_KEY * keys, MOST_SLOTS_PER_KEY * keys));
	SinkTarget target = open_sink(work, uint64_t(partitions.count()) * (slots + 1) + HOT_KEYS);

	launch_resident<partitioned_hash_kernel<Key, KEYS>>(work.device, partitions.count(), BLOCK_THREADS,
	                                                    HashTable<Key>::bytes(slots), partitions.view(), hot, slots,
	                                                    target);
	return close_sink(work, target);
}

template <typename Key>
static Attempt count_keys(GpuWork &work)
{
	int most_bits = most_partition_bits(work.device, sizeof(Key));
	double most_keys = work.device.shared_bytes / HashTable<Key>::SLOT_BYTES / LEAST_SLOTS_PER_KEY;

	if (most_bits < LEAST_PARTITION_BITS)
		return Attempt::UNSUITED;
	Buffer<HotKeys<Key>> hot = find_hot_keys<Key>(work);
	Partitions<Key> partitions = partition_keys(work, HashRule<Key>{LEAST_PARTITION_BITS, 0}, hot.get());
	double keys = *std::max_element(partitions.host_sizes.begin(), partitions.host_sizes.end());

	if (keys > most_keys)
		keys = estimate_keys_per_partition(work, partitions);
	if (keys > most_keys) {
		int bits = std::ceil(std::log2(keys / most_keys));

		if (bits > most_bits || (work.request.will_be_sorted &&
		                         keys * partitions.count() > MOST_DISTINCT_FOR_ORDERED_HASH * work.input_rows()))
			return Attempt::OVERFLOWED;
		partitions = split_again(work, partitions, HashRule<Key>{bits, LEAST_PARTITION_BITS});
		keys = std::ldexp(keys, -bits);
	}
	double rows = double(std::accumulate(partitions.host_sizes.begin(), partitions.host_sizes.end(), 0u)) /
	              partitions.count();

	if (rows < MOSTLY_NEW_ROWS_PER_KEY * keys)
		return count_in_tables<Key, Keys::MOSTLY_NEW>(work, partitions, hot.get(), keys, rows);
	return count_in_tables<Key, Keys::MOSTLY_SEEN>(work, partitions, hot.get(), keys, rows);
}

Attempt count_by_partitioned_hash(GpuWork &work)
{
	if (!work.only_counts())
		return Attempt::UNSUITED;
	return work.has_narrow_keys() ? count_keys<uint32_t>(work) : count_keys<uint64_t>(work);
}

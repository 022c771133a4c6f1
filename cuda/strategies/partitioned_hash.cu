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
		partitions.for_each_batch(partition, table.keys, table.bytes(slots),
		                          [&](const Key(&batch)[BATCH_ITEMS], uint32_t real) {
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
static double estimate_keys_per_partition(Run &run, const Partitions<Key> &partitions)
{
	uint32_t size = partitions.host_sizes[0];
	int bits = std::clamp(bits_needed(size) + 1, 5, 31);
	uint32_t words = 1u << (bits - 5);
	Buffer<uint32_t> bitmap = Buffer<uint32_t>::zeroed(run.device, words + 1);
	uint32_t *marks = bitmap.get();
	const Key *keys = partitions.items.get();
	double cells = std::ldexp(1, bits);
	uint32_t marked;

	for_each_index(size, [=] __device__(uint32_t index) {
		if (set_bit(marks, slot_hash(keys[index]) >> (32 - bits)))
			atomicAdd(&marks[words], 1);
	});
	run.download(&marked, marks + words, sizeof(marked));
	return -cells * std::log1p(-(marked / cells));
}

/* `keys` is the number of distinct ones expected in a partition. */
template <typename Key, Keys KEYS>
static Attempt count_in_tables(Run &run, const Partitions<Key> &partitions, const HotKeys<Key> *hot, double keys,
                               double rows)
{
	uint32_t slots = HashTable<Key>::slots_within(
	    run.device.shared_bytes, std::clamp(rows, USUAL_SLOTS_PER_KEY * keys, MOST_SLOTS_PER_KEY * keys));
	SinkTarget target = open_sink(run, uint64_t(partitions.count()) * (slots + 1) + HOT_KEYS);

	launch_resident<partitioned_hash_kernel<Key, KEYS>>(run.device, partitions.count(), BLOCK_THREADS,
	                                                    HashTable<Key>::bytes(slots), partitions.view(), hot, slots,
	                                                    target);
	return close_sink(run, target);
}

template <typename Key>
static Attempt count_keys(Run &run)
{
	int most_bits = most_partition_bits(run.device, sizeof(Key));
	double most_keys = run.device.shared_bytes / HashTable<Key>::SLOT_BYTES / LEAST_SLOTS_PER_KEY;

	if (most_bits < LEAST_PARTITION_BITS)
		return Attempt::UNSUITED;
	Buffer<HotKeys<Key>> hot = find_hot_keys<Key>(run);
	Partitions<Key> partitions = partition_keys(run, HashRule<Key>{LEAST_PARTITION_BITS, 0}, hot.get());
	double keys = *std::max_element(partitions.host_sizes.begin(), partitions.host_sizes.end());

	if (keys > most_keys)
		keys = estimate_keys_per_partition(run, partitions);
	if (keys > most_keys) {
		int bits = std::ceil(std::log2(keys / most_keys));

		if (bits > most_bits || (sink_output_needs_sorting(run.request) &&
		                         keys * partitions.count() > MOST_DISTINCT_FOR_ORDERED_HASH * run.input_rows()))
			return Attempt::OVERFLOWED;
		partitions = split_again(run, partitions, HashRule<Key>{bits, LEAST_PARTITION_BITS});
		keys = std::ldexp(keys, -bits);
	}
	double rows = double(std::accumulate(partitions.host_sizes.begin(), partitions.host_sizes.end(), 0u)) /
	              partitions.count();

	if (rows < MOSTLY_NEW_ROWS_PER_KEY * keys)
		return count_in_tables<Key, Keys::MOSTLY_NEW>(run, partitions, hot.get(), keys, rows);
	return count_in_tables<Key, Keys::MOSTLY_SEEN>(run, partitions, hot.get(), keys, rows);
}

Attempt count_by_partitioned_hash(Run &run)
{
	if (!run.has_plain_keys())
		return Attempt::UNSUITED;
	return run.has_narrow_keys() ? count_keys<uint32_t>(run) : count_keys<uint64_t>(run);
}

/*
 * Few distinct keys of any range: a hash table in each block's shared memory. It is tried without a sample, since
 * on other data it overflows within a tile or two, which takes no longer than sampling would.
 */
#include "strategies/hash_table.cuh"

template <typename Key>
static __global__ void __launch_bounds__(BLOCK_THREADS)
    hash_kernel(const __grid_constant__ KeySource source, uint32_t slots, uint32_t most_keys,
                const __grid_constant__ SinkTarget target)
{
	constexpr int ITEMS = KEYS_PER_THREAD<Key>;
	HashTable<Key> table(dynamic_shared<Key>(), slots);
	HashTable<Key> merged(target.control->merged_table<Key>(), slots);
	bool fits = true;

	block_zero(table.keys, table.bytes(slots));
	__syncthreads();
	for_each_tile<ITEMS>(source.input, [&](const Tile<ITEMS> &tile) {
		Key keys[ITEMS];

		load_keys(source, tile, keys);
		return fits = table.template add_batch<Keys::UNKNOWN>(keys, tile.item_bits(), most_keys);
	});
	fits = __syncthreads_and(fits);
	for (uint32_t slot = threadIdx.x; fits && slot <= slots; slot += blockDim.x)
		if (table.counts[slot])
			fits = merged.add(table.keys[slot], table.counts[slot], most_keys);
	if (!fits)
		target.control->overflowed = 1;
	if (!is_last_block(target.control))
		return;

	Sink sink(target);
	if (__syncthreads_or(peek(&target.control->overflowed)))
		block_zero(merged.keys, table.bytes(slots));
	else {
		block_take(table.keys, merged.keys, table.bytes(slots));
		table.deliver(sink);
	}
	sink.finish_alone();
}

template <typename Key>
static Attempt count_keys(GpuWork &work)
{
	uint32_t rows = work.input_rows();
	uint32_t slots =
	    HashTable<Key>::slots_within(work.device.shared_bytes, std::min<uint32_t>(2 * rows, MOST_HASH_SLOTS));
	SinkTarget target = open_sink(work, slots + 1);

	launch_resident<hash_kernel<Key>>(work.device, work.input_blocks(), BLOCK_THREADS, HashTable<Key>::bytes(slots),
	                                  work.source, slots, uint32_t(slots * MOST_HASH_LOAD), target);
	return close_sink(work, target);
}

Attempt count_by_hash(GpuWork &work)
{
	if (!work.only_counts())
		return Attempt::UNSUITED;
	return work.has_narrow_keys() ? count_keys<uint32_t>(work) : count_keys<uint64_t>(work);
}

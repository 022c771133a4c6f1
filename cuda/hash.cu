/*
 * Few distinct keys of any range: a hash table in each block's shared memory. It is tried without a sample, since
 * on other data it overflows within the first tile, which takes no longer than sampling would.
 */
#include "hash_table.cuh"

template <typename Key>
static __global__ void __launch_bounds__(BLOCK_THREADS)
    hash_kernel(const __grid_constant__ KeySource source, int bits, const __grid_constant__ SinkTarget target)
{
	HashTable<Key> table(dynamic_shared<Key>(), bits);
	HashTable<Key> merged(target.control->merged_table<Key>(), bits);
	bool fits = true;

	block_zero(table.keys, table.bytes(bits));
	__syncthreads();
	for_each_key<Key>(source, [&](Key key) { return fits = table.add(key, 1, HASH_PROBES); });
	fits = __syncthreads_and(fits);
	for (uint32_t slot = threadIdx.x; fits && slot <= table.slots(); slot += blockDim.x)
		if (table.counts[slot])
			fits = merged.add(table.key_in(slot), table.counts[slot], HASH_PROBES);
	if (!fits)
		target.control->overflowed = 1;
	if (!is_last_block(target.control))
		return;

	block_take(table.keys, merged.keys, table.bytes(bits));
	Sink sink(target);
	table.deliver(sink);
	sink.finish_alone();
}

template <typename Key>
static Attempt count_keys(Run &run)
{
	int bits = std::min(HashTable<Key>::most_bits(run.device.shared_bytes),
	                    std::max(bits_needed(run.input_rows()) + 2, 5));
	SinkTarget target = open_sink(run, (UINT64_C(1) << bits) + 1);

	launch_resident<hash_kernel<Key>>(run.device, run.input_blocks(), BLOCK_THREADS, HashTable<Key>::bytes(bits),
	                                  run.source, bits, target);
	return close_sink(run, target);
}

Attempt count_by_hash(Run &run)
{
	if (!run.has_plain_keys())
		return Attempt::UNSUITED;
	return run.has_narrow_keys() ? count_keys<uint32_t>(run) : count_keys<uint64_t>(run);
}

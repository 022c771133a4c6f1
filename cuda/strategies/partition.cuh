/*
 * Splits keys into partitions that one block each can count in shared memory.
 *
 * Unlike a radix sort's pass, it keeps no order, needs no histogram first, and may write fewer bytes than it reads.
 * Rules spread any distribution evenly once its hot keys are taken out, so each partition gets its fair share of
 * room and some slack. If one overflows, the pass has counted the exact sizes, and runs again with those.
 */
#pragma once

#include "strategies/hash_table.cuh"

constexpr uint32_t HOT_KEYS = 1 << HOT_KEY_BITS;

/* A direct-mapped table of keys that are counted in passing and not written. A slot's key can be a false lead. */
template <typename Key>
struct HotKeys {
	Key keys[HOT_KEYS];
	uint32_t counts[HOT_KEYS];
	Key sample[SAMPLE_ROWS];
	uint32_t any;

	/* Key 0 maps to slot 0, so a zeroed slot elsewhere matches nothing. */
	__device__ static uint32_t slot_of(Key key) { return partition_hash(key) >> (32 - HOT_KEY_BITS); }

	/* Block 0 does it for all. */
	__device__ void deliver(Sink &sink) const
	{
		if (blockIdx.x == 0 && any)
			sink.add_all(counts, HOT_KEYS, [this](uint32_t slot) { return keys[slot]; });
	}
};

/* Keeps the key's high bits; the partition's number and they together give back the low ones. */
template <typename Stored>
struct DenseRule {
	using Key = uint32_t;
	using Item = Stored;
	int bits;

	__device__ uint32_t twist(uint32_t high) const { return (high * 0x9E3779B1u) >> (32 - bits); }
	__device__ uint32_t partition(Key key) const { return (key + twist(key >> bits)) & ((1u << bits) - 1); }
	__device__ Item item(Key key) const { return key >> bits; }
	__device__ Key key(uint32_t partition, uint32_t item) const
	{
		return item << bits | ((partition - twist(item)) & ((1u << bits) - 1));
	}
};

template <typename Word>
struct HashRule {
	using Key = Word;
	using Item = Word;
	int bits;
	int bits_used; /* by an earlier pass */

	__device__ uint32_t partition(Key key) const { return partition_hash(key) << bits_used >> (32 - bits); }
	__device__ Item item(Key key) const { return key; }
};

constexpr uint32_t VECTOR_ITEMS = 8;

template <typename Item>
struct alignas(sizeof(uint4)) ItemVector {
	Item items[VECTOR_ITEMS];
};

template <typename Item>
struct PartitionsView {
	Item *items;
	uint32_t *sizes;
	const uint32_t *starts; /* NULL: `room` apart */
	uint32_t room;
	uint32_t count;

	__device__ uint32_t start(uint32_t partition) const { return starts ? starts[partition] : partition * room; }

	/*
	 * Zeroes the block's shared memory while the first loads are on their way, then calls the body with vectors of
	 * a partition's items and a bit for each that is real. A warp stops as in for_each_tile().
	 */
	template <typename Body>
	__device__ void for_each_vector(uint32_t partition, void *shared, size_t shared_bytes, Body body) const
	{
		const ItemVector<Item> *vectors = reinterpret_cast<const ItemVector<Item> *>(items + start(partition));
		uint32_t size = sizes[partition];
		uint32_t index = threadIdx.x;
		ItemVector<Item> next = {};
		bool going = true;

		if (index * VECTOR_ITEMS < size)
			next = vectors[index];
		block_zero(shared, shared_bytes);
		__syncthreads();
		for (; (index - lane_index()) * VECTOR_ITEMS < size && going; index += blockDim.x) {
			uint32_t real = min(size - min(index * VECTOR_ITEMS, size), VECTOR_ITEMS);
			ItemVector<Item> vector = next;

			if ((index + blockDim.x) * VECTOR_ITEMS < size)
				next = vectors[index + blockDim.x];
			going = __all_sync(WHOLE_WARP, body(vector.items, (1u << real) - 1));
		}
	}

	template <typename Body>
	__device__ void for_each_item(uint32_t partition, void *shared, size_t shared_bytes, Body body) const
	{
		for_each_vector(partition, shared, shared_bytes, [&](const Item(&batch)[VECTOR_ITEMS], uint32_t real) {
#pragma unroll
			for (uint32_t i = 0; i < VECTOR_ITEMS; i++)
				if ((real >> i) & 1)
					body(batch[i]);
			return true;
		});
	}
};

template <typename Item>
struct Partitions {
	Buffer<Item> items;
	Buffer<uint32_t> sizes;
	Buffer<uint32_t> starts;
	std::vector<uint32_t> host_sizes;
	std::vector<uint32_t> host_starts; /* empty when they are `room` apart */
	uint32_t room;

	uint32_t count() const { return host_sizes.size(); }
	uint32_t start(uint32_t partition) const
	{
		return host_starts.empty() ? partition * room : host_starts[partition];
	}
	PartitionsView<Item> view() const { return {items.get(), sizes.get(), starts.get(), room, count()}; }
};

template <typename Key>
Buffer<HotKeys<Key>> find_hot_keys(GpuWork &work);

/* The most bits that one pass can split by, in this device's shared memory. */
int most_partition_bits(const Device &device, size_t key_bytes);

/* The fewest bits that leave a partition at most this many keys; 0 if one pass cannot do that. */
int dense_partition_bits(const Device &device, uint64_t max_key, uint64_t keys_per_partition);

/* With hot keys, splits the work's input as a whole. Without, splits each of its slices by itself. */
template <typename Rule>
Partitions<typename Rule::Item> partition_keys(GpuWork &work, Rule rule, HotKeys<typename Rule::Key> *hot);

/* Splits each partition further. They are read as an input whose slices they are, with keys as they stand. */
template <typename Rule>
Partitions<typename Rule::Item> split_again(GpuWork &work, const Partitions<typename Rule::Key> &first, Rule rule)
{
	using Key = typename Rule::Key;
	std::vector<Vector> vectors(first.count());
	Input input = {vectors.data(), first.host_sizes.data(), first.count(), 1};
	GpuWork pass(work.device, work.call);

	for (uint32_t partition = 0; partition < first.count(); partition++)
		vectors[partition] = {first.items.get() + first.start(partition), nullptr, 0, {}, sizeof(Key)};
	pass.use_input(input);
	pass.use_column_as_keys(0);
	return partition_keys(pass, rule, static_cast<HotKeys<Key> *>(nullptr));
}

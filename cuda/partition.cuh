/*
 * Splits keys into partitions that one block each can count in shared memory.
 *
 * Unlike a radix sort's pass, it keeps no order, needs no histogram first, and may write fewer bytes than it reads.
 * Rules spread any distribution evenly once its hot keys are taken out, so each partition gets its fair share of
 * room and some slack. If one overflows, the pass has counted the exact sizes, and runs again with those.
 */
#pragma once

#include "hash_table.cuh"

constexpr uint32_t HOT_KEYS = 1 << HOT_KEY_BITS;

/* A direct-mapped table of keys that are counted in passing and not written. A slot's key can be a false lead. */
template <typename Key>
struct HotKeys {
	Key keys[HOT_KEYS];
	uint32_t counts[HOT_KEYS];
	uint32_t any;

	/* Key 0 maps to slot 0, so a zeroed slot elsewhere matches nothing. */
	__device__ static uint32_t slot_of(Key key) { return partition_hash(key) >> (32 - HOT_KEY_BITS); }

	/* Block 0 passes each slot's key and count to the body, from whole warps. */
	template <typename Body>
	__device__ void for_each(Body body) const
	{
		if (blockIdx.x == 0 && any)
			for (uint32_t slot = threadIdx.x; slot < HOT_KEYS; slot += blockDim.x)
				body(keys[slot], counts[slot]);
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

template <typename Item>
struct PartitionsView {
	Item *items;
	uint32_t *sizes;
	const uint32_t *starts; /* NULL: `room` apart */
	uint32_t room;
	uint32_t count;

	__device__ uint32_t start(uint32_t partition) const { return starts ? starts[partition] : partition * room; }

	/* The block calls the body for each item of a partition. A thread stops when it returns false. */
	template <typename Body>
	__device__ void for_each_item(uint32_t partition, Body body) const
	{
		constexpr int PER_LOAD = sizeof(uint4) / sizeof(Item);
		const Item *first = items + start(partition);
		const uint4 *wide = reinterpret_cast<const uint4 *>(first);
		uint32_t size = sizes[partition];
		uint32_t loads = size / PER_LOAD;
		uint32_t load = threadIdx.x;
		uint4 next = load < loads ? __ldcs(wide + load) : uint4{};
		uint4 after_next = load + blockDim.x < loads ? __ldcs(wide + load + blockDim.x) : uint4{};
		bool going = true;

		for (; load < loads && going; load += blockDim.x) {
			Item loaded[PER_LOAD];

			memcpy(loaded, &next, sizeof(loaded));
			next = after_next;
			if (load + 2 * blockDim.x < loads)
				after_next = __ldcs(wide + load + 2 * blockDim.x);
#pragma unroll
			for (Item item : loaded)
				going = going && body(item);
		}
		if (going && loads * PER_LOAD + threadIdx.x < size)
			body(first[loads * PER_LOAD + threadIdx.x]);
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
Buffer<HotKeys<Key>> find_hot_keys(Run &run);

/* The most bits that one pass can split by, in this device's shared memory. */
int most_partition_bits(const Device &device, size_t key_bytes);

/* The fewest bits that leave a partition at most this many of the run's keys; 0 if one pass cannot do that. */
int dense_partition_bits(const Run &run, uint64_t keys_per_partition);

/* With hot keys, splits the run's input as a whole. Without, splits each of its slices by itself. */
template <typename Rule>
Partitions<typename Rule::Item> partition_keys(Run &run, Rule rule, HotKeys<typename Rule::Key> *hot);

/* An open-addressing table of counts, in shared or global memory. */
#pragma once

#include "sink.cuh"

/* Two unrelated hashes, whose top bits are the good ones: keys that share a partition must not share slots. */
__device__ inline uint32_t mix(uint32_t key, uint32_t first, uint32_t second)
{
	key *= first;
	return (key ^ (key >> 15)) * second;
}

__device__ inline uint32_t mix(uint64_t key, uint32_t first, uint32_t second)
{
	return mix(uint32_t(key) + mix(uint32_t(key >> 32), second, first), first, second);
}

template <typename Key>
__device__ uint32_t slot_hash(Key key)
{
	return mix(key, 0x9E3779B1u, 0x85EBCA77u);
}

template <typename Key>
__device__ uint32_t partition_hash(Key key)
{
	return mix(key, 0xC2B2AE3Du, 0x27D4EB2Fu);
}

constexpr uint32_t NO_SLOT = UINT32_MAX;

/* A zeroed slot is free, so key 0 has a slot of its own after the others, and no key is reserved. */
template <typename Key>
__device__ uint32_t claim_slot(Key *keys, int bits, Key key, int probes)
{
	uint32_t slot = slot_hash(key) >> (32 - bits);

	if (key == 0)
		return 1u << bits;
	for (;;) {
		Key found = peek(&keys[slot]);

		if (found == key)
			return slot;
		if (found == 0) {
			found = atomicCAS(atomic_pointer(&keys[slot]), 0, key);
			if (found == 0 || found == key)
				return slot;
		}
		if (--probes == 0)
			return NO_SLOT;
		slot = (slot + 1) & ((1u << bits) - 1);
	}
}

template <typename Key>
struct HashTable {
	Key *keys;
	uint32_t *counts;
	int bits;

	__device__ HashTable(void *memory, int bits)
	    : keys(static_cast<Key *>(memory)), counts(reinterpret_cast<uint32_t *>(keys + (1u << bits))), bits(bits)
	{
	}

	__host__ __device__ static size_t bytes(int bits)
	{
		return ((sizeof(Key) + sizeof(uint32_t)) << bits) + sizeof(uint4);
	}

	static int most_bits(size_t room)
	{
		int bits = 2;

		while (bytes(bits + 1) <= room)
			bits++;
		return bits;
	}

	__device__ uint32_t slots() const { return 1u << bits; }
	__device__ Key key_in(uint32_t slot) const { return slot < slots() ? keys[slot] : 0; }

	/* False when the table is too full. */
	__device__ bool add(Key key, uint32_t count, int probes) const
	{
		uint32_t slot = claim_slot(keys, bits, key, probes);

		if (slot != NO_SLOT)
			atomicAdd(&counts[slot], count);
		return slot != NO_SLOT;
	}

	__device__ void deliver(Sink &sink) const
	{
#pragma unroll 4
		for (uint32_t slot = threadIdx.x; slot < slots(); slot += blockDim.x)
			sink.add(keys[slot], counts[slot]);
		if (threadIdx.x < WARP_THREADS)
			sink.add(0, threadIdx.x == 0 ? counts[slots()] : 0);
	}
};

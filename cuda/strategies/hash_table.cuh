/*
 * An open-addressing table of counts, in shared or global memory.
 *
 * A warp is as slow as its unluckiest lane, so keys go in by vectors: one cheap probe for each, without a loop,
 * then one loop in which every lane works through its own misses. Probing each key to the end took five times the
 * instructions.
 */
#pragma once

#include "strategies/sink.cuh"

/* The top bits of these hashes are the good ones. */
__device__ inline uint32_t mix(uint32_t key, uint32_t first, uint32_t second, uint32_t salt = 0)
{
	key = key * first + salt;
	return (key ^ (key >> 15)) * second;
}

__device__ inline uint32_t mix(uint64_t key, uint32_t first, uint32_t second, uint32_t salt = 0)
{
	return mix(uint32_t(key) + mix(uint32_t(key >> 32), second, first, salt), first, second, salt);
}

/* Unrelated to partition_hash(): keys that share a partition must not share slots. */
template <typename Key>
__device__ uint32_t slot_hash(Key key, uint32_t probe = 0)
{
	return mix(key, 0x9E3779B1u, 0x85EBCA77u, probe * 0x3C6EF373u);
}

template <typename Key>
__device__ uint32_t partition_hash(Key key)
{
	return mix(key, 0xC2B2AE3Du, 0x27D4EB2Fu);
}

/* What the caller knows of the keys that it adds. */
enum class Keys {
	UNKNOWN, /* the table keeps its size, so that it can give up well before probing would */
	MOSTLY_SEEN,
	MOSTLY_NEW
};

/* A zeroed slot is free, so key 0 has a slot of its own after the others, and no key is reserved. */
template <typename Key>
struct HashTable {
	static constexpr uint32_t SLOT_BYTES = sizeof(Key) + sizeof(uint32_t);
	static constexpr uint32_t SPARE_SLOTS = 4;

	Key *keys;
	uint32_t *counts;
	uint32_t slots; /* a multiple of 4 */

	__device__ HashTable(void *memory, uint32_t slots)
	    : keys(static_cast<Key *>(memory)), counts(reinterpret_cast<uint32_t *>(keys + slots + SPARE_SLOTS)),
	      slots(slots)
	{
	}

	__host__ __device__ static size_t bytes(uint32_t slots) { return (slots + SPARE_SLOTS) * SLOT_BYTES; }

	static uint32_t slots_within(size_t room, double wanted)
	{
		return uint32_t(
		           std::min<double>(std::max<double>(wanted, LEAST_HASH_SLOTS), room / SLOT_BYTES - SPARE_SLOTS)) /
		       4 * 4;
	}

	/* Kept for Keys::UNKNOWN, in a spare slot. */
	__device__ uint32_t *size() const { return reinterpret_cast<uint32_t *>(&keys[slots + 1]); }

	/* A single multiplication. Keys that it treats badly only take the slower way. */
	__device__ uint32_t first_slot(Key key) const
	{
		return key ? __umulhi(uint32_t(key) * 0x9E3779B1u + uint32_t(uint64_t(key) >> 32) * 0x85EBCA77u, slots)
		           : slots;
	}

	__device__ uint32_t slot_for(Key key, uint32_t probe) const
	{
		return probe == 0 ? first_slot(key) : __umulhi(slot_hash(key, probe), slots);
	}

	/* Whether the slot holds the key, or was free and now does. For mostly new keys, looking first is wasted. */
	template <Keys KEYS>
	__device__ bool claim(uint32_t slot, Key key) const
	{
		Key found = KEYS == Keys::MOSTLY_NEW ? 0 : peek(&keys[slot]);

		if (KEYS != Keys::MOSTLY_NEW && (found == key || found != 0))
			return found == key;
		found = atomicCAS(atomic_pointer(&keys[slot]), 0, key);
		if (KEYS == Keys::UNKNOWN && found == 0)
			atomicAdd(size(), 1);
		return found == 0 || found == key;
	}

	/* False when it has more than `most_keys`. */
	__device__ bool add(Key key, uint32_t count, uint32_t most_keys) const
	{
		for (uint32_t probe = 0; probe < HASH_PROBES && peek(size()) <= most_keys; probe++)
			if (uint32_t slot = slot_for(key, probe); claim<Keys::UNKNOWN>(slot, key)) {
				atomicAdd(&counts[slot], count);
				return true;
			}
		return false;
	}

	/* Counts the keys whose bits are set in `pending`. False when the table is too full. */
	template <Keys KEYS, int N>
	__device__ bool add_batch(const Key (&batch)[N], uint32_t pending, uint32_t most_keys = 0) const
	{
		constexpr uint32_t FIRST_RETRY = KEYS == Keys::MOSTLY_NEW ? 1 : 0;
		uint32_t probe = FIRST_RETRY;

#pragma unroll
		for (int i = 0; i < N; i++) {
			uint32_t slot = first_slot(batch[i]);
			bool wanted = (pending >> i) & 1;

			if (KEYS == Keys::MOSTLY_NEW ? wanted && claim<KEYS>(slot, batch[i])
			                             : peek(&keys[slot]) == batch[i] && wanted) {
				atomicAdd(&counts[slot], 1);
				pending ^= 1u << i;
			}
		}
		while (pending && probe < HASH_PROBES && !(KEYS == Keys::UNKNOWN && peek(size()) > most_keys)) {
			Key key = pick(batch, __ffs(pending) - 1);
			uint32_t slot = slot_for(key, probe++);
			bool placed = claim<KEYS>(slot, key);

			/* Most misses are of keys that live at their second probe. */
			if (KEYS != Keys::MOSTLY_NEW && !placed)
				placed = claim<KEYS>(slot = slot_for(key, probe++), key);
			if (placed) {
				atomicAdd(&counts[slot], 1);
				pending &= pending - 1;
				probe = FIRST_RETRY;
			}
		}
		return pending == 0;
	}

	__device__ void deliver(Sink &sink) const
	{
		sink.add_all(counts, slots + 1, [this](uint32_t slot) { return keys[slot]; });
	}

private:
	/* By a tree of selects, since an array that is indexed at run time cannot stay in registers. */
	template <int N>
	__device__ static Key pick(const Key (&batch)[N], uint32_t index)
	{
		if constexpr (N == 1)
			return batch[0];
		else {
			Key half[N / 2];

#pragma unroll
			for (int i = 0; i < N / 2; i++)
				half[i] = index & (N / 2) ? batch[i + N / 2] : batch[i];
			return pick(half, index);
		}
	}
};

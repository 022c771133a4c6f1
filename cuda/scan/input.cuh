/* How kernels walk the input's slices and turn rows into keys. */
#pragma once

#include "runtime/device.cuh"
#include "engine/key_layout.h"

/* An Input for kernels. A short one travels in their parameters, which spares a copy before the first launch. */
struct DeviceInput {
	static constexpr size_t NEAR_VECTORS = 32;

	const Vector *far_vectors;
	const uint32_t *far_starts;
	uint32_t rows;
	uint32_t slices;
	uint32_t columns;
	uint32_t near_starts[NEAR_VECTORS + 1];
	Vector near_vectors[NEAR_VECTORS];

	__device__ uint32_t start(uint32_t slice) const { return far_starts ? far_starts[slice] : near_starts[slice]; }

	__device__ Vector vector(uint32_t slice, int column) const
	{
		return far_vectors ? far_vectors[slice * columns + column] : near_vectors[slice * columns + column];
	}

	__device__ uint32_t slice_of(uint32_t row) const
	{
		uint32_t low = 0;

		for (uint32_t high = slices; high - low > 1;) {
			uint32_t middle = (low + high) / 2;

			(start(middle) <= row ? low : high) = middle;
		}
		return low;
	}
};

/* What a column adds to one word of a key: field_encode(), with its arithmetic folded into one multiply-add. */
struct KeyTerm {
	uint64_t bias;
	uint32_t column;
	int8_t sign; /* 0 if the word has only the column's bit for NULL */
	uint8_t shift;
	uint8_t null_bit; /* a NULL's share of the word is this, shifted by null_shift */
	uint8_t null_shift;

	__host__ __device__ uint64_t factor() const { return uint64_t(int64_t(sign)) << shift; }
	__device__ uint64_t null_key() const { return uint64_t(null_bit) << null_shift; }
};

struct KeySource {
	DeviceInput input;
	uint32_t term_count;
	KeyTerm terms[64]; /* each has at least a bit */
};

/* Rows of one slice that a block handles together. Each warp has a run of them, and its lanes take turns. */
template <int ITEMS>
struct Tile {
	uint32_t slice;
	uint32_t offset; /* of this thread's first row, in the slice */
	uint32_t row;    /* the same, in the whole input */
	int remaining;   /* rows from there to the tile's end */

	__device__ bool has(int item) const { return item * WARP_THREADS < remaining; }
	__device__ uint32_t item_bits() const
	{
		return (UINT64_C(1) << min(max(remaining + WARP_THREADS - 1, 0) / WARP_THREADS, ITEMS)) - 1;
	}
};

/* Rounded down within its slice, so that loads start on a cache line. */
__device__ inline uint32_t share_boundary(const DeviceInput &input, uint32_t block)
{
	uint64_t row = uint64_t(block) * divide_up(input.rows, gridDim.x);

	if (row >= input.rows)
		return input.rows;
	uint32_t start = input.start(input.slice_of(row));
	return start + (uint32_t(row) - start) / 128 * 128;
}

/*
 * Walks the block's equal share of the input. A warp stops when the body returns false in any lane: lanes that
 * could leave by themselves would drift apart, and no longer share their loads and stores.
 */
template <int ITEMS, typename Body>
__device__ void for_each_tile(const DeviceInput &input, Body body)
{
	uint32_t in_tile = threadIdx.x / WARP_THREADS * WARP_THREADS * ITEMS + lane_index();
	uint32_t row = share_boundary(input, blockIdx.x);
	uint32_t end = share_boundary(input, blockIdx.x + 1);

	for (uint32_t slice = input.slice_of(row); row < end; slice++) {
		uint32_t start = input.start(slice);

		for (uint32_t stop = min(input.start(slice + 1), end); row < stop;) {
			uint32_t rows = min(stop - row, blockDim.x * ITEMS);
			Tile<ITEMS> tile = {slice, row - start + in_tile, row + in_tile, int(rows) - int(in_tile)};

			if (!__all_sync(WHOLE_WARP, body(tile)))
				return;
			row += rows;
		}
	}
}

/* Calls the body with the vector's values as a pointer to their stored type. */
template <typename Body>
__device__ void with_stored_values(const Vector &vector, Body body)
{
	if (vector.width == 4)
		body(static_cast<const int32_t *>(vector.values));
	else if (vector.width == 2)
		body(static_cast<const int16_t *>(vector.values));
	else if (vector.width == 8)
		body(static_cast<const int64_t *>(vector.values));
	else
		body(static_cast<const int8_t *>(vector.values));
}

/* A bit per item. */
template <int ITEMS>
__device__ uint32_t load_null_bits(const Vector &vector, const Tile<ITEMS> &tile)
{
	uint32_t bits = 0;

	if (vector.nulls)
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			bits |= uint32_t(tile.has(i) && __ldg(vector.nulls + tile.offset + i * WARP_THREADS)) << i;
	return bits;
}

/* The stored integers, without the vector's base. Items past the tile's end are 0. */
template <typename Integer, int ITEMS>
__device__ void load_stored(const Vector &vector, const Tile<ITEMS> &tile, Integer (&stored)[ITEMS])
{
	with_stored_values(vector, [&](const auto *values) {
		values += tile.offset;
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			stored[i] = tile.has(i) ? Integer(__ldg(values + i * WARP_THREADS)) : 0;
	});
}

template <typename Key, int ITEMS>
__device__ void load_keys(const KeySource &source, const Tile<ITEMS> &tile, Key (&keys)[ITEMS])
{
#pragma unroll
	for (int i = 0; i < ITEMS; i++)
		keys[i] = 0;
	for (uint32_t index = 0; index < source.term_count; index++) {
		const KeyTerm &term = source.terms[index];
		Vector vector = source.input.vector(tile.slice, term.column);
		Key factor = term.factor();
		Key bias = Key(vector.base) * factor + Key(term.bias);
		uint32_t nulls = load_null_bits(vector, tile);
		Key stored[ITEMS];

		load_stored(vector, tile, stored);
		if (nulls) {
			Key null_key = term.null_key();

#pragma unroll
			for (int i = 0; i < ITEMS; i++)
				keys[i] += (nulls >> i) & 1 ? null_key : stored[i] * factor + bias;
		} else
#pragma unroll
			for (int i = 0; i < ITEMS; i++)
				keys[i] += stored[i] * factor + bias;
	}
}

/* Calls the body for each key of the block's share, where keys have at most 32 bits. */
template <typename Body>
__device__ void for_each_narrow_key(const KeySource &source, Body body)
{
	constexpr int ITEMS = KEYS_PER_THREAD<uint32_t>;

	for_each_tile<ITEMS>(source.input, [&](const Tile<ITEMS> &tile) {
		uint32_t keys[ITEMS];

		load_keys(source, tile, keys);
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			if (tile.has(i))
				body(keys[i]);
		return true;
	});
}

/* The one-word key of any row, slowly. */
__device__ inline uint64_t key_at(const KeySource &source, uint32_t row)
{
	uint32_t slice = source.input.slice_of(row);
	uint32_t offset = row - source.input.start(slice);
	uint64_t key = 0;

	for (uint32_t index = 0; index < source.term_count; index++) {
		const KeyTerm &term = source.terms[index];
		Vector vector = source.input.vector(slice, term.column);

		key += vector_is_null(&vector, offset) ? term.null_key()
		                                       : uint64_t(vector_get(&vector, offset)) * term.factor() + term.bias;
	}
	return key;
}

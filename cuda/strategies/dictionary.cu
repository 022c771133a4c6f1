/*
 * Distinct counts per group, of values so wide that keys would need several words. Each value is replaced by its
 * slot in a global hash table, which keeps equality though not order, and the narrower keys are counted as usual.
 */
#include "strategies/hash_table.cuh"

constexpr uint32_t NO_SLOT = UINT32_MAX;

/* A probe loads a pair of slots. A zeroed slot is free, so the first pair is left to value 0. */
__device__ static uint32_t claim_slot(uint64_t *dictionary, int bits, uint64_t value)
{
	if (value == 0)
		return 0;
	for (int probe = 0; probe < DICTIONARY_PROBES; probe++) {
		uint32_t slot = 2 * max(slot_hash(value, probe) >> (33 - bits), 1);
		/* An entry never changes, so a copy in the nearest cache is right unless it is 0. */
		ulonglong2 pair = __ldca(reinterpret_cast<const ulonglong2 *>(dictionary + slot));

#pragma unroll
		for (int i = 0; i < 2; i++) {
			uint64_t found = i ? pair.y : pair.x;

			if (found == 0)
				found = atomicCAS(atomic_pointer(&dictionary[slot + i]), 0, value);
			if (found == 0 || found == value)
				return slot + i;
		}
	}
	return NO_SLOT;
}

/* With one row a thread, two blocks fit a multiprocessor, which hides the probes as well as more rows would. */
static __global__ void __launch_bounds__(BLOCK_THREADS)
    dictionary_kernel(const __grid_constant__ DeviceInput input, int column, uint64_t *dictionary, int bits,
                      uint32_t *codes, uint32_t *overflowed)
{
	for_each_tile<1>(input, [&](const Tile<1> &tile) {
		Vector vector = input.vector(tile.slice, column);
		bool has_value = tile.has(0) && !vector_is_null(&vector, tile.offset);
		uint32_t slot = claim_slot(dictionary, bits, has_value ? vector_get(&vector, tile.offset) : 0);

		/* So that the lanes store their codes in one write. */
		__syncwarp();
		if (tile.has(0))
			codes[tile.row] = slot;
		if (slot == NO_SLOT)
			*overflowed = 1;
		return slot != NO_SLOT;
	});
}

/* False if the values are too many for a table of this size. */
static bool encode(GpuWork &work, int column, int bits, uint32_t *codes)
{
	Buffer<uint64_t> dictionary = Buffer<uint64_t>::zeroed(work.device, size_t(1) << bits);
	uint64_t *slots = dictionary.get();

	work.outcome().overflowed = 0;
	launch_resident<dictionary_kernel>(work.device, work.input_blocks(), BLOCK_THREADS, 0, work.source.input,
	                                   column, slots, bits, codes, &work.outcome().overflowed);
	work.wait();
	return !work.outcome().overflowed;
}

static void count_codes(GpuWork &work, int column, int bits, uint32_t *codes)
{
	/* The codes are a further column, since the value's may be a key's too. */
	WiderInput coded(*work.input, codes, column);
	KeyField *value = value_field(&work.layout);

	value->key.column = coded.input.columns - 1;
	value->range = {0, (INT64_C(1) << bits) - 1, value->range.has_nulls};
	work.use_input(coded.input);
	work.use_keys(pack_key(work.layout.fields, work.layout.columns));
	group_from(work, Strategy(STRATEGY_DICTIONARY + 1));
	work.wait();
}

Attempt count_by_dictionary(GpuWork &work)
{
	if (!wants_only_distinct(work.request) || work.layout.columns == 1 || work.request.weights >= 0 ||
	    value_field(&work.layout)->code_mask <= UINT32_MAX)
		return Attempt::UNSUITED;
	int column = value_field(&work.layout)->key.column;
	Buffer<uint32_t> codes(work.device, work.input_rows());
	int enough = std::max(bits_needed(work.input_rows()) + 1, 10);

	for (int bits = std::min(enough, DICTIONARY_BITS); bits <= MOST_DICTIONARY_BITS;
	     bits += MOST_DICTIONARY_BITS - DICTIONARY_BITS)
		if (encode(work, column, bits, codes.get())) {
			count_codes(work, column, bits, codes.get());
			return Attempt::COUNTED;
		}
	return Attempt::OVERFLOWED;
}

/*
 * Totals for keys of any width and range. A hash table of rows, one for each key, gives every row its group's slot.
 * Holding row numbers, it needs no atomic wider than 32 bits.
 */
#include "finish/group_table.cuh"

constexpr uint32_t REFERS_TO_ROW = 1u << 31;

/* A row in the index gets the next slot, and any other its twin there, with REFERS_TO_ROW. Returns the groups. */
static uint32_t number_groups(GpuWork &work, GroupsView keys, int bits, uint32_t *slots)
{
	size_t size = size_t(1) << bits;
	Buffer<uint32_t> buffer = Buffer<uint32_t>::zeroed(work.device, size + 2);
	uint32_t *index = buffer.get(); /* a row's number plus 1; 0 if free */
	uint32_t *groups = index + size;
	uint32_t *is_full = groups + 1;
	uint32_t mask = size - 1;
	uint32_t count;

	for_each_index(keys.capacity, [=] __device__(uint32_t row) {
		uint32_t place = hash_key(keys.key(row), keys.words) >> (64 - bits);

		for (uint32_t probe = 1; probe % 8 != 0 || !peek(is_full); probe++, place = (place + 1) & mask) {
			/* An entry never changes, so a copy in the nearest cache is right unless it is 0. */
			uint32_t found = __ldca(&index[place]);

			if (found == 0 && (found = atomicCAS(&index[place], 0, row + 1)) == 0) {
				if ((slots[row] = atomicAdd(groups, 1)) > mask / 2)
					*is_full = 1;
				return;
			}
			if (keys_are_equal(keys.key(found - 1), keys.key(row), keys.words)) {
				slots[row] = (found - 1) | REFERS_TO_ROW;
				return;
			}
		}
	});
	work.download(&count, groups, sizeof(count));
	return count;
}

/* Fills work.table with the keys, and returns each row's slot. */
static Buffer<uint32_t> find_slots(GpuWork &work)
{
	Buffer<uint32_t> buffer(work.device, work.input_rows());
	GroupTable row_keys = keys_of_rows(work);
	GroupsView keys = row_keys.view();
	uint32_t *slots = buffer.get();
	int enough_bits = bits_needed(work.input_rows()) + 1;
	int bits = std::min(enough_bits, FIRST_INDEX_BITS);
	uint32_t groups = number_groups(work, keys, bits, slots);

	if (groups > size_t(1) << (bits - 1))
		groups = number_groups(work, keys, enough_bits, slots);
	work.table = GroupTable(work.device, groups, keys.words, work.request.cells);
	GroupsView table = work.table.view();

	CUDA(cudaMemsetAsync(table.cells, 0, size_t(groups) * table.cell_count * sizeof(uint64_t), STREAM));
	for_each_index(keys.capacity, [=] __device__(uint32_t row) {
		if (slots[row] & REFERS_TO_ROW)
			slots[row] = slots[slots[row] ^ REFERS_TO_ROW];
		else
			for (int word = 0; word < keys.words; word++)
				table.word(slots[row], word) = keys.word(row, word);
	});
	return buffer;
}

Attempt total_by_hash(GpuWork &work)
{
	Buffer<uint32_t> slots = find_slots(work);
	WiderInput with_slots(*work.input, slots.get(), -1);

	work.use_input(with_slots.input);
	work.use_column_as_keys(with_slots.input.columns - 1);
	total_by_slot(work);
	work.wait();
	return Attempt::COUNTED;
}

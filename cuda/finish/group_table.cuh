/* Operations on work.table that strategies share. */
#pragma once

#include "strategies/strategies.cuh"

struct RowList {
	Buffer<uint32_t> rows;
	uint32_t count;
};

RowList flagged_rows(GpuWork &work, const uint8_t *flags, uint32_t count);

/* The rows of work.table for which a device lambda holds, ascending. */
template <typename Predicate>
RowList find_rows(GpuWork &work, Predicate predicate)
{
	Buffer<uint8_t> buffer(work.device, work.table.rows);
	uint8_t *flags = buffer.get();

	for_each_index(work.table.rows, [=] __device__(uint32_t row) { flags[row] = predicate(row); });
	return flagged_rows(work, flags, work.table.rows);
}

/* Replaces the table by these rows of it. */
void take_rows(GpuWork &work, const uint32_t *rows, uint32_t count);

template <typename Predicate>
void keep_rows(GpuWork &work, Predicate predicate)
{
	RowList kept = find_rows(work, predicate);

	take_rows(work, kept.rows.get(), kept.count);
}

/* The values that the columns before the last can take together. Of a one-word layout. */
inline uint64_t group_count(const KeyLayout &layout)
{
	return layout.value_bits < 64 ? (layout.max_key >> layout.value_bits) + 1 : 1;
}

/* Makes work.table a row with zeroed cells for each possible key: its number, shifted left. */
void start_dense_table(GpuWork &work, uint32_t rows, int key_shift, int cells);

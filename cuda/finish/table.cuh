/* Operations on run.table that strategies and finishers share. */
#pragma once

#include "strategies/strategies.cuh"

struct RowList {
	Buffer<uint64_t> rows;
	uint32_t count;
};

RowList flagged_rows(Run &run, const uint8_t *flags, uint32_t count);

/* The rows of run.table for which a device lambda holds, ascending. */
template <typename Predicate>
RowList find_rows(Run &run, Predicate predicate)
{
	Buffer<uint8_t> buffer(run.device, run.table.rows);
	uint8_t *flags = buffer.get();

	for_each_index(run.table.rows, [=] __device__(uint32_t row) { flags[row] = predicate(row); });
	return flagged_rows(run, flags, run.table.rows);
}

/* Replaces the table by these rows of it. */
void take_rows(Run &run, const uint64_t *rows, uint32_t count);

template <typename Predicate>
void keep_rows(Run &run, Predicate predicate)
{
	RowList kept = find_rows(run, predicate);

	take_rows(run, kept.rows.get(), kept.count);
}

/* Stable, on the low `bits` of the keys. */
void sort_pairs(Run &run, Buffer<uint64_t> &keys, Buffer<uint64_t> &values, uint32_t count, int bits);
Buffer<uint64_t> row_numbers(Run &run);
/* A stable sort of row numbers only, by the low bits of a word that a device lambda gives each row. */
template <typename WordOf>
void sort_rows_by(Run &run, Buffer<uint64_t> &order, int bits, WordOf word_of)
{
	Buffer<uint64_t> keys(run.device, run.table.rows);
	uint64_t *words = keys.get();
	const uint64_t *rows = order.get();

	for_each_index(run.table.rows, [=] __device__(uint32_t index) { words[index] = word_of(rows[index]); });
	sort_pairs(run, keys, order, run.table.rows, bits);
}

void sort_table(Run &run);
void inclusive_sum(Run &run, uint64_t *values, uint32_t count);
/* In a sorted table of counts. */
void merge_equal_neighbours(Run &run);

/* Of a one-word layout. */
inline uint64_t group_count(const KeyLayout &layout)
{
	return layout.value_bits[0] < 64 ? (layout.max_key >> layout.value_bits[0]) + 1 : 1;
}

/* For strategies that summarize by themselves: an empty row for every possible group, then only the used. */
void start_group_totals(Run &run);
void drop_empty_groups(Run &run);

__device__ inline void atomic_merge(Totals *totals, const Totals &other, unsigned wanted)
{
	atomicAdd(atomic_pointer(&totals->rows), other.rows);
	if (other.values == 0)
		return;
	atomicAdd(atomic_pointer(&totals->values), other.values);
	atomicAdd(atomic_pointer(&totals->distinct), other.distinct);
	atomicMax(atomic_pointer(&totals->mode_count), other.mode_count);
	if (!(wanted & ARITHMETIC_MEASURES))
		return;
	atomicMin(atomic_pointer(&totals->min), other.min);
	atomicMax(atomic_pointer(&totals->max), other.max);
	uint64_t low = atomicAdd(atomic_pointer(&totals->sum_low), other.sum_low) + other.sum_low;

	atomicAdd(atomic_pointer(&totals->sum_high), other.sum_high + (low < other.sum_low));
}

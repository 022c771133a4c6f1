#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/iterator/counting_iterator.h>

#include "finish/table.cuh"

RowList flagged_rows(Run &run, const uint8_t *flags, uint32_t count)
{
	Buffer<uint64_t> rows(run.device, count);

	run_cub(run.device, [&](void *storage, size_t &bytes) {
		return cub::DeviceSelect::Flagged(storage, bytes, thrust::counting_iterator<uint32_t>(0), flags, rows.get(),
		                                  &run.outcome().table_rows, count, STREAM);
	});
	run.wait();
	return {std::move(rows), run.outcome().table_rows};
}

void take_rows(Run &run, const uint64_t *rows, uint32_t count)
{
	Table taken(run.device, count, run.table.words, run.table.measure_count);
	TableView from = run.table.view();
	TableView to = taken.view();

	for_each_index(count, [=] __device__(uint32_t row) {
		for (int word = 0; word < to.words; word++)
			to.word(row, word) = from.word(rows[row], word);
		for (int measure = 0; measure < to.measure_count; measure++)
			to.measure(row, measure) = from.measure(rows[row], measure);
	});
	taken.sorted = run.table.sorted;
	taken.filtered = run.table.filtered;
	run.table = std::move(taken);
}

void sort_pairs(Run &run, Buffer<uint64_t> &keys, Buffer<uint64_t> &values, uint32_t count, int bits)
{
	if (bits == 0 || count < 2)
		return;
	Buffer<uint64_t> other_keys(run.device, count);
	Buffer<uint64_t> other_values(run.device, count);
	cub::DoubleBuffer<uint64_t> key_buffers(keys.get(), other_keys.get());
	cub::DoubleBuffer<uint64_t> value_buffers(values.get(), other_values.get());

	run_cub(run.device, [&](void *storage, size_t &bytes) {
		return cub::DeviceRadixSort::SortPairs(storage, bytes, key_buffers, value_buffers, count, 0, bits, STREAM);
	});
	if (key_buffers.Current() != keys.get())
		std::swap(keys, other_keys);
	if (value_buffers.Current() != values.get())
		std::swap(values, other_values);
}

Buffer<uint64_t> row_numbers(Run &run)
{
	Buffer<uint64_t> buffer(run.device, run.table.rows);
	uint64_t *numbers = buffer.get();

	for_each_index(run.table.rows, [=] __device__(uint32_t row) { numbers[row] = row; });
	return buffer;
}

/* A word at a time, from the least significant, moving only row numbers. */
static void sort_wide_table(Run &run)
{
	TableView table = run.table.view();
	Buffer<uint64_t> order = row_numbers(run);

	for (int word = 0; word < table.words; word++) {
		sort_rows_by(run, order, run.layout().word_bits[word],
		             [=] __device__(uint32_t row) { return table.word(row, word); });
		run.wait();
	}
	take_rows(run, order.get(), run.table.rows);
}

void sort_table(Run &run)
{
	Table &table = run.table;

	if (table.sorted)
		return;
	if (table.words == 1)
		sort_pairs(run, table.keys, table.measures, table.rows, run.layout().word_bits[0]);
	else
		sort_wide_table(run);
	table.sorted = true;
}

void inclusive_sum(Run &run, uint64_t *values, uint32_t count)
{
	run_cub(run.device, [&](void *storage, size_t &bytes) {
		return cub::DeviceScan::InclusiveSum(storage, bytes, values, values, count, STREAM);
	});
}

void merge_equal_neighbours(Run &run)
{
	TableView table = run.table.view();
	uint32_t rows = run.table.rows;
	RowList lasts = find_rows(run, [=] __device__(uint32_t row) {
		bool last = row + 1 == rows;

		for (int word = 0; word < table.words && !last; word++)
			last = table.word(row, word) != table.word(row + 1, word);
		return last;
	});
	Table merged(run.device, lasts.count, table.words, 1);
	TableView to = merged.view();
	const uint64_t *last = lasts.rows.get();

	inclusive_sum(run, table.measures, rows);
	for_each_index(lasts.count, [=] __device__(uint32_t row) {
		for (int word = 0; word < to.words; word++)
			to.word(row, word) = table.word(last[row], word);
		to.measure(row) = table.measure(last[row]) - (row ? table.measure(last[row - 1]) : 0);
	});
	merged.sorted = true;
	run.table = std::move(merged);
}

void start_group_totals(Run &run)
{
	int value_bits = run.layout().value_bits[0];

	run.table = Table(run.device, group_count(run.layout()), 1, MEASURE_COUNT);
	run.table.sorted = run.table.filtered = true;
	TableView table = run.table.view();

	for_each_index(table.capacity, [=] __device__(uint32_t group) {
		table.word(group, 0) = uint64_t(group) << value_bits;
		table.totals(group) = empty_totals();
	});
}

void drop_empty_groups(Run &run)
{
	TableView table = run.table.view();

	if (run.table.rows > 1)
		keep_rows(run, [=] __device__(uint32_t group) { return table.totals(group).rows > 0; });
}

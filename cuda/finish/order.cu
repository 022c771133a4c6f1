/* order(): sorts the rows' numbers by their keys, a word at a time, and then gathers the columns. */
#include <cub/device/device_radix_sort.cuh>

#include "finish/group_table.cuh"

/* A stable sort of the rows by the low bits of the word that a device lambda gives each. Returns the words. */
template <typename WordOf>
static Buffer<uint64_t> sort_rows_by(GpuWork &work, RowList &order, int bits, WordOf word_of)
{
	Buffer<uint64_t> words(work.device, order.count);
	Buffer<uint64_t> other_words(work.device, order.count);
	Buffer<uint32_t> other_rows(work.device, order.count);
	cub::DoubleBuffer<uint64_t> word_buffers(words.get(), other_words.get());
	cub::DoubleBuffer<uint32_t> row_buffers(order.rows.get(), other_rows.get());
	uint64_t *unsorted = words.get();
	const uint32_t *rows = order.rows.get();

	for_each_index(order.count, [=] __device__(uint32_t index) { unsorted[index] = word_of(rows[index]); });
	run_cub(work.device, [&](void *storage, size_t &bytes) {
		return cub::DeviceRadixSort::SortPairs(storage, bytes, word_buffers, row_buffers, order.count, 0,
		                                       std::max(bits, 1), STREAM);
	});
	if (row_buffers.Current() != rows)
		std::swap(order.rows, other_rows);
	return std::move(word_buffers.Current() == unsorted ? words : other_words);
}

/* That many of the input's rows, evenly spread. */
static RowList spread_rows(GpuWork &work, uint32_t count)
{
	RowList list = {Buffer<uint32_t>(work.device, count), count};
	uint32_t *rows = list.rows.get();
	uint32_t step = work.input_rows() / count;

	for_each_index(count, [=] __device__(uint32_t index) { rows[index] = index * step; });
	return list;
}

static RowList find_candidates(GpuWork &work, TopSample sample, uint32_t wanted)
{
	GroupsView keys = work.table.view();
	RowList sampled = spread_rows(work, sample.rows);
	Buffer<uint64_t> prefixes =
	    sort_rows_by(work, sampled, sample.words > 1 ? 64 : 64 - sample.spare_bits,
	                 [=] __device__(uint32_t row) { return key_prefix(&sample, keys.key(row)); });
	const uint64_t *bar = prefixes.get() + wanted - 1;

	return find_rows(work, [=] __device__(uint32_t row) { return key_prefix(&sample, keys.key(row)) <= *bar; });
}

static void gather_rows(GpuWork &work, const uint32_t *order, uint32_t rows, const Vector *host_targets)
{
	DeviceInput input = work.source.input;
	const Vector *targets = work.upload(host_targets, input.columns);

	for_each_index(rows, [=] __device__(uint32_t row) {
		uint32_t slice = input.slice_of(order[row]);
		uint32_t offset = order[row] - input.start(slice);

		for (uint32_t column = 0; column < input.columns; column++) {
			Vector source = input.vector(slice, column);

			vector_set(&targets[column], row, vector_get(&source, offset), vector_is_null(&source, offset));
		}
	});
}

void order_rows(GpuWork &work, uint32_t rows, const Vector *targets)
{
	TopSample sample = top_sample_for(&work.layout, work.input_rows(), rows);

	work.table = keys_of_rows(work);
	GroupsView keys = work.table.view();
	RowList order = sample.rows ? find_candidates(work, sample, rows) : spread_rows(work, work.input_rows());

	for (int word = 0; word < keys.words; word++)
		sort_rows_by(work, order, key_word_bits(&work.layout, word),
		             [=] __device__(uint32_t row) { return keys.word(row, word); });
	gather_rows(work, order.rows.get(), rows, targets);
}

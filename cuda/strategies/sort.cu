/* Any input: CUB's radix sort on the bits in use, then run-length encoding. */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_run_length_encode.cuh>

#include "finish/table.cuh"

template <typename Key>
static __global__ void __launch_bounds__(BLOCK_THREADS)
    write_keys_kernel(const __grid_constant__ KeySource source, int word, Key *out)
{
	constexpr int ITEMS = KEYS_PER_THREAD<Key>;

	for_each_tile<ITEMS>(source.input, [&](const Tile<ITEMS> &tile) {
		Key keys[ITEMS];

		load_keys(source, tile, keys, word);
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			if (tile.has(i))
				out[tile.row + i * WARP_THREADS] = keys[i];
		return true;
	});
}

template <typename Key>
static void write_keys(Run &run, int word, Key *out)
{
	launch_resident<write_keys_kernel<Key>>(run.device, run.input_blocks(), BLOCK_THREADS, 0, run.source, word,
	                                        out);
}

template <typename Key>
static Buffer<Key> sorted_keys(Run &run)
{
	uint32_t rows = run.input_rows();
	Buffer<Key> keys(run.device, rows);
	Buffer<Key> other(run.device, rows);
	cub::DoubleBuffer<Key> buffers(keys.get(), other.get());

	write_keys(run, 0, keys.get());
	run_cub(run.device, [&](void *storage, size_t &bytes) {
		return cub::DeviceRadixSort::SortKeys(storage, bytes, buffers, rows, 0,
		                                      std::max<int>(run.layout().word_bits[0], 1), STREAM);
	});
	return std::move(buffers.Current() == keys.get() ? keys : other);
}

template <typename Key>
static void count_plain_keys(Run &run)
{
	Buffer<Key> keys = sorted_keys<Key>(run);

	run.table = Table(run.device, std::min<uint64_t>(run.input_rows() - 1, run.layout().max_key) + 1, 1, 1);
	run_cub(run.device, [&](void *storage, size_t &bytes) {
		return cub::DeviceRunLengthEncode::Encode(storage, bytes, keys.get(), run.table.keys.get(),
		                                          run.table.measures.get(), &run.outcome().table_rows,
		                                          int(run.input_rows()), STREAM);
	});
	run.wait();
	run.table.rows = run.outcome().table_rows;
	run.table.sorted = true;
}

static void count_wide_or_weighted(Run &run)
{
	run.table = Table(run.device, run.input_rows(), run.layout().words, 1);
	TableView table = run.table.view();

	for (int word = 0; word < table.words; word++)
		write_keys(run, word, table.keys + size_t(word) * table.capacity);
	if (run.input->weighted)
		concatenate_column(run, run.input->columns - 1, Vector{table.measures, nullptr, 0, {}, sizeof(uint64_t)});
	else
		for_each_index(table.capacity, [=] __device__(uint32_t row) { table.measure(row) = 1; });
	sort_table(run);
	merge_equal_neighbours(run);
}

Attempt count_by_sort(Run &run)
{
	if (!run.has_plain_keys())
		count_wide_or_weighted(run);
	else if (run.has_narrow_keys())
		count_plain_keys<uint32_t>(run);
	else
		count_plain_keys<uint64_t>(run);
	return Attempt::COUNTED;
}

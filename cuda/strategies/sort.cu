/* Any keys of one word: CUB's radix sort on the bits in use, then run-length encoding. */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_run_length_encode.cuh>

#include "finish/group_table.cuh"

template <typename Key>
static __global__ void __launch_bounds__(BLOCK_THREADS)
    write_keys_kernel(const __grid_constant__ KeySource source, Key *out)
{
	constexpr int ITEMS = KEYS_PER_THREAD<Key>;

	for_each_tile<ITEMS>(source.input, [&](const Tile<ITEMS> &tile) {
		Key keys[ITEMS];

		load_keys(source, tile, keys);
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			if (tile.has(i))
				out[tile.row + i * WARP_THREADS] = keys[i];
		return true;
	});
}

template <typename Key>
static void write_keys(GpuWork &work, Key *out)
{
	launch_resident<write_keys_kernel<Key>>(work.device, work.input_blocks(), BLOCK_THREADS, 0, work.source, out);
}

GroupTable keys_of_rows(GpuWork &work)
{
	GroupTable keys(work.device, work.input_rows(), work.layout.words, 0);

	for (int word = keys.words - 1; word >= 0; word--) {
		work.use_keys(work.layout, word);
		write_keys(work, keys.keys.get() + size_t(word) * keys.capacity);
	}
	return keys;
}

template <typename Key>
static Buffer<Key> sorted_keys(GpuWork &work)
{
	uint32_t rows = work.input_rows();
	Buffer<Key> keys(work.device, rows);
	Buffer<Key> other(work.device, rows);
	cub::DoubleBuffer<Key> buffers(keys.get(), other.get());

	write_keys(work, keys.get());
	run_cub(work.device, [&](void *storage, size_t &bytes) {
		return cub::DeviceRadixSort::SortKeys(storage, bytes, buffers, rows, 0,
		                                      std::max(key_word_bits(&work.layout, 0), 1), STREAM);
	});
	return std::move(buffers.Current() == keys.get() ? keys : other);
}

template <typename Key>
static void count_plain_keys(GpuWork &work)
{
	Buffer<Key> keys = sorted_keys<Key>(work);

	work.table = GroupTable(work.device, std::min<uint64_t>(work.input_rows() - 1, work.layout.max_key) + 1, 1, 1);
	run_cub(work.device, [&](void *storage, size_t &bytes) {
		return cub::DeviceRunLengthEncode::Encode(storage, bytes, keys.get(), work.table.keys.get(),
		                                          work.table.cells.get(), &work.outcome().table_rows,
		                                          int(work.input_rows()), STREAM);
	});
	work.wait();
	work.table.rows = work.outcome().table_rows;
	work.table.sorted = true;
}

Attempt count_by_sort(GpuWork &work)
{
	if (!work.only_counts())
		return Attempt::UNSUITED;
	if (work.has_narrow_keys())
		count_plain_keys<uint32_t>(work);
	else
		count_plain_keys<uint64_t>(work);
	return Attempt::COUNTED;
}

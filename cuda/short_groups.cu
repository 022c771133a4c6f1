/*
 * Many short arrays: groups of one length that arrive in order. A warp sorts each by itself. The length is guessed
 * from the number of rows and the range of the group keys, and the kernel checks the guess.
 */
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_merge_sort.cuh>

#include "table.cuh"

constexpr int GROUPS_PER_BLOCK = 8;
constexpr int GROUP_THREADS = GROUPS_PER_BLOCK * WARP_THREADS;
constexpr uint32_t SHORTEST_GROUP = 32;
constexpr uint32_t LONGEST_GROUP = 1024;

struct ShortGroups {
	uint32_t length;
	uint32_t count;
	uint2 *runs;       /* `length` apart: each distinct value's code, and the position where its run ends */
	uint32_t *offsets; /* per group: first its number of runs, then where they go in the table */
	Control *control;
	Outcome *outcome;
};

/* The last block turns the groups' sizes into offsets. */
__device__ static void scan_sizes(const ShortGroups &groups)
{
	constexpr int ITEMS = 8;
	using Scan = cub::BlockScan<uint32_t, GROUP_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
	__shared__ Scan::TempStorage storage;
	uint32_t total = 0;

	for (uint32_t first = threadIdx.x * ITEMS; first - threadIdx.x * ITEMS <= groups.count;
	     first += GROUP_THREADS * ITEMS) {
		uint32_t sizes[ITEMS];
		uint32_t sum;

#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			sizes[i] = first + i < groups.count ? __ldcg(&groups.offsets[first + i]) : 0;
		Scan(storage).ExclusiveSum(sizes, sizes, sum);
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			if (first + i <= groups.count)
				groups.offsets[first + i] = total + sizes[i];
		total += sum;
		__syncthreads();
	}
}

/* False if a row is not of this group. Padding sorts to the end, where it can only be mistaken for equal values. */
template <int ITEMS>
__device__ static bool load_codes(const KeySource &source, uint32_t group, uint32_t length,
                                  uint32_t (&codes)[ITEMS])
{
	int value_bits = source.layout.value_bits[0];
	uint32_t first = group * length;
	uint32_t slice = source.input.slice_of(first);
	uint32_t row = first + lane_index();
	bool in_one_slice = first + length <= source.input.start(slice + 1);
	bool belongs = true;

#pragma unroll
	for (int part = 0; part < ITEMS; part += 8, row += 8 * WARP_THREADS) {
		Tile<8> tile = {slice, row - source.input.start(slice), row, int(first + length) - int(row)};
		uint64_t keys[8];

		if (in_one_slice)
			load_keys(source, tile, keys);
#pragma unroll
		for (int i = 0; i < 8; i++) {
			uint64_t key = !tile.has(i)   ? UINT64_MAX
			               : in_one_slice ? keys[i]
			                              : key_at(source, row + i * WARP_THREADS);

			belongs &= !tile.has(i) || key >> value_bits == group;
			codes[part + i] = key & low_bits_mask(value_bits);
		}
	}
	return belongs;
}

template <int ITEMS>
__device__ static void sort_group(const KeySource &source, const ShortGroups &groups, uint32_t group)
{
	using Sort = cub::WarpMergeSort<uint32_t, ITEMS>;
	__shared__ typename Sort::TempStorage storage[GROUPS_PER_BLOCK];
	uint32_t codes[ITEMS];
	uint32_t ends = 0;

	if (!load_codes(source, group, groups.length, codes))
		groups.control->overflowed = 1;
	Sort(storage[threadIdx.x / WARP_THREADS]).Sort(codes, cuda::std::less<>());
	uint32_t following = __shfl_down_sync(WHOLE_WARP, codes[0], 1);

#pragma unroll
	for (int i = 0; i < ITEMS; i++) {
		uint32_t end = lane_index() * ITEMS + i + 1;

		ends |= uint32_t(end == groups.length ||
		                 (end < groups.length && codes[i] != (i + 1 < ITEMS ? codes[(i + 1) % ITEMS] : following)))
		        << i;
	}
	uint32_t runs = inclusive_warp_sum(__popc(ends));
	uint2 *run = groups.runs + group * groups.length + runs - __popc(ends);

#pragma unroll
	for (int i = 0; i < ITEMS; i++)
		if ((ends >> i) & 1)
			*run++ = make_uint2(codes[i], lane_index() * ITEMS + i + 1);
	if (lane_index() == WARP_THREADS - 1)
		groups.offsets[group] = runs;
}

template <int ITEMS>
static __global__ void __launch_bounds__(GROUP_THREADS, 2)
    sort_groups_kernel(const __grid_constant__ KeySource source, ShortGroups groups)
{
	uint32_t group = blockIdx.x * GROUPS_PER_BLOCK + threadIdx.x / WARP_THREADS;

	if (group < groups.count)
		sort_group<ITEMS>(source, groups, group);
	if (is_last_block(groups.control))
		scan_sizes(groups);
}

static void compact_runs(Run &run, const ShortGroups &groups)
{
	TableView table = run.table.view();
	int value_bits = run.layout().value_bits[0];

	for_each_index(run.input_rows(), [=] __device__(uint32_t index) {
		uint32_t group = index / groups.length;
		uint32_t place = index % groups.length;
		uint32_t row = groups.offsets[group] + place;

		if (index == 0)
			*groups.outcome = {{}, groups.offsets[groups.count], atomicExch(&groups.control->overflowed, 0), 0};
		if (row < groups.offsets[group + 1]) {
			table.word(row, 0) = uint64_t(group) << value_bits | groups.runs[index].x;
			table.measure(row) = groups.runs[index].y - (place ? groups.runs[index - 1].y : 0);
		}
	});
}

Attempt count_by_short_groups(Run &run)
{
	const KeyLayout &layout = run.layout();

	if (!run.has_plain_keys() || layout.columns == 1 || layout.value_bits[0] == 0 || layout.value_bits[0] > 32)
		return Attempt::UNSUITED;
	uint64_t count = group_count(layout);
	uint32_t length = run.input_rows() / count;

	if (length < SHORTEST_GROUP || length > LONGEST_GROUP || run.input_rows() % count != 0)
		return Attempt::UNSUITED;
	/* Nothing may fail between the two kernels, as the second resets what the first leaves in the workspace. */
	run.table = Table(run.device, run.input_rows(), 1, 1);
	Buffer<uint2> runs(run.device, run.input_rows() + count / 2 + 1);
	ShortGroups groups = {
	    length,        uint32_t(count), runs.get(), &runs.get()[run.input_rows()].x, run.workspace->control.get(),
	    &run.outcome()};
	auto kernel =
	    length <= 8 * WARP_THREADS ? sort_groups_kernel<8> : sort_groups_kernel<LONGEST_GROUP / WARP_THREADS>;

	kernel<<<divide_up<uint32_t>(count, GROUPS_PER_BLOCK), GROUP_THREADS, 0, STREAM>>>(run.source, groups);
	CUDA(cudaGetLastError());
	compact_runs(run, groups);
	runs = {};
	run.wait();
	run.table.rows = run.outcome().table_rows;
	run.table.sorted = true;
	return run.outcome().overflowed ? Attempt::OVERFLOWED : Attempt::COUNTED;
}

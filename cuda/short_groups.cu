/*
 * Many short arrays: groups of one length that arrive in order. A block sorts each by itself. The length is guessed
 * from the number of rows and the range of the group keys, and the kernel checks the guess.
 */
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>

#include "table.cuh"

constexpr int GROUP_THREADS = 64;
constexpr uint32_t SHORTEST_GROUP = 32;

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
	constexpr int ITEMS = 32;
	using Scan = cub::BlockScan<uint32_t, GROUP_THREADS>;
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
	if (threadIdx.x == 0)
		*groups.outcome = {{}, total, atomicExch(&groups.control->overflowed, 0), 0};
}

template <int ITEMS>
static __global__ void __launch_bounds__(GROUP_THREADS)
    sort_groups_kernel(const __grid_constant__ KeySource source, ShortGroups groups)
{
	using Sort = cub::BlockRadixSort<uint32_t, GROUP_THREADS, ITEMS>;
	using Edges = cub::BlockDiscontinuity<uint32_t, GROUP_THREADS>;
	using Scan = cub::BlockScan<uint32_t, GROUP_THREADS>;
	__shared__ struct {
		typename Sort::TempStorage sort;
		typename Edges::TempStorage edges;
		typename Scan::TempStorage scan;
	} storage;
	int value_bits = source.layout.value_bits[0];
	uint32_t first = blockIdx.x * groups.length;
	uint32_t codes[ITEMS];
	uint32_t ends[ITEMS];
	uint32_t places[ITEMS];
	uint32_t runs;

	/* Padding sorts to the end, where it can only be mistaken for equal values. */
#pragma unroll
	for (int i = 0; i < ITEMS; i++) {
		uint32_t position = i * GROUP_THREADS + threadIdx.x;
		uint64_t key = key_at(source, first + min(position, groups.length - 1));

		if (key >> value_bits != blockIdx.x)
			groups.control->overflowed = 1;
		codes[i] = (position < groups.length ? key : UINT64_MAX) & low_bits_mask(value_bits);
	}
	Sort(storage.sort).Sort(codes, 0, value_bits);
	Edges(storage.edges).FlagTails(ends, codes, cuda::std::not_equal_to<>());
#pragma unroll
	for (int i = 0; i < ITEMS; i++) {
		uint32_t end = threadIdx.x * ITEMS + i + 1;

		ends[i] = end == groups.length || (end < groups.length && ends[i]);
	}
	Scan(storage.scan).ExclusiveSum(ends, places, runs);
#pragma unroll
	for (int i = 0; i < ITEMS; i++)
		if (ends[i])
			groups.runs[first + places[i]] = make_uint2(codes[i], threadIdx.x * ITEMS + i + 1);
	if (threadIdx.x == 0)
		groups.offsets[blockIdx.x] = runs;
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

	if (length < SHORTEST_GROUP || length > 16 * GROUP_THREADS || run.input_rows() % count != 0)
		return Attempt::UNSUITED;
	Buffer<uint2> runs(run.device, run.input_rows() + count / 2 + 1);
	ShortGroups groups = {
	    length,        uint32_t(count), runs.get(), &runs.get()[run.input_rows()].x, run.workspace->control.get(),
	    &run.outcome()};

	(length <= 4 * GROUP_THREADS ? sort_groups_kernel<4>
	                             : sort_groups_kernel<16>)<<<count, GROUP_THREADS, 0, STREAM>>>(run.source, groups);
	CUDA(cudaGetLastError());
	run.table = Table(run.device, run.input_rows(), 1, 1);
	compact_runs(run, groups);
	run.wait();
	run.table.rows = run.outcome().table_rows;
	run.table.sorted = true;
	return run.outcome().overflowed ? Attempt::OVERFLOWED : Attempt::COUNTED;
}

/*
 * Many short arrays: groups of one length that arrive in order. A warp sorts each in its registers, and one kernel
 * does it all. The length is guessed from the number of rows and the range of the group keys, and then checked.
 */
#include "finish/group_table.cuh"

constexpr int GROUPS_PER_BLOCK = 8;
constexpr int GROUP_THREADS = GROUPS_PER_BLOCK * WARP_THREADS;
constexpr uint32_t SHORTEST_GROUP = 32;
constexpr uint32_t LONGEST_GROUP = 1024;
constexpr int LOADED_ITEMS = 8;

/* Kept out of line: it serves only the groups that straddle slices. */
__device__ __noinline__ static uint64_t straddling_key(const KeySource &source, uint32_t row)
{
	return key_at(source, row);
}

/* False if a row is not of this group. Padding sorts to the end, where it can only be mistaken for equal values. */
template <int ITEMS>
__device__ static bool load_codes(const KeySource &source, int value_bits, uint32_t group, uint32_t length,
                                  uint32_t (&codes)[ITEMS])
{
	uint32_t first = group * length;
	uint32_t slice = source.input.slice_of(first);
	uint32_t row = first + lane_index();
	bool in_one_slice = first + length <= source.input.start(slice + 1);
	bool belongs = true;

#pragma unroll
	for (int part = 0; part < ITEMS; part += LOADED_ITEMS, row += LOADED_ITEMS * WARP_THREADS) {
		Tile<LOADED_ITEMS> tile = {slice, row - source.input.start(slice), row, int(first + length) - int(row)};
		uint64_t keys[LOADED_ITEMS];

		if (in_one_slice)
			load_keys(source, tile, keys);
#pragma unroll
		for (int i = 0; i < LOADED_ITEMS; i++) {
			uint64_t key = !tile.has(i)   ? UINT64_MAX
			               : in_one_slice ? keys[i]
			                              : straddling_key(source, row + i * WARP_THREADS);

			belongs &= !tile.has(i) || key >> value_bits == group;
			codes[part + i] = key & low_bits_mask(value_bits);
		}
	}
	return belongs;
}

/* One step of a bitonic network: the codes at positions p and p ^ PARTNER are put in order. */
template <int PARTNER, int ITEMS>
__device__ static void exchange(uint32_t (&codes)[ITEMS])
{
	constexpr int LANES = PARTNER / ITEMS;
	uint32_t others[ITEMS];

#pragma unroll
	for (int i = 0; i < ITEMS; i++)
		others[i] =
		    LANES ? __shfl_xor_sync(WHOLE_WARP, codes[i ^ (PARTNER % ITEMS)], LANES) : codes[i ^ (PARTNER % ITEMS)];
#pragma unroll
	for (int i = 0; i < ITEMS; i++) {
		bool lower = LANES ? lane_index() < (lane_index() ^ LANES) : i < (i ^ PARTNER);

		codes[i] = lower ? min(codes[i], others[i]) : max(codes[i], others[i]);
	}
}

/* A lane holds neighbouring positions. CUB's WarpMergeSort took three times the instructions. */
template <int SIZE, int DISTANCE = SIZE, int ITEMS>
__device__ static void bitonic_sort(uint32_t (&codes)[ITEMS])
{
	if constexpr (DISTANCE == SIZE && SIZE > 2)
		bitonic_sort<SIZE / 2>(codes);
	exchange<DISTANCE == SIZE ? SIZE - 1 : DISTANCE / 2>(codes);
	if constexpr (DISTANCE > 2)
		bitonic_sort<SIZE, DISTANCE / 2>(codes);
}

/* A bit for each of the lane's codes that ends a run. */
template <int ITEMS>
__device__ static uint32_t find_run_ends(const uint32_t (&codes)[ITEMS], uint32_t length)
{
	uint32_t following = __shfl_down_sync(WHOLE_WARP, codes[0], 1);
	uint32_t ends = 0;

#pragma unroll
	for (int i = 0; i < ITEMS; i++) {
		uint32_t end = lane_index() * ITEMS + i + 1;

		ends |= uint32_t(end == length ||
		                 (end < length && codes[i] != (i + 1 < ITEMS ? codes[(i + 1) % ITEMS] : following)))
		        << i;
	}
	return ends;
}

/* Packs a word for each of the lane's runs into shared memory, from where the warp can write whole cache lines. */
template <int ITEMS, typename WordOf>
__device__ static void pack(uint32_t *target, uint32_t ends, WordOf word_of)
{
	__syncwarp();
#pragma unroll
	for (int i = 0; i < ITEMS; i++)
		if ((ends >> i) & 1)
			*target++ = word_of(i);
	__syncwarp();
}

/* A word for each block, and one for each team of GROUP_THREADS blocks. */
__host__ __device__ static uint32_t notice_words(uint32_t blocks)
{
	return blocks + blocks / GROUP_THREADS + 2;
}

/*
 * The table row of the warp's first run. A block posts its runs, plus one so that 0 means "not yet", and adds up
 * the earlier blocks of its team and the total before that team. Blocks start in order, as CUB's scans assume too.
 */
__device__ static uint32_t first_row_of_warp(uint32_t warp_runs, Control *control)
{
	__shared__ uint32_t runs[GROUPS_PER_BLOCK];
	__shared__ uint32_t earlier_runs[GROUPS_PER_BLOCK];
	volatile uint32_t *of_block = control->merged_table<uint32_t>();
	volatile uint32_t *before_team = of_block + gridDim.x;
	uint32_t team = blockIdx.x / GROUP_THREADS;
	uint32_t member = blockIdx.x % GROUP_THREADS;
	uint32_t warp = threadIdx.x / WARP_THREADS;
	uint32_t before_warp = 0;
	uint32_t in_block = 0;
	uint32_t posted = 1;

	if (lane_index() == 0)
		runs[warp] = warp_runs;
	__syncthreads();
	for (uint32_t other = 0; other < GROUPS_PER_BLOCK; other++) {
		before_warp += other < warp ? runs[other] : 0;
		in_block += runs[other];
	}
	if (threadIdx.x == 0)
		of_block[blockIdx.x] = in_block + 1;
	__syncwarp();
	if (threadIdx.x < member || (threadIdx.x == member && team > 0))
		while ((posted = threadIdx.x < member ? of_block[team * GROUP_THREADS + threadIdx.x] : before_team[team]) ==
		       0)
			;
	posted = inclusive_warp_sum(posted - 1);
	if (lane_index() == WARP_THREADS - 1)
		earlier_runs[warp] = posted;
	__syncthreads();
	uint32_t before_block = 0;

	for (uint32_t part : earlier_runs)
		before_block += part;
	if (threadIdx.x == 0 && member == GROUP_THREADS - 1)
		before_team[team + 1] = before_block + in_block + 1;
	if (threadIdx.x == 0 && blockIdx.x == gridDim.x - 1)
		control->table_rows = before_block + in_block;
	return before_block + before_warp;
}

template <int ITEMS>
static __global__ void __launch_bounds__(GROUP_THREADS, 2)
    short_groups_kernel(const __grid_constant__ KeySource source, int value_bits, uint32_t length, GroupsView table,
                        Control *control, Outcome *outcome)
{
	__shared__ uint32_t shared[GROUPS_PER_BLOCK][ITEMS * WARP_THREADS];
	uint32_t group = blockIdx.x * GROUPS_PER_BLOCK + threadIdx.x / WARP_THREADS;
	uint32_t codes[ITEMS] = {};
	uint32_t ends = 0;

	if (group * length < source.input.rows) {
		if (!load_codes(source, value_bits, group, length, codes))
			control->overflowed = 1;
		bitonic_sort<ITEMS * WARP_THREADS>(codes);
		ends = find_run_ends(codes, length);
	}
	uint32_t runs_to_here = inclusive_warp_sum(__popc(ends));
	uint32_t runs = __shfl_sync(WHOLE_WARP, runs_to_here, WARP_THREADS - 1);
	uint32_t *packed = shared[threadIdx.x / WARP_THREADS];
	uint32_t row = first_row_of_warp(runs, control);
	bool cleans_up = is_last_block(control);

	pack<ITEMS>(packed + runs_to_here - __popc(ends), ends, [&](int i) { return codes[i]; });
	for (uint32_t run = lane_index(); run < runs; run += WARP_THREADS)
		table.word(row + run, 0) = uint64_t(group) << value_bits | packed[run];
	pack<ITEMS>(packed + runs_to_here - __popc(ends), ends, [](int i) { return lane_index() * ITEMS + i + 1; });
	for (uint32_t run = lane_index(); run < runs; run += WARP_THREADS)
		table.cell(row + run) = packed[run] - (run ? packed[run - 1] : 0);

	if (cleans_up)
		block_zero(control->merged_table<uint32_t>(), notice_words(gridDim.x) * sizeof(uint32_t));
	if (cleans_up && threadIdx.x == 0)
		*outcome = {{}, atomicExch(&control->table_rows, 0), atomicExch(&control->overflowed, 0), 0};
}

Attempt count_by_short_groups(GpuWork &work)
{
	const KeyLayout &layout = work.layout;

	if (!work.only_counts() || layout.columns == 1 || layout.value_bits == 0 || layout.value_bits > 32)
		return Attempt::UNSUITED;
	uint64_t count = group_count(layout);
	uint32_t length = work.input_rows() / count;
	uint32_t blocks = divide_up<uint64_t>(count, GROUPS_PER_BLOCK);

	if (length < SHORTEST_GROUP || length > LONGEST_GROUP || work.input_rows() % count != 0 ||
	    notice_words(blocks) * sizeof(uint32_t) > work.device.shared_bytes)
		return Attempt::UNSUITED;
	auto kernel = length <= LOADED_ITEMS * WARP_THREADS ? short_groups_kernel<LOADED_ITEMS>
	                                                    : short_groups_kernel<LONGEST_GROUP / WARP_THREADS>;

	work.table = GroupTable(work.device, work.input_rows(), 1, 1);
	kernel<<<blocks, GROUP_THREADS, 0, STREAM>>>(work.source, layout.value_bits, length, work.table.view(),
	                                             work.workspace->control.get(), &work.outcome());
	CUDA(cudaGetLastError());
	work.wait();
	work.table.rows = work.outcome().table_rows;
	work.table.sorted = true;
	return work.outcome().overflowed ? Attempt::OVERFLOWED : Attempt::COUNTED;
}

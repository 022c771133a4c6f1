/* Segment bounds: flag the rows that end a run or a segment, a bit each, then scan the words of flags from the
 * back. */
#include <cub/device/device_scan.cuh>
#include <thrust/iterator/reverse_iterator.h>

#include "strategies/strategies.cuh"

/* In every uint2 here, x is for runs and y for segments. */

constexpr int WORDS_PER_WARP = 8;

struct Earlier {
	__device__ uint2 operator()(uint2 a, uint2 b) const { return make_uint2(min(a.x, b.x), min(a.y, b.y)); }
};

/* The number, from 1, of the first flagged row among these 32 rows. */
__device__ static uint32_t first_end(uint32_t flags, uint32_t first_row, uint32_t otherwise)
{
	return flags ? first_row + __ffs(flags) : otherwise;
}

/* A bit for each of this thread's rows that differs from the next. */
__device__ static uint32_t find_changes(const Vector &vector, uint32_t first, uint32_t rows)
{
	Tile<WORDS_PER_WARP> these = {0, first, first, int(rows - 1) - int(first)};
	Tile<WORDS_PER_WARP> next = {0, first + 1, first + 1, these.remaining};
	uint32_t nulls = load_null_bits(vector, these);
	uint32_t changes = nulls ^ load_null_bits(vector, next);

	with_stored_values(vector, [&](const auto *values) {
#pragma unroll
		for (int i = 0; i < WORDS_PER_WARP; i++) {
			uint32_t row = min(first + i * WARP_THREADS, rows - 1);

			changes |= uint32_t(__ldg(values + row) != __ldg(values + min(row + 1, rows - 1))) << i & ~nulls;
		}
	});
	return changes;
}

static __global__ void flag_ends_kernel(Vector segments, Vector values, uint32_t rows, uint2 *flags,
                                        uint2 *first_ends)
{
	uint32_t first_word = (blockIdx.x * blockDim.x + threadIdx.x) / WARP_THREADS * WORDS_PER_WARP;
	uint32_t first = first_word * WARP_THREADS + lane_index();
	uint32_t segment_changes = find_changes(segments, first, rows);
	uint32_t run_changes = segment_changes | find_changes(values, first, rows);
	uint32_t word = first_word + lane_index();
	uint2 kept = {};

#pragma unroll
	for (uint32_t i = 0; i < WORDS_PER_WARP; i++) {
		uint2 ends = make_uint2(__ballot_sync(WHOLE_WARP, (run_changes >> i) & 1),
		                        __ballot_sync(WHOLE_WARP, (segment_changes >> i) & 1));

		kept = lane_index() == i ? ends : kept;
	}
	if (lane_index() < WORDS_PER_WARP && word <= divide_up<uint32_t>(rows, WARP_THREADS)) {
		flags[word] = kept;
		first_ends[word] =
		    make_uint2(first_end(kept.x, word * WARP_THREADS, rows), first_end(kept.y, word * WARP_THREADS, rows));
	}
}

/* Two rows a thread, for 8-byte stores. */
static void write_ends(uint32_t rows, const uint2 *flags, const uint2 *first_ends, uint32_t *run_ends,
                       uint32_t *segment_ends)
{
	for_each_index(divide_up(rows, 2u), [=] __device__(uint32_t pair) {
		uint32_t row = 2 * pair;
		uint2 ahead = flags[row / WARP_THREADS];
		uint2 later = first_ends[row / WARP_THREADS + 1];

		ahead = make_uint2(ahead.x >> row % WARP_THREADS, ahead.y >> row % WARP_THREADS);
		reinterpret_cast<uint2 *>(run_ends)[pair] =
		    make_uint2(first_end(ahead.x, row, later.x), first_end(ahead.x >> 1, row + 1, later.x));
		reinterpret_cast<uint2 *>(segment_ends)[pair] =
		    make_uint2(first_end(ahead.y, row, later.y), first_end(ahead.y >> 1, row + 1, later.y));
	});
}

/* `storage` holds the column if it had to be joined from slices. */
static Vector whole_column(GpuWork &work, int column, Buffer<char> &storage)
{
	if (work.input->slices == 1)
		return *input_vector(work.input, 0, column);
	ValueRange range = input_range(work.input, column);

	storage = Buffer<char>(work.device, vector_bytes(&range, work.input_rows()));
	Vector whole = vector_at(storage.get(), &range, work.input_rows());

	concatenate_column(work, column, whole);
	return whole;
}

void find_segment_bounds(GpuWork &work, uint32_t *run_ends, uint32_t *segment_ends)
{
	uint32_t rows = work.input_rows();
	/* The spare word has no flags, so it holds the end of the input. */
	uint32_t words = divide_up<uint32_t>(rows, WARP_THREADS) + 1;
	Buffer<char> storage[2];
	Vector segments = whole_column(work, 0, storage[0]);
	Vector values = whole_column(work, 1, storage[1]);
	Buffer<uint2> flags(work.device, words);
	Buffer<uint2> first_ends(work.device, words);
	auto backward = thrust::make_reverse_iterator(first_ends.get() + words);

	flag_ends_kernel<<<divide_up<uint32_t>(words, 8 * WORDS_PER_WARP), 8 * WARP_THREADS, 0, STREAM>>>(
	    segments, values, rows, flags.get(), first_ends.get());
	CUDA(cudaGetLastError());
	run_cub(work.device, [&](void *temporary, size_t &bytes) {
		return cub::DeviceScan::InclusiveScan(temporary, bytes, backward, backward, Earlier(), words, STREAM);
	});
	write_ends(rows, flags.get(), first_ends.get(), run_ends, segment_ends);
	work.call->strategies |= STRATEGY_BIT(STRATEGY_SCAN);
}

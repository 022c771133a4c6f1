/* Copying rows into vectors of their own: all of a column in order, or those of a Selection in any order. */
#include "strategies/strategies.cuh"

constexpr int ITEMS = KEYS_PER_THREAD<int64_t>;
constexpr int SELECT_THREADS = 256;

struct Cells {
	int64_t values[ITEMS];
	uint32_t nulls;

	__device__ Cells(const Vector &vector, const Tile<ITEMS> &tile) : nulls(load_null_bits(vector, tile))
	{
		load_stored(vector, tile, values);
#pragma unroll
		for (int64_t &value : values)
			value = int64_t(uint64_t(value) + uint64_t(vector.base));
	}

	__device__ bool is_null(int item) const
	{
		return (nulls >> item) & 1;
	}
};

static __global__ void __launch_bounds__(SELECT_THREADS, 2)
    concatenate_kernel(const __grid_constant__ DeviceInput input, int column, Vector target)
{
	for_each_tile<ITEMS>(input, [&](const Tile<ITEMS> &tile) {
		Cells cells(input.vector(tile.slice, column), tile);

#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			if (tile.has(i))
				vector_set(&target, tile.row + i * WARP_THREADS, cells.values[i], cells.is_null(i));
		return true;
	});
}

void concatenate_column(Run &run, int column, const Vector &target)
{
	launch_resident<concatenate_kernel>(run.device, run.input_blocks(), SELECT_THREADS, 0, run.source.input, column,
	                                    target);
}

static __global__ void __launch_bounds__(SELECT_THREADS)
    measure_kernel(const __grid_constant__ DeviceInput input, ValueRange *ranges)
{
	for_each_tile<ITEMS>(input, [&](const Tile<ITEMS> &tile) {
		Cells cells(input.vector(tile.slice, 0), tile);
		ValueRange &range = ranges[tile.slice];
		int64_t least = INT64_MAX;
		int64_t greatest = INT64_MIN;

#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			if (tile.has(i) && !cells.is_null(i)) {
				least = min(least, cells.values[i]);
				greatest = max(greatest, cells.values[i]);
			}
		if (least < peek(&range.min))
			atomicMin(atomic_pointer(&range.min), least);
		if (greatest > peek(&range.max))
			atomicMax(atomic_pointer(&range.max), greatest);
		if (cells.nulls)
			range.has_nulls = true;
		return true;
	});
}

void measure_slices(Run &run, ValueRange *ranges)
{
	size_t slices = run.input->slices;

	std::fill_n(ranges, slices, empty_range());
	if (run.input_rows() == 0)
		return;
	Buffer<ValueRange> found = Buffer<ValueRange>::copy_of(run.device, ranges, slices);

	launch_resident<measure_kernel>(run.device, run.input_blocks(), SELECT_THREADS, 0, run.source.input,
	                                found.get());
	run.download(ranges, found.get(), slices * sizeof(ValueRange));
}

/* A bit for each item that the condition accepts. The warp takes each test together, unless no row is at it. */
__device__ static uint32_t evaluate(const DeviceInput &input, const Tile<ITEMS> &tile, const Selection &selection,
                                    uint8_t condition)
{
	uint32_t steps[ITEMS];
	uint32_t accepted = 0;

#pragma unroll
	for (int i = 0; i < ITEMS; i++)
		steps[i] = tile.has(i) ? condition : uint8_t(STEP_REJECT);
	for (uint32_t step = condition; step >= FIRST_TEST; step--) {
		const Test &test = selection.conditions.tests[step - FIRST_TEST];
		bool reached = false;

#pragma unroll
		for (uint32_t at : steps)
			reached |= at == step;
		if (!__any_sync(WHOLE_WARP, reached))
			continue;
		Cells cells(input.vector(tile.slice, test.input), tile);

#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			if (steps[i] == step)
				steps[i] = test_outcome(&test, selection.data.boundaries, cells.values[i], cells.is_null(i));
	}
#pragma unroll
	for (int i = 0; i < ITEMS; i++)
		accepted |= uint32_t(steps[i] == STEP_ACCEPT) << i;
	return accepted;
}

/* Where the warp's rows go. The block claims room as one, since all blocks queue for the same counter. */
__device__ static uint32_t claim_rows(uint32_t thread_rows, uint32_t *counter)
{
	__shared__ uint32_t starts[SELECT_THREADS / WARP_THREADS];
	uint32_t warp_rows = inclusive_warp_sum(thread_rows);

	__syncthreads();
	if (lane_index() == WARP_THREADS - 1)
		starts[threadIdx.x / WARP_THREADS] = warp_rows;
	__syncthreads();
	if (threadIdx.x < WARP_THREADS) {
		uint32_t rows = threadIdx.x < SELECT_THREADS / WARP_THREADS ? starts[threadIdx.x] : 0;
		uint32_t end = inclusive_warp_sum(rows);
		uint32_t first = __shfl_sync(
		    WHOLE_WARP, threadIdx.x == WARP_THREADS - 1 && end ? atomicAdd(counter, end) : 0, WARP_THREADS - 1);

		if (threadIdx.x < SELECT_THREADS / WARP_THREADS)
			starts[threadIdx.x] = first + end - rows;
	}
	__syncthreads();
	return starts[threadIdx.x / WARP_THREADS];
}

struct Targets {
	Vector vectors[MAX_SELECTED_COLUMNS];
};

static __global__ void __launch_bounds__(SELECT_THREADS)
    select_kernel(const __grid_constant__ DeviceInput input, const __grid_constant__ Selection selection,
                  const __grid_constant__ Targets targets, uint32_t *selected_rows)
{
	for_each_tile<ITEMS>(input, [&](const Tile<ITEMS> &tile) {
		uint32_t kept = evaluate(input, tile, selection, selection.where);
		uint32_t first = claim_rows(__popc(kept), selected_rows);

		if (!__any_sync(WHOLE_WARP, kept))
			return true;
		for (int column = 0; column < selection.columns; column++) {
			const Derivation &derivation = selection.derivations[column];
			uint32_t present = evaluate(input, tile, selection, derivation.only_if);
			Cells cells(input.vector(tile.slice, selection.inputs[column]), tile);
			uint32_t row = first;

			present &= derivation.constant ? UINT32_MAX : ~cells.nulls;
#pragma unroll
			for (int i = 0; i < ITEMS; i++) {
				unsigned keepers = __ballot_sync(WHOLE_WARP, (kept >> i) & 1);

				if ((kept >> i) & 1)
					vector_set(&targets.vectors[column], row + lanes_below(keepers),
					           derive_value(&derivation, &selection.data, cells.values[i]), !((present >> i) & 1));
				row += __popc(keepers);
			}
		}
		return true;
	});
}

uint32_t select_rows(Run &run, const Selection &on_host, const Vector *vectors)
{
	Selection selection = on_host;
	std::vector<Buffer<int64_t>> copies;
	Buffer<uint32_t> counter = Buffer<uint32_t>::zeroed(run.device, 1);
	auto move_to_device = [&](const int64_t *&array, size_t count) {
		if (count > 0)
			array = copies.emplace_back(Buffer<int64_t>::copy_of(run.device, array, count)).get();
	};
	Targets targets{};
	uint32_t rows;

	move_to_device(selection.data.boundaries, selection.conditions.boundary_count);
	for (Buckets &buckets : selection.data.buckets) {
		move_to_device(buckets.edges, buckets.count);
		move_to_device(buckets.ids, buckets.count);
	}
	std::copy_n(vectors, selection.columns, targets.vectors);
	launch_resident<select_kernel>(run.device, divide_up<size_t>(run.input_rows(), SELECT_THREADS * ITEMS),
	                               SELECT_THREADS, 0, run.source.input, selection, targets, counter.get());
	run.download(&rows, counter.get(), sizeof(rows));
	return rows;
}

/*
 * select(): each block writes the rows that it keeps from the start of its own share of the targets. So a warp
 * needs only one atomic in shared memory to find room, and never waits for another.
 */
#include "scan/interpreter.cuh"
#include "strategies/strategies.cuh"

constexpr int ITEMS = KEYS_PER_THREAD<int64_t>;

/* `places` are from `first` on. */
template <typename Stored>
__device__ static void store(const Vector &target, const TileValues<ITEMS> &rows, uint32_t kept, uint32_t first,
                             const uint32_t (&places)[ITEMS / 4])
{
	Stored *values = static_cast<Stored *>(target.values) + first;

#pragma unroll
	for (int i = 0; i < ITEMS; i++)
		if ((kept >> i) & 1) {
			uint32_t place = (places[i / 4] >> 8 * (i % 4)) & 0xFF;

			values[place] = Stored(uint64_t(rows.values[i]) - uint64_t(target.base));
			if (target.nulls)
				target.nulls[first + place] = rows.is_null(i);
		}
}

static __global__ void __launch_bounds__(INTERPRETER_THREADS, 1)
    select_kernel(const __grid_constant__ DeviceInput input, const __grid_constant__ Selection selection,
                  Span *spans)
{
	static_assert(ITEMS * WARP_THREADS <= 256, "a row's place among its warp's fits a byte");
	__shared__ uint32_t written;
	uint32_t share = share_boundary(input, blockIdx.x);

	if (threadIdx.x == 0)
		written = share;
	__syncthreads();
	for_each_tile<ITEMS>(input, [&](const Tile<ITEMS> &tile) {
		uint32_t kept = tile.item_bits();
		uint32_t places[ITEMS / 4] = {};
		uint32_t first = 0;

		/* The filter is the first turn, so that the kernel holds the interpreter once. */
		for (int turn = -1; turn < selection.column_count; turn++) {
			const SelectedColumn *column = selection.columns + max(turn, 0);
			TileValues<ITEMS> rows(kept);

			if (turn >= 0 && column->column < input.columns)
				rows.load(input.vector(tile.slice, column->column), tile);
			else
				rows.evaluate(input, tile, selection.code, turn < 0 ? selection.filter : column->value);
			if (turn >= 0) {
				Vector target = column->target;

				if (target.width == 1)
					store<uint8_t>(target, rows, kept, first, places);
				else if (target.width == 2)
					store<uint16_t>(target, rows, kept, first, places);
				else if (target.width == 4)
					store<uint32_t>(target, rows, kept, first, places);
				else
					store<uint64_t>(target, rows, kept, first, places);
				continue;
			}
			uint32_t count = 0;

			kept = rows.active;
			if (!__any_sync(WHOLE_WARP, kept))
				break;
#pragma unroll
			for (int i = 0; i < ITEMS; i++) {
				unsigned keepers = __ballot_sync(WHOLE_WARP, (kept >> i) & 1);

				places[i / 4] |= ((count + lanes_below(keepers)) & 0xFF) << 8 * (i % 4);
				count += __popc(keepers);
			}
			if (selection.filter.count == 0)
				first = tile.row - lane_index();
			else
				first = __shfl_sync(WHOLE_WARP, lane_index() == 0 ? atomicAdd(&written, count) : 0, 0);
		}
		return true;
	});
	__syncthreads();
	if (threadIdx.x == 0)
		spans[blockIdx.x] = {share, written - share};
}

void select_rows(GpuWork &work, const Selection &on_host, SelectedRows &rows)
{
	Selection selection = {work.upload(on_host.code), on_host.filter,
	                       work.upload(on_host.columns, on_host.column_count), on_host.column_count};
	Span *spans = reinterpret_cast<Span *>(work.workspace->host->cells);

	rows.count = std::min<size_t>(work.input_blocks(), std::min(work.device.multiprocessors, MAX_SELECTED_SPANS));
	select_kernel<<<rows.count, INTERPRETER_THREADS, 0, STREAM>>>(work.source.input, selection, spans);
	CUDA(cudaGetLastError());
	work.wait();
	std::copy_n(spans, rows.count, rows.spans);
}

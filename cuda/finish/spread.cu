/* spread(): a thread for each row. */
#include "strategies/strategies.cuh"

/* Whether this call took the place. No atomic is as narrow as a byte. */
__device__ static bool claim_place(uint32_t *presence, uint32_t place)
{
	uint32_t byte = 0xFFu << 8 * (place % 4);

	return atomicAnd(&presence[place / 4], ~byte) & byte;
}

void spread_rows(GpuWork &work, const Spreading &on_host, SpreadOutcome &result)
{
	uint32_t *presence = static_cast<uint32_t *>(on_host.tables[on_host.last_column].entries);
	Buffer<SpreadOutcome> buffer = Buffer<SpreadOutcome>::zeroed(work.device, 1);
	SpreadOutcome *outcome = buffer.get();
	Spreading spreading = on_host;

	spreading.columns = work.upload(on_host.columns, on_host.last_column + 1);
	spreading.tables = work.upload(on_host.tables, on_host.last_column + 1);
	CUDA(cudaMemsetAsync(presence, -1, on_host.table_bytes, STREAM));
	for_each_index(spreading.rows, [=] __device__(uint32_t row) {
		uint32_t place = place_of_row(&spreading, spreading.ids.device, row);

		if (place == NO_PLACE)
			return;
		bool is_first = claim_place(presence, place);

		if (is_first)
			atomicAdd(&outcome->filled_places, 1);
		if (!is_first || spread_row(&spreading, row, place))
			outcome->keys_repeat = true;
	});
	work.download(&result, outcome, sizeof(result));
}

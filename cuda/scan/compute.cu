/* compute(): a thread takes all the steps for one row, and the whole warp takes each step together. */
#include "strategies/strategies.cuh"

constexpr int COMPUTE_THREADS = 256;

static __global__ void __launch_bounds__(COMPUTE_THREADS, 2)
    compute_kernel(const __grid_constant__ DeviceInput input, const __grid_constant__ Computation computation,
                   const Vector *targets)
{
	/* In local memory, of which only the registers in use take room in the cache. */
	int64_t values[MAX_REGISTERS];
	uint8_t statuses[MAX_REGISTERS];

	for_each_tile<1>(input, [&](const Tile<1> &tile) {
		const Vector *target = targets;

		for (uint32_t s = 0; tile.has(0) && s < computation.step_count; s++) {
			const Step step = computation.steps[s];
			auto operand = [&](int o) { return Register{values[step.operands[o]], statuses[step.operands[o]]}; };
			Register result = {step.constant, step.status};

			if (step.kind == STEP_STORE) {
				store_register(target++, tile.row, operand(0));
				continue;
			}
			if (step.kind == STEP_LOAD) {
				Vector vector = input.vector(tile.slice, int(step.constant));

				result = {vector_get(&vector, tile.offset), vector_is_null(&vector, tile.offset)};
			} else if (step.kind != STEP_CONSTANT)
				result = apply_step(step.kind, &step, computation.tables, operand(0), operand(1), operand(2));
			values[step.result] = result.value;
			statuses[step.result] = result.status;
		}
		return true;
	});
}

void compute_columns(GpuWork &work, const Computation &on_host, const Vector *targets)
{
	Computation computation = {work.upload(on_host.steps, on_host.step_count),
	                           work.upload(on_host.tables, on_host.table_words), on_host.step_count,
	                           on_host.table_words};

	launch_resident<compute_kernel>(work.device, work.input_blocks(), COMPUTE_THREADS, 0, work.source.input,
	                                computation, work.upload(targets, computed_columns(&on_host)));
}

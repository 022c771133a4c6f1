/*
 * compute(): a thread takes each step for several rows, and the whole warp takes it together. The rows' registers
 * are in shared memory, since the steps choose them at run time.
 */
#include "strategies/strategies.cuh"

/* One register of a thread's rows. */
template <int ITEMS>
struct Strip {
	int64_t values[ITEMS];
	uint64_t statuses; /* a byte for each */

	__device__ Register operator[](int item) const { return {values[item], uint8_t(statuses >> 8 * item)}; }

	__device__ void put(int item, Register result)
	{
		values[item] = result.value;
		statuses |= uint64_t(result.status) << 8 * item;
	}
};

/* Neighbouring threads have neighbouring words, so that no two wait for one bank. */
template <int ITEMS, int THREADS>
struct RegisterFile {
	struct Stored {
		longlong2 pairs[ITEMS / 2][THREADS];
		uint64_t statuses[THREADS];
	};

	__device__ static Stored &at(int number) { return dynamic_shared<Stored>()[number]; }

	__device__ static Strip<ITEMS> read(int number, uint64_t statuses)
	{
		Strip<ITEMS> strip = {{}, statuses};

#pragma unroll
		for (int i = 0; i < ITEMS; i += 2) {
			longlong2 pair = at(number).pairs[i / 2][threadIdx.x];

			strip.values[i] = pair.x;
			strip.values[i + 1] = pair.y;
		}
		return strip;
	}

	__device__ static uint64_t statuses(int number)
	{
		return at(number).statuses[threadIdx.x];
	}

	__device__ static Strip<ITEMS> read(int number)
	{
		return read(number, statuses(number));
	}

	__device__ static void write(int number, const Strip<ITEMS> &strip)
	{
#pragma unroll
		for (int i = 0; i < ITEMS; i += 2)
			at(number).pairs[i / 2][threadIdx.x] = {strip.values[i], strip.values[i + 1]};
		at(number).statuses[threadIdx.x] = strip.statuses;
	}
};

template <int ITEMS>
__device__ static Strip<ITEMS> load_strip(const Vector &vector, const Tile<ITEMS> &tile)
{
	Strip<ITEMS> strip = {};
	uint32_t nulls;

	load_stored(vector, tile, strip.values);
	nulls = load_null_bits(vector, tile);
#pragma unroll
	for (int i = 0; i < ITEMS; i++)
		strip.put(i, {int64_t(uint64_t(strip.values[i]) + uint64_t(vector.base)), uint8_t(nulls >> i & 1)});
	return strip;
}

template <int ITEMS>
__device__ static Strip<ITEMS> gather_strip(HeldTable table, const Strip<ITEMS> &keys)
{
	Strip<ITEMS> strip = {};

	with_stored_values({table.entries, nullptr, 0, {}, uint8_t(table.width)}, [&](const auto *stored) {
		table.width = sizeof(*stored);
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			strip.put(i, read_held(&table, keys[i]));
	});
	return strip;
}

template <int WIDTH, int ITEMS>
__device__ static void store_strip(Vector target, const Tile<ITEMS> &tile, const Strip<ITEMS> &strip)
{
	target.width = WIDTH;
#pragma unroll
	for (int i = 0; i < ITEMS; i++)
		if (tile.has(i))
			store_register(&target, size_t(tile.row) + i * WARP_THREADS, strip[i]);
}

/* Most rows have neither a NULL nor a fault, and for those the code is far shorter. */
template <int KIND, int ITEMS, typename File>
__device__ static Strip<ITEMS> apply_to_strip(const Step &step, const Computation &computation)
{
	auto apply = [&](uint64_t a_statuses, uint64_t b_statuses, uint64_t c_statuses) {
		Strip<ITEMS> a = File::read(step.operands[0], a_statuses);
		Strip<ITEMS> b = File::read(step.operands[1], b_statuses);
		Strip<ITEMS> c = File::read(step.operands[2], c_statuses);
		Strip<ITEMS> result = {};

#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			result.put(i, apply_step(KIND, &step, computation.tables, a[i], b[i], c[i]));
		return result;
	};
	uint64_t a = File::statuses(step.operands[0]);
	uint64_t b = File::statuses(step.operands[1]);
	uint64_t c = File::statuses(step.operands[2]);

	return KIND != STEP_CONSTANT && __any_sync(WHOLE_WARP, (a | b | c) != 0) ? apply(a, b, c) : apply(0, 0, 0);
}

#define APPLY_CASE(kind)                                                                                           \
	case kind:                                                                                                     \
		File::write(step.result, apply_to_strip<kind, ITEMS, File>(step, computation));                            \
		break;

template <int ITEMS, int THREADS>
static __global__ void __launch_bounds__(THREADS, COMPUTE_RESIDENT_THREADS / COMPUTE_THREADS)
    compute_kernel(const __grid_constant__ DeviceInput input, const __grid_constant__ Computation computation,
                   const Vector *targets)
{
	using File = RegisterFile<ITEMS, THREADS>;

	for_each_tile<ITEMS>(input, [&](const Tile<ITEMS> &tile) {
		const Vector *next_target = targets;

		for (uint32_t s = 0; s < computation.step_count; s++) {
			const Step step = computation.steps[s];

			switch (step.kind) {
				STEP_KINDS(APPLY_CASE)
			case STEP_LOAD:
				File::write(step.result, load_strip(input.vector(tile.slice, int(step.constant)), tile));
				break;
			case STEP_GATHER:
				File::write(step.result,
				            gather_strip(held_table(&computation, &step), File::read(step.operands[0])));
				break;
			default:
				Strip<ITEMS> strip = File::read(step.operands[0]);
				Vector target = *next_target++;

				with_stored_values(target,
				                   [&](const auto *stored) { store_strip<sizeof(*stored)>(target, tile, strip); });
			}
		}
		return true;
	});
}

/* False if the registers do not fit in shared memory. */
template <int ITEMS, int THREADS>
static bool launch_compute(GpuWork &work, const Computation &computation, const Vector *targets, int registers)
{
	size_t bytes = registers * sizeof(typename RegisterFile<ITEMS, THREADS>::Stored);

	if (bytes <= work.device.shared_bytes)
		launch_resident<compute_kernel<ITEMS, THREADS>>(work.device, work.input_blocks(), THREADS, bytes,
		                                                work.source.input, computation, targets);
	return bytes <= work.device.shared_bytes;
}

void compute_columns(GpuWork &work, const Computation &on_host, const Vector *host_targets)
{
	Computation computation = {work.upload(on_host.steps, on_host.step_count),
	                           work.upload(on_host.tables, on_host.table_words),
	                           on_host.step_count,
	                           on_host.table_words,
	                           work.upload(on_host.held, on_host.held_count),
	                           on_host.held_count};
	const Vector *targets = work.upload(host_targets, computed_columns(&on_host));
	uint8_t last = 0;

	for (const Step *step = on_host.steps; step < on_host.steps + on_host.step_count; step++)
		last = std::max({last, step->result, step->operands[0], step->operands[1], step->operands[2]});
	/* The second has room for MAX_REGISTERS on any GPU. */
	if (!launch_compute<8, COMPUTE_THREADS>(work, computation, targets, last + 1))
		launch_compute<2, WARP_THREADS>(work, computation, targets, last + 1);
}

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

	__device__ static void write(int number, const Strip<ITEMS> &strip)
	{
#pragma unroll
		for (int i = 0; i < ITEMS; i += 2)
			at(number).pairs[i / 2][threadIdx.x] = {strip.values[i], strip.values[i + 1]};
		at(number).statuses[threadIdx.x] = strip.statuses;
	}
};

/* A thread's place in its work. With PLAIN, no status is looked at, and so none is worked out. */
template <int ITEMS, int THREADS, bool PLAIN>
struct Stepper {
	using File = RegisterFile<ITEMS, THREADS>;

	const Computation &computation;
	const Step &step;
	const Tile<ITEMS> &tile;

	__device__ Strip<ITEMS> operand(int index) const
	{
		return File::read(step.operands[index], PLAIN ? 0 : File::statuses(step.operands[index]));
	}

	template <typename ResultOf>
	__device__ void write(ResultOf result_of) const
	{
		Strip<ITEMS> strip = {};

#pragma unroll
		for (int i = 0; i < ITEMS; i++) {
			Register result = result_of(i);

			strip.put(i, {result.value, PLAIN ? uint8_t(STATUS_VALUE) : result.status});
		}
		File::write(step.result, strip);
	}

	__device__ void load(const Vector &vector) const
	{
		uint32_t nulls = PLAIN ? 0 : load_null_bits(vector, tile);
		int64_t stored[ITEMS];

		load_stored(vector, tile, stored);
		write([&](int i) {
			return Register{int64_t(uint64_t(stored[i]) + uint64_t(vector.base)), uint8_t(nulls >> i & 1)};
		});
	}

	__device__ void store(Vector target) const
	{
		Strip<ITEMS> strip = operand(0);

		target.nulls = PLAIN || !target.nulls ? nullptr : target.nulls + tile.row;
		with_stored_values(target, [&](const auto *stored) {
			target.width = sizeof(*stored);
			target.values = static_cast<char *>(target.values) + size_t(tile.row) * sizeof(*stored);
#pragma unroll
			for (int i = 0; i < ITEMS; i++)
				if (tile.has(i))
					store_register(&target, i * WARP_THREADS, strip[i]);
		});
	}

	__device__ void gather(HeldTable table) const
	{
		Strip<ITEMS> keys = operand(0);

		with_stored_values({table.entries, nullptr, 0, {}, uint8_t(table.width)}, [&](const auto *stored) {
			table.width = sizeof(*stored);
			write([&](int i) { return read_held(&table, keys[i]); });
		});
	}

	/* Dividing takes some hundred instructions, so rows with one divisor share that of its reciprocal. */
	template <int KIND>
	__device__ __forceinline__ bool divide_by_one_number(const Strip<ITEMS> &a, const Strip<ITEMS> &b) const
	{
		int64_t divisor = b.values[0];
		bool is_shared = divisor > 0;

#pragma unroll
		for (int64_t value : b.values)
			is_shared &= value == divisor;
		if (!is_shared)
			return false;
		uint64_t reciprocal = UINT64_MAX / uint64_t(divisor);

		write([&](int i) {
			int64_t sign = a.values[i] >> 63;
			uint64_t magnitude = uint64_t(a.values[i] ^ sign) - uint64_t(sign);
			uint64_t quotient = __umul64hi(magnitude, reciprocal);
			uint64_t rest = magnitude - quotient * uint64_t(divisor);
			/* With a magnitude of at most 2^63, the estimate is short by 1 or less. */
			bool is_short = rest >= uint64_t(divisor);
			auto with_sign = [&](uint64_t number) { return int64_t((number ^ uint64_t(sign)) - uint64_t(sign)); };

			return Register{division_result(KIND, with_sign(quotient + is_short),
			                                with_sign(rest - (is_short ? divisor : 0)), divisor),
			                first_status(a[i].status, b[i].status)};
		});
		return true;
	}

	template <int KIND>
	__device__ __forceinline__ void apply() const
	{
		Strip<ITEMS> a = operand(0), b = operand(1), c = operand(2);
		auto apply_with = [&](const Step &fixed, const int64_t *tables) {
			write([&](int i) { return apply_step(KIND, &fixed, tables, a[i], b[i], c[i]); });
		};

		if constexpr (KIND == STEP_LOOK_UP || KIND == STEP_ENTRY)
			with_stored_values({nullptr, nullptr, 0, {}, step.width}, [&](const auto *stored) {
				Step fixed = step;

				fixed.width = sizeof(*stored);
				fixed.table = 0;
				apply_with(fixed, computation.tables + step.table);
			});
		else if (KIND < STEP_DIVIDE || KIND > STEP_FLOOR_DIVIDE || !divide_by_one_number<KIND>(a, b))
			apply_with(step, computation.tables);
	}

#define APPLY_CASE(kind)                                                                                           \
	case kind:                                                                                                     \
		return apply<kind>();

	__device__ __forceinline__ void take(const DeviceInput &input, const Vector *&next_target) const
	{
		switch (step.kind) {
			STEP_KINDS(APPLY_CASE)
		case STEP_LOAD:
			return load(input.vector(tile.slice, int(step.constant)));
		case STEP_GATHER:
			return gather(held_table(&computation, &step));
		default:
			return store(*next_target++);
		}
	}
};

template <int ITEMS, int THREADS>
static __global__ void __launch_bounds__(THREADS, COMPUTE_RESIDENT_THREADS / COMPUTE_THREADS)
    compute_kernel(const __grid_constant__ DeviceInput input, const __grid_constant__ Computation computation,
                   const Vector *targets)
{
	for_each_tile<ITEMS>(input, [&](const Tile<ITEMS> &tile) {
		const Vector *next_target = targets;

		for (uint32_t s = 0; s < computation.step_count; s++) {
			const Step step = computation.steps[s];

			if (step.is_plain)
				Stepper<ITEMS, THREADS, true>{computation, step, tile}.take(input, next_target);
			else
				Stepper<ITEMS, THREADS, false>{computation, step, tile}.take(input, next_target);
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

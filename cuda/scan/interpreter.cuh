/* Evaluates an expression for a thread's rows of a tile. The whole warp takes each instruction together. */
#pragma once

#include "scan/input.cuh"

template <int ITEMS>
struct TileValues {
	int64_t values[ITEMS];
	uint32_t nulls; /* a bit for each item, as in `active` */
	uint32_t active;

	__device__ explicit TileValues(uint32_t active) : active(active) { fill(0); }

	__device__ bool is_active(int item) const { return (active >> item) & 1; }
	__device__ bool is_null(int item) const { return (nulls >> item) & 1; }

	/* Only active rows are read, so what follows a selective test costs little. */
	__device__ void load(const Vector &vector, const Tile<ITEMS> &tile)
	{
		with_stored_values(vector, [&](const auto *stored) {
			stored += tile.offset;
#pragma unroll
			for (int i = 0; i < ITEMS; i++)
				values[i] = is_active(i) ? __ldg(stored + i * WARP_THREADS) : 0;
		});
		nulls = load_null_bits(vector, tile);
#pragma unroll
		for (int64_t &value : values)
			value = int64_t(uint64_t(value) + uint64_t(vector.base));
	}

	/* Rows that end inactive are NULL as well. */
	__device__ void evaluate(const DeviceInput &input, const Tile<ITEMS> &tile, const Code &code,
	                         Expression expression)
	{
		uint32_t saved[MAX_NESTING];
		int depth = 0;

		fill(0);
		for (uint32_t next = expression.first; next < expression.first + expression.count; next++) {
			Instruction instruction = code.instructions[next];

			if (instruction.opcode == OP_COLUMN)
				load(input.vector(tile.slice, instruction.operand), tile);
			else if (instruction.opcode == OP_TEST)
				test(instruction, code.constants);
			else if (instruction.opcode == OP_SAVE)
				saved[depth++] = active;
			else if (instruction.opcode == OP_COMPLEMENT) {
				active ^= saved[--depth];
				fill(0);
			} else if (instruction.opcode == OP_CONSTANT)
				fill(instruction.operand);
			else if (instruction.opcode == OP_MAP)
				map_ids(code.maps[instruction.operand].device, code.maps[instruction.operand].size);
			else
				map(instruction, code.constants);
		}
		nulls |= ~active;
	}

private:
	__device__ void fill(int64_t constant)
	{
		nulls = 0;
#pragma unroll
		for (int64_t &value : values)
			value = constant;
	}

	/* count_at_or_below() for all items in step, so that their loads are in flight together. */
	__device__ void search(const int64_t *table, uint32_t size, uint32_t (&below)[ITEMS]) const
	{
#pragma unroll
		for (uint32_t &count : below)
			count = 0;
		for (uint32_t left = size + 1; left > 1; left -= left / 2)
#pragma unroll
			for (int i = 0; i < ITEMS; i++)
				below[i] += __ldg(table + below[i] + left / 2 - 1) <= values[i] ? left / 2 : 0;
	}

	__device__ void test(const Instruction &instruction, const int64_t *constants)
	{
		const int64_t *table = constants + instruction.first_constant;
		uint32_t passes = instruction.inverted ? UINT32_MAX : 0;

		if (instruction.constants <= SHORT_TEST_BOUNDARIES)
			for (uint32_t b = 0; b < instruction.constants; b++) {
				int64_t boundary = __ldg(table + b);

#pragma unroll
				for (int i = 0; i < ITEMS; i++)
					passes ^= values[i] >= boundary ? 1u << i : 0;
			}
		else {
			uint32_t below[ITEMS];

			search(table, instruction.constants, below);
#pragma unroll
			for (int i = 0; i < ITEMS; i++)
				passes ^= (below[i] & 1) << i;
		}
		active &= instruction.null_passes ? passes | nulls : passes & ~nulls;
	}

	__device__ void map_ids(const uint32_t *table, uint32_t size)
	{
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			values[i] = is_active(i) && uint64_t(values[i]) < size ? __ldg(table + values[i]) : 0;
	}

	template <int OPCODE>
	__device__ void map_each(const Instruction &instruction, const int64_t *constants)
	{
#pragma unroll
		for (int64_t &value : values)
			value = map_value(OPCODE, &instruction, constants, value);
	}

	__device__ void map(const Instruction &instruction, const int64_t *constants)
	{
		if (instruction.opcode == OP_LOOK_UP)
			map_each<OP_LOOK_UP>(instruction, constants);
		else if (instruction.opcode == OP_SHIFT)
			map_each<OP_SHIFT>(instruction, constants);
		else if (instruction.opcode == OP_JOIN_ZEROS)
			map_each<OP_JOIN_ZEROS>(instruction, constants);
		else if (instruction.opcode == OP_BIN)
			map_each<OP_BIN>(instruction, constants);
		else {
			uint32_t below[ITEMS];

			search(constants + instruction.first_constant, instruction.constants, below);
#pragma unroll
			for (int i = 0; i < ITEMS; i++)
				values[i] = below[i];
		}
	}
};

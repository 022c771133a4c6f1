/* Evaluates an expression for a tile: an instruction at a time, each in a tight loop over the rows. */
#include <string.h>

#include "engine/cpu/work.h"

/* Inlined with a constant width, so that each copy of the loop is vectorized. */
static inline void widen(Vector vector, int width, size_t rows, int64_t *restrict values)
{
	vector.width = width;
	for (size_t row = 0; row < rows; row++)
		values[row] = vector_get(&vector, row);
}

void tile_load(const CpuWork *work, const Tile *tile, int column, TileValues *result)
{
	Vector vector = tile_vector(work, tile, column);

	if (vector.width == 1)
		widen(vector, 1, tile->rows, result->values);
	else if (vector.width == 2)
		widen(vector, 2, tile->rows, result->values);
	else if (vector.width == 4)
		widen(vector, 4, tile->rows, result->values);
	else
		widen(vector, 8, tile->rows, result->values);
	for (size_t row = 0; vector.nulls && row < tile->rows; row++)
		result->nulls[row] = vector.nulls[row] != 0;
	if (!vector.nulls)
		memset(result->nulls, 0, tile->rows);
}

static void fill(size_t rows, int64_t value, TileValues *result)
{
	for (size_t row = 0; row < rows; row++)
		result->values[row] = value;
	memset(result->nulls, 0, rows);
}

static void apply_test(Instruction test, const int64_t *constants, size_t rows, TileValues *restrict result)
{
	uint8_t passes[TILE_ROWS];

	memset(passes, test.inverted != 0, rows);
	if (test.constants <= SHORT_TEST_BOUNDARIES)
		for (uint32_t b = 0; b < test.constants; b++) {
			int64_t boundary = constants[test.first_constant + b];

			for (size_t row = 0; row < rows; row++)
				passes[row] ^= result->values[row] >= boundary;
		}
	else
		for (size_t row = 0; row < rows; row++)
			passes[row] = result->active[row] && passes_test(&test, constants, result->values[row]);
	for (size_t row = 0; row < rows; row++)
		result->active[row] &= (passes[row] & ~result->nulls[row]) | (result->nulls[row] & (test.null_passes != 0));
}

static void apply_map(IdMap map, size_t rows, int64_t *restrict values)
{
	for (size_t row = 0; row < rows; row++)
		values[row] = map_id(map.host, map.size, values[row]);
}

void tile_evaluate(const CpuWork *work, const Tile *tile, const Code *code, Expression expression,
                   TileValues *result)
{
	uint8_t saved[MAX_NESTING][TILE_ROWS];
	size_t rows = tile->rows;
	int depth = 0;

	memset(result->active, 1, rows);
	if (expression.count == 0 || code->instructions[expression.first].opcode != OP_COLUMN)
		fill(rows, 0, result);
	for (uint32_t i = 0; i < expression.count; i++) {
		Instruction instruction = code->instructions[expression.first + i];

		switch (instruction.opcode) {
		case OP_COLUMN:
			tile_load(work, tile, (int)instruction.operand, result);
			break;
		case OP_CONSTANT:
			fill(rows, instruction.operand, result);
			break;
		case OP_TEST:
			apply_test(instruction, code->constants, rows, result);
			break;
		case OP_MAP:
			apply_map(code->maps[instruction.operand], rows, result->values);
			break;
		case OP_SAVE:
			memcpy(saved[depth++], result->active, rows);
			break;
		case OP_COMPLEMENT:
			depth--;
			for (size_t row = 0; row < rows; row++)
				/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): a valid expression has saved them */
				result->active[row] ^= saved[depth][row];
			fill(rows, 0, result);
			break;
		default:
			for (size_t row = 0; row < rows; row++)
				result->values[row] =
				    map_value(instruction.opcode, &instruction, code->constants, result->values[row]);
		}
	}
	for (size_t row = 0; row < rows; row++)
		result->nulls[row] |= result->active[row] ^ 1;
}

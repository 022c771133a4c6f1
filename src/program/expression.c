/* What can be said about an expression without rows: whether it is sound, and what it can give. */
#include "program/expression.h"

static bool ascends(const int64_t *table, uint32_t size)
{
	for (uint32_t i = 1; i < size; i++)
		if (table[i - 1] > table[i])
			return false;
	return true;
}

static bool instruction_is_valid(const Code *code, const Instruction *instruction)
{
	const int64_t *table;

	if ((uint64_t)instruction->first_constant + instruction->constants > code->constant_count)
		return false;
	table = instruction->constants ? code->constants + instruction->first_constant : NULL;
	switch (instruction->opcode) {
	case OP_SHIFT:
		return instruction->operand < 64;
	case OP_BIN:
		return instruction->constants == 2 && table[1] >= 2;
	case OP_MAP:
		return instruction->operand < code->map_count;
	case OP_SEARCH:
	case OP_TEST:
		return ascends(table, instruction->constants);
	default:
		return instruction->opcode < OPCODE_COUNT;
	}
}

bool code_is_valid(const Code *code)
{
	for (uint32_t i = 0; i < code->instruction_count; i++)
		if (!instruction_is_valid(code, &code->instructions[i]))
			return false;
	return true;
}

bool expression_is_valid(const Code *code, Expression expression, uint32_t columns)
{
	int depth = 0;

	if ((uint64_t)expression.first + expression.count > code->instruction_count)
		return false;
	for (uint32_t i = 0; i < expression.count; i++) {
		const Instruction *instruction = &code->instructions[expression.first + i];

		depth += (instruction->opcode == OP_SAVE) - (instruction->opcode == OP_COMPLEMENT);
		if (depth < 0 || depth > MAX_NESTING ||
		    (instruction->opcode == OP_COLUMN && instruction->operand >= columns))
			return false;
	}
	return depth == 0;
}

int expression_column(const Code *code, Expression expression)
{
	const Instruction *only = expression.count == 1 ? &code->instructions[expression.first] : NULL;

	return only && only->opcode == OP_COLUMN ? (int)only->operand : -1;
}

static ValueRange map_range(const Code *code, const Instruction *instruction, ValueRange range)
{
	ValueRange mapped = range;

	if (range.min > range.max)
		return range;
	if (instruction->opcode == OP_MAP) {
		const IdMap *map = &code->maps[instruction->operand];

		mapped.min = range.min == range.max ? map_id(map->host, map->size, range.min) : 0;
		mapped.max = range.min == range.max || map->size == 0 ? mapped.min : map->size - 1;
		return mapped;
	}
	mapped.min = map_value(instruction->opcode, instruction, code->constants, range.min);
	mapped.max = map_value(instruction->opcode, instruction, code->constants, range.max);
	/* The other opcodes keep the order. */
	if (instruction->opcode == OP_LOOK_UP && range.min < range.max) {
		mapped.max = mapped.min;
		for (uint32_t i = 0; i < instruction->constants; i++)
			widen_range(&mapped, code->constants[instruction->first_constant + i]);
	}
	return mapped;
}

static void apply_test(const Code *code, const Instruction *test, Prospect *prospect)
{
	ValueRange range = prospect->range;
	bool any_value = range.min <= range.max;
	bool least_passes = passes_test(test, code->constants, range.min);
	bool changes = map_value(OP_SEARCH, test, code->constants, range.min) !=
	               map_value(OP_SEARCH, test, code->constants, range.max);

	prospect->may_pass &= (any_value && (changes || least_passes)) || (range.has_nulls && test->null_passes);
	prospect->may_fail |= (any_value && (changes || !least_passes)) || (range.has_nulls && !test->null_passes);
}

void prospect_step(const Code *code, const Instruction *instruction, const ValueRange *columns, Prospect *prospect)
{
	Prospect inner = *prospect;

	switch (instruction->opcode) {
	case OP_COLUMN:
		prospect->range = columns ? columns[instruction->operand] : (ValueRange){INT64_MIN, INT64_MAX, true};
		break;
	case OP_CONSTANT:
		prospect->range = (ValueRange){instruction->operand, instruction->operand};
		break;
	case OP_TEST:
		apply_test(code, instruction, prospect);
		break;
	case OP_SAVE:
		*prospect = (Prospect){inner.range, true, false, inner.outer_cannot_pass << 1 | !inner.may_pass,
		                       inner.outer_may_fail << 1 | inner.may_fail};
		break;
	case OP_COMPLEMENT:
		*prospect = (Prospect){{0},
		                       !(inner.outer_cannot_pass & 1) && inner.may_fail,
		                       (inner.outer_may_fail & 1) || inner.may_pass,
		                       inner.outer_cannot_pass >> 1,
		                       inner.outer_may_fail >> 1};
		break;
	default:
		prospect->range = map_range(code, instruction, prospect->range);
	}
}

Prospect expression_prospect(const Code *code, Expression expression, const ValueRange *columns)
{
	Prospect prospect = first_prospect();

	for (uint32_t i = expression.first; i < expression.first + expression.count; i++)
		prospect_step(code, &code->instructions[i], columns, &prospect);
	return prospect;
}

ValueRange expression_range(const Code *code, Expression expression, const ValueRange *columns)
{
	Prospect prospect = expression_prospect(code, expression, columns);

	prospect.range.has_nulls |= prospect.may_fail;
	return prospect.range;
}

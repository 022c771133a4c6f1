/*
 * Expressions, as instructions that an engine applies to a tile of rows at a time.
 *
 * Each row has a value, at first 0, and starts "active". A test deactivates the rows that fail it, so tests in a
 * row are an AND. SAVE and COMPLEMENT bracket a NOT, and so give OR too. As a condition, an expression accepts the
 * rows that end active; as a value, it is NULL for the others. So `sum(v) FILTER (WHERE k > 3)` adds up
 *
 *     COLUMN k; TEST [4]; COLUMN v
 */
#ifndef GPUCOUNT_PROGRAM_EXPRESSION_H
#define GPUCOUNT_PROGRAM_EXPRESSION_H

#include "program/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MAX_NESTING 32

/* Those from SHIFT to JOIN_ZEROS leave a NULL as it is. "The table" is the instruction's constants. */
typedef enum Opcode {
	OP_COLUMN,     /* the value of column `operand` */
	OP_CONSTANT,   /* `operand` itself */
	OP_SHIFT,      /* divided by 2^operand, rounding down */
	OP_BIN,        /* the number of its bin, for a table of the first bin's edge and a width of at least 2 */
	OP_SEARCH,     /* how many entries of an ascending table are at or below it */
	OP_LOOK_UP,    /* the table's entry of that number, or its last */
	OP_MAP,        /* that entry of IdMap `operand`, or 0 */
	OP_JOIN_ZEROS, /* 0 in place of -1, which stands for a float's -0 */
	OP_TEST,       /* passes if SEARCH would give an odd number; a NULL, if `null_passes` */
	OP_SAVE,
	/* The rows that were active at the matching SAVE, and no longer are, become the active ones, with value 0. */
	OP_COMPLEMENT,
	OPCODE_COUNT
} Opcode;

typedef struct Instruction {
	uint8_t opcode;
	uint8_t null_passes;
	uint16_t inverted; /* a test then passes on an even number */
	uint32_t operand;
	uint32_t first_constant;
	uint32_t constants;
} Instruction;

/* Instructions that follow each other. With none, it accepts every row and is never NULL. */
typedef struct Expression {
	uint32_t first;
	uint32_t count;
} Expression;

/*
 * A table too large to travel with each program: for each id of a dictionary, a number below `size`. Whoever runs
 * the program sets the size and the pointers first.
 */
typedef struct IdMap {
	uint16_t source; /* these two say which table is wanted */
	uint16_t gives_classes;
	uint32_t size;
	const uint32_t *host;
	const uint32_t *device;
} IdMap;

typedef struct Code {
	const Instruction *instructions;
	const int64_t *constants;
	uint32_t instruction_count;
	uint32_t constant_count;
	const IdMap *maps;
	uint32_t map_count;
} Code;

HOST_DEVICE bool same_expression(Expression a, Expression b)
{
	return a.count == b.count && (a.first == b.first || a.count == 0);
}

HOST_DEVICE int64_t map_id(const uint32_t *table, uint32_t size, int64_t id)
{
	return (uint64_t)id < size ? table[id] : 0;
}

/*
 * The opcodes from SHIFT to JOIN_ZEROS, except MAP. Like that, each is safe on any value, so a NULL's need not be
 * passed over.
 */
HOST_DEVICE int64_t map_value(int opcode, const Instruction *instruction, const int64_t *constants, int64_t value)
{
	const int64_t *table = constants + instruction->first_constant;
	uint32_t size = instruction->constants;

	if (opcode == OP_SHIFT)
		return value >> instruction->operand;
	if (opcode == OP_BIN) /* unsigned, because the distance can pass INT64_MAX */
		return value < table[0] ? 0 : (int64_t)(((uint64_t)value - (uint64_t)table[0]) / (uint64_t)table[1]);
	if (opcode == OP_JOIN_ZEROS)
		return value + (value == -1);
	if (opcode == OP_SEARCH)
		return count_at_or_below(table, size, value);
	return size ? table[(uint64_t)value < size ? value : size - 1] : 0;
}

/* Up to this many boundaries, comparing with each is faster than a search. */
#define SHORT_TEST_BOUNDARIES 6

/* For a value that is not NULL. */
HOST_DEVICE bool passes_test(const Instruction *test, const int64_t *constants, int64_t value)
{
	return map_value(OP_SEARCH, test, constants, value) % 2 != (test->inverted != 0);
}

bool code_is_valid(const Code *code);
/* Over an input of that many columns. The code must be valid. */
bool expression_is_valid(const Code *code, Expression expression, uint32_t columns);

/* The column that an expression merely reads; else -1. */
int expression_column(const Code *code, Expression expression);

/* What an expression can do with rows whose columns lie in given ranges. It is exact for ranges of one value. */
typedef struct Prospect {
	ValueRange range; /* of the active rows */
	bool may_pass;    /* the tests since the innermost open SAVE */
	bool may_fail;
	uint32_t outer_cannot_pass; /* the same for those before each open SAVE, a bit each */
	uint32_t outer_may_fail;
} Prospect;

static inline Prospect first_prospect(void)
{
	Prospect prospect = {{0, 0, 0}, true, false, 0, 0};

	return prospect;
}

/* Takes one more instruction into account. Without `columns`, they can hold anything. */
void prospect_step(const Code *code, const Instruction *instruction, const ValueRange *columns, Prospect *prospect);

Prospect expression_prospect(const Code *code, Expression expression, const ValueRange *columns);
/* The range of its values, with the NULLs of the rows that it rejects. */
ValueRange expression_range(const Code *code, Expression expression, const ValueRange *columns);

#ifdef __cplusplus
}
#endif

#endif

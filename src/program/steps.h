/*
 * Arithmetic over several columns, as steps that each set one of a row's registers from others.
 *
 * There are no branches and no errors. A step that fails leaves a *fault* in place of a value, and later steps pass
 * it on. CHOOSE and AND drop the fault of an operand that SQL would not have evaluated. So a result is a fault
 * exactly where evaluating it in order would have stopped.
 *
 * Floats are order codes, as in a column: see types/encodings.h.
 */
#ifndef GPUCOUNT_PROGRAM_STEPS_H
#define GPUCOUNT_PROGRAM_STEPS_H

#include <math.h>
#include <string.h>

#include "program/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MAX_REGISTERS 64

/* What a register holds. Those from STATUS_FAULT on are faults; the later ones are for look-ups to choose. */
enum {
	STATUS_VALUE,
	STATUS_NULL,
	STATUS_FAULT,
	LAST_STATUS = UINT8_MAX
};

/* `a`, `b` and `c` are the operands. From LOOK_UP on, a NULL or a fault among them is the result. */
#define STEP_KINDS(X)                                                                                              \
	X(STEP_CONSTANT) /* `constant`, with `status` */                                                               \
	X(STEP_STATUS)   /* a's, as a value */                                                                         \
	X(STEP_CHOOSE)   /* b if a is true, else c */                                                                  \
	X(STEP_AND)      /* SQL's, from left to right */                                                               \
	X(STEP_LOOK_UP)  /* the table's entry a - `constant`; -1 is NULL, and less or none is `status` */              \
	X(STEP_ENTRY)    /* the table's entry a as it is; NULL if there is none */                                     \
	X(STEP_SEARCH)   /* how many entries of an ascending table of 8 bytes each are at or below a */                \
	X(STEP_WITHIN)   /* a, which must lie from b to c */                                                           \
	X(STEP_EQUAL)                                                                                                  \
	X(STEP_LESS)                                                                                                   \
	X(STEP_ADD)                                                                                                    \
	X(STEP_SUBTRACT)                                                                                               \
	X(STEP_MULTIPLY)                                                                                               \
	X(STEP_DIVIDE) /* toward zero */                                                                               \
	X(STEP_REMAINDER)                                                                                              \
	X(STEP_FLOOR_DIVIDE)                                                                                           \
	X(STEP_TO_FLOAT)                                                                                               \
	X(STEP_WIDEN) /* a float4 as a float8, which is what all other steps take */                                   \
	X(STEP_NARROW)                                                                                                 \
	X(STEP_TO_INTEGER) /* the nearest, or the even one of two */                                                   \
	X(STEP_ROUND)      /* to a whole float, by the Rounding in `constant` */                                       \
	X(STEP_SQUARE_ROOT)                                                                                            \
	X(STEP_FLOAT_ADD)                                                                                              \
	X(STEP_FLOAT_SUBTRACT)                                                                                         \
	X(STEP_FLOAT_MULTIPLY)                                                                                         \
	X(STEP_FLOAT_DIVIDE)                                                                                           \
	X(STEP_BIT_PLACE)   /* of a's lowest bit, or with `constant` its highest; NULL unless it has any */            \
	X(STEP_FLOAT_DIGIT) /* c bits of a from place b up, with its sign; 0 unless it is finite */

#define AS_ENUMERATOR(kind) kind,

typedef enum StepKind {
	STEP_KINDS(AS_ENUMERATOR) STEP_LOAD, /* input column `constant` */
	STEP_GATHER,                         /* what the held table of number `table` has for the key a */
	STEP_STORE,                          /* a becomes the next computed column, which is NULL for a fault */
	STEP_KIND_COUNT
} StepKind;

typedef enum Rounding {
	ROUND_DOWN,
	ROUND_UP,
	ROUND_TO_EVEN,
	ROUND_TO_ZERO
} Rounding;

/* A step with fewer than three operands repeats one. */
typedef struct Step {
	int64_t constant;
	uint32_t table; /* where it starts among the tables' words */
	uint32_t entries;
	uint8_t kind;
	uint8_t result;
	uint8_t operands[3];
	uint8_t status;
	uint8_t width;    /* of an entry, which is a signed integer */
	uint8_t is_plain; /* for the engine, from computed_ranges(): no row has a NULL or a fault before or after it */
} Step;

/* A table that the service has made for a job. It stays in the engine's memory, and programs only name it. */
typedef struct HeldTable {
	void *entries; /* signed integers: each a value less the base, or -1 for NULL */
	int64_t first_key;
	int64_t base;
	ValueRange range;
	uint32_t places;
	uint32_t width;
} HeldTable;

typedef struct Computation {
	const Step *steps;
	const int64_t *tables;
	uint32_t step_count;
	uint32_t table_words;
	const HeldTable *held;
	uint32_t held_count;
} Computation;

typedef struct Register {
	int64_t value;
	uint8_t status;
} Register;

#define FLOAT8_INFINITY INT64_C(0x7FF0000000000000)
#define FLOAT4_INFINITY INT64_C(0x7F800000)
/* A finite float8 is a whole number of 2^-1074, which is place 0. */
#define LEAST_FLOAT_EXPONENT (-1074)
#define FLOAT_PLACES 2098
#define MANTISSA_BITS 52

/* From a float's bits to its code, and back. */
HOST_DEVICE int64_t turn_if_negative(int64_t bits)
{
	return bits ^ (int64_t)((uint64_t)(bits >> 63) >> 1);
}

HOST_DEVICE double float_of_code(int64_t code)
{
	int64_t bits = turn_if_negative(code);
	double number;

	memcpy(&number, &bits, sizeof(number));
	return number;
}

HOST_DEVICE int64_t code_of_float(double number)
{
	int64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	return isnan(number) ? FLOAT8_INFINITY + 1 : turn_if_negative(bits);
}

/* The bits of the absolute value. */
HOST_DEVICE int64_t magnitude_of(int64_t code)
{
	return code < 0 ? ~code : code;
}

HOST_DEVICE Register value_unless(bool fails, int64_t value)
{
	Register result = {value, (uint8_t)(fails ? STATUS_FAULT : STATUS_VALUE)};

	return result;
}

HOST_DEVICE Register no_value(uint8_t status)
{
	Register result = {0, status};

	return result;
}

/* From the quotient toward zero, and what that leaves. */
HOST_DEVICE int64_t division_result(int kind, int64_t quotient, int64_t remainder, int64_t divisor)
{
	return kind == STEP_REMAINDER
	           ? remainder
	           : quotient - (kind == STEP_FLOOR_DIVIDE && remainder != 0 && (remainder < 0) != (divisor < 0));
}

HOST_DEVICE Register divide_integers(int kind, int64_t a, int64_t b)
{
	if (b == 0 || b == -1)
		return value_unless(b == 0 || (a == INT64_MIN && kind != STEP_REMAINDER),
		                    kind == STEP_REMAINDER ? 0 : (int64_t)(0 - (uint64_t)a));
	return value_unless(false, division_result(kind, a / b, a % b, b));
}

/* PostgreSQL refuses an infinity that comes from finite operands, and a product or quotient that underflows to 0.
 */
HOST_DEVICE Register combine_floats(int kind, int64_t a, int64_t b)
{
	double x = float_of_code(a);
	double y = float_of_code(b);
	int64_t result = code_of_float(kind == STEP_FLOAT_ADD        ? x + y
	                               : kind == STEP_FLOAT_SUBTRACT ? x - y
	                               : kind == STEP_FLOAT_MULTIPLY ? x * y
	                                                             : x / y);
	bool fails = magnitude_of(result) == FLOAT8_INFINITY && magnitude_of(a) != FLOAT8_INFINITY &&
	             magnitude_of(b) != FLOAT8_INFINITY;

	if (kind == STEP_FLOAT_MULTIPLY || kind == STEP_FLOAT_DIVIDE)
		fails |= magnitude_of(result) == 0 && x != 0 && y != 0 && magnitude_of(b) != FLOAT8_INFINITY;
	return value_unless(fails || (kind == STEP_FLOAT_DIVIDE && y == 0 && a <= FLOAT8_INFINITY), result);
}

HOST_DEVICE int64_t widen_float(int64_t code)
{
	int32_t bits = (int32_t)(code < 0 ? code ^ INT32_MAX : code);
	float number;

	memcpy(&number, &bits, sizeof(number));
	return code_of_float(number);
}

HOST_DEVICE Register narrow_float(int64_t code)
{
	float number = (float)float_of_code(code);
	int32_t bits;

	memcpy(&bits, &number, sizeof(bits));
	if ((bits & INT32_MAX) > FLOAT4_INFINITY)
		return value_unless(false, FLOAT4_INFINITY + 1);
	return value_unless(((bits & INT32_MAX) == FLOAT4_INFINITY && magnitude_of(code) != FLOAT8_INFINITY) ||
	                        ((bits & INT32_MAX) == 0 && magnitude_of(code) != 0),
	                    bits < 0 ? bits ^ INT32_MAX : bits);
}

HOST_DEVICE double round_float(int64_t rounding, double x)
{
	return rounding == ROUND_DOWN      ? floor(x)
	       : rounding == ROUND_UP      ? ceil(x)
	       : rounding == ROUND_TO_EVEN ? rint(x)
	                                   : trunc(x);
}

/* A float's magnitude is this, shifted up by *place. It is 0 for one that is not finite. */
HOST_DEVICE uint64_t mantissa_of(int64_t code, int64_t *place)
{
	int64_t magnitude = magnitude_of(code);

	*place = magnitude >> MANTISSA_BITS ? (magnitude >> MANTISSA_BITS) - 1 : 0;
	return magnitude < FLOAT8_INFINITY ? (uint64_t)(magnitude - (*place << MANTISSA_BITS)) : 0;
}

HOST_DEVICE Register bit_place(int64_t code, bool highest)
{
	int64_t place;
	uint64_t mantissa = mantissa_of(code, &place);
	/* It converts exactly, so its exponent is the place of the mantissa's own highest or lowest bit. */
	int64_t bit = code_of_float((double)(int64_t)(highest ? mantissa : mantissa & (0 - mantissa)));

	return mantissa ? value_unless(false, place + (bit >> MANTISSA_BITS) - 1023) : no_value(STATUS_NULL);
}

HOST_DEVICE int64_t float_digit(int64_t code, int64_t from, int64_t bits)
{
	int64_t place;
	uint64_t mantissa = mantissa_of(code, &place);
	uint64_t up = (uint64_t)place - (uint64_t)from;
	uint64_t shifted = up < 64 ? mantissa << up : 0 - up < 64 ? mantissa >> (0 - up) : 0;
	int64_t digit = (int64_t)(shifted & ((UINT64_C(1) << (bits & 63)) - 1));

	return code < 0 ? -digit : digit;
}

HOST_DEVICE Register entry_as_register(int kind, const Step *step, int64_t entry)
{
	Register result = {entry, STATUS_VALUE};

	result.status = kind != STEP_LOOK_UP || entry >= 0 ? result.status
	                : entry == -1                      ? (uint8_t)STATUS_NULL
	                                                   : step->status;
	return result;
}

HOST_DEVICE Register read_table(int kind, const Step *step, const int64_t *tables, int64_t key)
{
	uint64_t index = (uint64_t)key - (uint64_t)step->constant;
	Register result;

	if (kind == STEP_SEARCH)
		return value_unless(false, count_at_or_below(tables + step->table, step->entries, key));
	/* Without a branch, so that a GPU has the loads of several rows in flight. */
	result = entry_as_register(
	    kind, step, index < step->entries ? stored_integer(tables + step->table, step->width, index) : -2);
	result.status = kind == STEP_ENTRY && index >= step->entries ? (uint8_t)STATUS_NULL : result.status;
	return result;
}

/* Each is safe on any values, so those of NULLs need not be passed over. */
HOST_DEVICE Register apply_to_values(int kind, const Step *step, const int64_t *tables, int64_t a, int64_t b,
                                     int64_t c)
{
	__int128_t wide = kind == STEP_MULTIPLY ? (__int128_t)a * b : 0;
	int64_t sum = (int64_t)(kind == STEP_ADD ? (uint64_t)a + (uint64_t)b : (uint64_t)a - (uint64_t)b);
	/* Floats this large are whole, so none rounds across the limits. */
	bool fits = a >= code_of_float(-0x1p63) && a < code_of_float(0x1p63);

	switch (kind) {
	case STEP_LOOK_UP:
	case STEP_ENTRY:
	case STEP_SEARCH:
		return read_table(kind, step, tables, a);
	case STEP_WITHIN:
		return value_unless(a < b || a > c, a);
	case STEP_EQUAL:
		return value_unless(false, a == b);
	case STEP_LESS:
		return value_unless(false, a < b);
	case STEP_ADD:
		return value_unless(((a ^ sum) & (b ^ sum)) < 0, sum);
	case STEP_SUBTRACT:
		return value_unless(((a ^ b) & (a ^ sum)) < 0, sum);
	case STEP_MULTIPLY:
		return value_unless(wide != (int64_t)wide, (int64_t)wide);
	case STEP_DIVIDE:
	case STEP_REMAINDER:
	case STEP_FLOOR_DIVIDE:
		return divide_integers(kind, a, b);
	case STEP_TO_FLOAT:
		return value_unless(false, code_of_float((double)a));
	case STEP_WIDEN:
		return value_unless(false, widen_float(a));
	case STEP_NARROW:
		return narrow_float(a);
	case STEP_TO_INTEGER:
		return value_unless(!fits, fits ? (int64_t)rint(float_of_code(a)) : 0);
	case STEP_ROUND:
		return value_unless(false, code_of_float(round_float(step->constant, float_of_code(a))));
	case STEP_SQUARE_ROOT:
		return value_unless(a < -1, a < -1 ? 0 : code_of_float(sqrt(float_of_code(a))));
	case STEP_BIT_PLACE:
		return bit_place(a, step->constant != 0);
	case STEP_FLOAT_DIGIT:
		return value_unless(false, float_digit(a, b, c));
	default:
		return combine_floats(kind, a, b);
	}
}

HOST_DEVICE bool is_false(Register operand)
{
	return operand.status == STATUS_VALUE && operand.value == 0;
}

/* SQL evaluates all of a function's arguments before it looks for NULLs, so the first fault outranks them. */
HOST_DEVICE uint8_t first_status(uint8_t a, uint8_t b)
{
	return a >= STATUS_FAULT || a > b ? a : b;
}

/* A table that the job does not have has no places. */
HOST_DEVICE HeldTable held_table(const Computation *computation, const Step *step)
{
	HeldTable none = {NULL, 0, 0, {INT64_MAX, INT64_MIN, 1}, 0, 1};

	return step->table < computation->held_count ? computation->held[step->table] : none;
}

HOST_DEVICE Register read_held(const HeldTable *table, Register key)
{
	uint64_t place = (uint64_t)key.value - (uint64_t)table->first_key;
	int64_t entry = place < table->places ? stored_integer(table->entries, (int)table->width, place) : -1;
	Register result = {(int64_t)((uint64_t)table->base + (uint64_t)entry),
	                   first_status(key.status, entry < 0 ? STATUS_NULL : STATUS_VALUE)};

	return result;
}

/* Any of the STEP_KINDS. */
HOST_DEVICE Register apply_step(int kind, const Step *step, const int64_t *tables, Register a, Register b,
                                Register c)
{
	Register result = {step->constant, step->status};
	uint8_t status = first_status(first_status(a.status, b.status), c.status);

	if (kind == STEP_CONSTANT)
		return result;
	if (kind == STEP_STATUS)
		return value_unless(false, a.status);
	if (kind == STEP_CHOOSE)
		return a.status >= STATUS_FAULT ? a : a.status == STATUS_VALUE && a.value != 0 ? b : c;
	if (kind == STEP_AND)
		return a.status >= STATUS_FAULT || is_false(a) ||
		               (a.status == STATUS_NULL && b.status == STATUS_VALUE && b.value != 0)
		           ? a
		           : b;
	result = apply_to_values(kind, step, tables, a.value, b.value, c.value);
	result.status = status != STATUS_VALUE ? status : result.status;
	return result;
}

/* Kernels trust a vector's range, so it is enforced here, whatever the steps were. */
HOST_DEVICE void store_register(const Vector *target, size_t row, Register result)
{
	uint64_t least = (uint64_t)target->range.min;
	uint64_t above_least = (uint64_t)result.value - least;
	bool fits = above_least <= (uint64_t)target->range.max - least;

	vector_set(target, row, (int64_t)(least + (fits ? above_least : 0)), result.status != STATUS_VALUE);
}

enum {
	MAY_FAIL = 1, /* with STATUS_FAULT */
	MAY_LACK = 2  /* with any later status */
};

/* What a register can hold, for rows whose columns lie in given ranges. */
typedef struct Outlook {
	ValueRange range;
	int faults;
} Outlook;

/* For any of the STEP_KINDS. */
Outlook step_outlook(const Step *step, const int64_t *tables, Outlook a, Outlook b, Outlook c);
Outlook gather_outlook(const HeldTable *table, Outlook key);

/* Over an input of that many columns. */
bool computation_is_valid(const Computation *computation, uint32_t columns);
uint32_t computed_columns(const Computation *computation);
/* Writes the range of each computed column, and a copy of the steps that says which are plain. */
void computed_ranges(const Computation *computation, const ValueRange *columns, ValueRange *computed, Step *marked);

#ifdef __cplusplus
}
#endif

#endif

/* The independent answer for one step, from the words of program/steps.h: in wider numbers, and by the C library.
 */
#include "harness.h"

static const Register null = {0, STATUS_NULL};
static const Register fault = {0, STATUS_FAULT};

static Register integer(__int128_t number)
{
	return number < INT64_MIN || number > INT64_MAX ? fault : (Register){(int64_t)number, STATUS_VALUE};
}

int64_t naive_float8_code(double number)
{
	union {
		double number;
		int64_t bits;
	} magnitude = {isnan(number) ? INFINITY : fabs(number)};

	return isnan(number) ? magnitude.bits + 1 : signbit(number) ? -1 - magnitude.bits : magnitude.bits;
}

int64_t naive_float4_code(float number)
{
	union {
		float number;
		int32_t bits;
	} magnitude = {isnan(number) ? INFINITY : fabsf(number)};

	return isnan(number) ? magnitude.bits + 1 : signbit(number) ? -1 - magnitude.bits : magnitude.bits;
}

static double float8_of(int64_t code)
{
	union {
		int64_t bits;
		double number;
	} magnitude = {code < 0 ? -1 - code : code};

	return code < 0 ? -magnitude.number : magnitude.number;
}

static float float4_of(int64_t code)
{
	union {
		int32_t bits;
		float number;
	} magnitude = {(int32_t)(code < 0 ? -1 - code : code)};

	return code < 0 ? -magnitude.number : magnitude.number;
}

static Register float8(double number)
{
	return integer(naive_float8_code(number));
}

/* The checks are those of PostgreSQL's own operators. */
static Register float_arithmetic(int kind, double x, double y)
{
	switch (kind) {
	case STEP_FLOAT_ADD:
		return isinf(x + y) && !isinf(x) && !isinf(y) ? fault : float8(x + y);
	case STEP_FLOAT_SUBTRACT:
		return isinf(x - y) && !isinf(x) && !isinf(y) ? fault : float8(x - y);
	case STEP_FLOAT_MULTIPLY:
		return (isinf(x * y) && !isinf(x) && !isinf(y)) || (x * y == 0 && x != 0 && y != 0) ? fault : float8(x * y);
	default:
		return (y == 0 && !isnan(x)) || (isinf(x / y) && !isinf(x)) || (x / y == 0 && x != 0 && !isinf(y))
		           ? fault
		           : float8(x / y);
	}
}

static Register place_of_bit(double x, bool highest)
{
	int exponent;
	double rest;

	if (x == 0 || !isfinite(x))
		return null;
	for (rest = 2 * frexp(x, &exponent); !highest && rest != trunc(rest); rest *= 2)
		exponent--;
	return integer(exponent - 1 - LEAST_FLOAT_EXPONENT);
}

static Register from_table(const Step *step, const int64_t *tables, int64_t key)
{
	const void *entries = tables + step->table;
	__int128_t index = (__int128_t)key - step->constant;
	Register missing = {0, step->kind == STEP_ENTRY ? STATUS_NULL : step->status};
	int64_t entry = 0;

	if (step->kind == STEP_SEARCH) {
		for (uint32_t e = 0; e < step->entries; e++)
			entry += tables[step->table + e] <= key;
		return integer(entry);
	}
	if (index < 0 || index >= step->entries)
		return missing;
	entry = step->width == 1   ? ((const int8_t *)entries)[index]
	        : step->width == 2 ? ((const int16_t *)entries)[index]
	        : step->width == 4 ? ((const int32_t *)entries)[index]
	                           : ((const int64_t *)entries)[index];
	return step->kind == STEP_ENTRY || entry >= 0 ? integer(entry) : entry == -1 ? null : missing;
}

static Register of_floats(const Step *step, int64_t a, int64_t b, int64_t c)
{
	static double (*const roundings[])(double) = {
	    [ROUND_DOWN] = floor, [ROUND_UP] = ceil, [ROUND_TO_EVEN] = nearbyint, [ROUND_TO_ZERO] = trunc};
	double x = float8_of(a);
	float narrow = (float)x;

	switch (step->kind) {
	case STEP_NARROW:
		return (isinf(narrow) && !isinf(x)) || (narrow == 0 && x != 0) ? fault : integer(naive_float4_code(narrow));
	case STEP_TO_INTEGER:
		return fabs(x) < 1e30 ? integer((__int128_t)nearbyint(x)) : fault;
	case STEP_ROUND:
		return float8(roundings[step->constant](x));
	case STEP_SQUARE_ROOT:
		return x < 0 ? fault : float8(sqrt(x));
	case STEP_BIT_PLACE:
		return place_of_bit(x, step->constant);
	case STEP_FLOAT_DIGIT:
		return integer(isfinite(x) ? (int64_t)fmodl(ldexpl(x, -LEAST_FLOAT_EXPONENT - (int)b), ldexpl(1, (int)c))
		                           : 0);
	default:
		return float_arithmetic(step->kind, x, float8_of(b));
	}
}

static Register of_values(const Step *step, const int64_t *tables, __int128_t a, __int128_t b, __int128_t c)
{
	switch (step->kind) {
	case STEP_LOOK_UP:
	case STEP_ENTRY:
	case STEP_SEARCH:
		return from_table(step, tables, (int64_t)a);
	case STEP_WITHIN:
		return b <= a && a <= c ? integer(a) : fault;
	case STEP_EQUAL:
		return integer(a == b);
	case STEP_LESS:
		return integer(a < b);
	case STEP_ADD:
		return integer(a + b);
	case STEP_SUBTRACT:
		return integer(a - b);
	case STEP_MULTIPLY:
		return integer(a * b);
	case STEP_DIVIDE:
		return b ? integer(a / b) : fault;
	case STEP_REMAINDER:
		return b ? integer(a % b) : fault;
	case STEP_FLOOR_DIVIDE:
		return b ? integer((a - (a % b + b) % b) / b) : fault;
	case STEP_TO_FLOAT:
		return float8((double)a);
	case STEP_WIDEN:
		return float8(float4_of((int64_t)a));
	default:
		return of_floats(step, (int64_t)a, (int64_t)b, (int64_t)c);
	}
}

static Register conjunction(Register a, Register b)
{
	if (a.status >= STATUS_FAULT || (a.status == STATUS_VALUE && !a.value))
		return a;
	if (b.status >= STATUS_FAULT || (b.status == STATUS_VALUE && !b.value))
		return b;
	return a.status == STATUS_NULL ? null : b;
}

Register naive_step(const Step *step, const int64_t *tables, const Register *registers)
{
	Register operands[3] = {registers[step->operands[0]], registers[step->operands[1]],
	                        registers[step->operands[2]]};

	if (step->kind == STEP_CONSTANT)
		return (Register){step->constant, step->status};
	if (step->kind == STEP_STATUS)
		return integer(operands[0].status);
	if (step->kind == STEP_AND)
		return conjunction(operands[0], operands[1]);
	if (step->kind == STEP_CHOOSE && operands[0].status < STATUS_FAULT)
		return operands[operands[0].status == STATUS_VALUE && operands[0].value ? 1 : 2];
	for (int o = 0; o < 3; o++)
		if (operands[o].status >= STATUS_FAULT)
			return operands[o];
	for (int o = 0; o < 3; o++)
		if (operands[o].status == STATUS_NULL)
			return null;
	return of_values(step, tables, operands[0].value, operands[1].value, operands[2].value);
}

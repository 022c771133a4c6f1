/* A numeric as a 64-bit integer and a power of ten, which is how the engine computes with it. */
#ifndef GPUCOUNT_TYPES_DECIMALS_H
#define GPUCOUNT_TYPES_DECIMALS_H

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "dictionary/dictionary.h"

#define MAX_DECIMAL_DIGITS 18

/* In the order that they sort. */
typedef enum Finiteness {
	MINUS_INFINITY = -1,
	FINITE,
	PLUS_INFINITY,
	NOT_A_NUMBER
} Finiteness;

typedef struct Decimal {
	int64 coefficient;
	int scale;        /* the digits that it shows after the point */
	int whole_digits; /* at least as many as it has before the point */
	Finiteness finiteness;
	bool fits; /* the coefficient is set */
} Decimal;

/* From the bytes that a dictionary has of a numeric. */
Decimal read_decimal(Bytes bytes);
/* False if the coefficient does not fit at that scale, which is not less than its own. */
bool rescale_decimal(Decimal decimal, int scale, int64 *coefficient);
Datum numeric_of_decimal(int64 coefficient, int scale, int shown_scale);
/* Up to MAX_DECIMAL_DIGITS. */
int64 power_of_ten(int exponent);

static inline Datum numeric_of(int64 number)
{
	return NumericGetDatum(int64_to_numeric(number));
}

static inline Datum numeric_times(Datum a, Datum b)
{
	return DirectFunctionCall2(numeric_mul, a, b);
}

#endif

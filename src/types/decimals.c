/* See decimals.h. */
#include "postgres.h"

#include "common/int.h"

#include "types/decimals.h"

/* PostgreSQL has no call that reads a numeric's digits. This is its format on disk, which upgrades keep. */
#define KIND_BITS 0xC000
#define KIND_SPECIAL 0xC000
#define KIND_SHORT 0x8000
#define KIND_NEGATIVE 0x4000
#define SPECIAL_PLUS_INFINITY 0xD000
#define SPECIAL_MINUS_INFINITY 0xF000
#define SHORT_NEGATIVE 0x2000
#define DECIMALS_PER_DIGIT 4

int64 power_of_ten(int exponent)
{
	int64 power = 1;

	while (exponent-- > 0)
		power *= 10;
	return power;
}

Decimal read_decimal(Bytes bytes)
{
	uint16 words[8] = {0};
	uint32 count = bytes.length / sizeof(uint16);
	Decimal decimal = {0};
	__int128 magnitude = 0;
	bool is_short;
	int exponent;

	memcpy(words, bytes.data, Min(bytes.length, sizeof(words)));
	if ((words[0] & KIND_BITS) == KIND_SPECIAL)
		return (Decimal){.finiteness = words[0] == SPECIAL_PLUS_INFINITY    ? PLUS_INFINITY
		                               : words[0] == SPECIAL_MINUS_INFINITY ? MINUS_INFINITY
		                                                                    : NOT_A_NUMBER};
	is_short = (words[0] & KIND_BITS) == KIND_SHORT;
	decimal.scale = is_short ? words[0] >> 7 & 0x3F : words[0] & 0x3FFF;
	decimal.whole_digits =
	    DECIMALS_PER_DIGIT * (1 + (is_short ? (words[0] & 0x3F) - (words[0] & 0x40) : (int16)words[1]));
	if (count > lengthof(words))
		return decimal;
	exponent = decimal.scale + decimal.whole_digits;
	for (uint32 w = is_short ? 1 : 2; w < count; w++) {
		/* The last digit may have zeros past the scale. */
		int kept = Max(Min(exponent, DECIMALS_PER_DIGIT), 0);

		magnitude = magnitude * power_of_ten(kept) + words[w] / (uint32)power_of_ten(DECIMALS_PER_DIGIT - kept);
		exponent -= kept;
	}
	for (; exponent > 0 && magnitude > 0 && magnitude <= PG_INT64_MAX; exponent--)
		magnitude *= 10;
	decimal.fits = magnitude <= PG_INT64_MAX;
	decimal.coefficient = (int64)(words[0] & (is_short ? SHORT_NEGATIVE : KIND_NEGATIVE) ? -magnitude : magnitude);
	return decimal;
}

bool rescale_decimal(Decimal decimal, int scale, int64 *coefficient)
{
	return decimal.fits && scale - decimal.scale <= MAX_DECIMAL_DIGITS &&
	       !pg_mul_s64_overflow(decimal.coefficient, power_of_ten(scale - decimal.scale), coefficient);
}

Datum numeric_of_decimal(int64 coefficient, int scale, int shown_scale)
{
	Datum exact =
	    scale == 0 ? numeric_of(coefficient) : NumericGetDatum(int64_div_fast_to_numeric(coefficient, scale));

	return scale == 0 && shown_scale == 0 ? exact
	                                      : DirectFunctionCall2(numeric_round, exact, Int32GetDatum(shown_scale));
}

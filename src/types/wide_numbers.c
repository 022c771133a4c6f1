/* See wide_numbers.h. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "program/states.h"
#include "types/decimals.h"
#include "types/wide_numbers.h"

#define AVERAGE_WORD_DIGITS 16

static Datum add_numerics(Datum a, Datum b)
{
	return DirectFunctionCall2(numeric_add, a, b);
}

Datum wide_number(const int64 *words, int count)
{
	if (count == AVERAGE_WORDS)
		return add_numerics(add_numerics(numeric_of(words[0]),
		                                 NumericGetDatum(int64_div_fast_to_numeric(words[1], AVERAGE_WORD_DIGITS))),
		                    NumericGetDatum(int64_div_fast_to_numeric(words[2], 2 * AVERAGE_WORD_DIGITS)));
	if (words[0] == 0 || words[0] == -1)
		return numeric_of(words[0] ? words[1] + PG_INT64_MIN : words[1]);
	return DirectFunctionCall2(numeric_sub, numeric_of(words[1]),
	                           DirectFunctionCall2(numeric_mul, numeric_of(words[0]), numeric_of(PG_INT64_MIN)));
}

/* A binary search for each word in turn, with those after it at their least. */
void greatest_wide_number(int64 *words, int count, bool (*is_below)(void *context, Datum number), void *context)
{
	memset(words, 0, count * sizeof(int64));
	words[0] = PG_INT64_MIN;
	if (!is_below(context, wide_number(words, count))) {
		words[count - 1] = -1;
		return;
	}
	for (int word = 0; word < count; word++) {
		int64 below = words[word];

		for (int64 limit = word > 0 && count == AVERAGE_WORDS ? (int64)AVERAGE_WORD - 1 : PG_INT64_MAX;
		     below < limit;) {
			words[word] = (int64)((uint64)limit - ((uint64)limit - (uint64)below) / 2);
			if (is_below(context, wide_number(words, count)))
				below = words[word];
			else
				limit = words[word] - 1;
		}
		words[word] = below;
	}
}

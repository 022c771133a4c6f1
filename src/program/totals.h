/* The measures of a FINISH_SUMMARY row, as both engines accumulate them. */
#ifndef GPUCOUNT_PROGRAM_TOTALS_H
#define GPUCOUNT_PROGRAM_TOTALS_H

#include "program/request.h"

/* In the order of Measure. */
typedef struct Totals {
	uint64_t rows;
	uint64_t values;
	uint64_t distinct;
	uint64_t mode_count;
	int64_t min;
	int64_t max;
	uint64_t sum_low;
	uint64_t sum_high;
} Totals;

/* These need no distinct tuples, only a pass over the rows. */
#define STREAMING_MEASURES (ALL_MEASURES & ~(MEASURE_BIT(MEASURE_DISTINCT) | MEASURE_BIT(MEASURE_MODE_COUNT)))
#define ARITHMETIC_MEASURES (STREAMING_MEASURES & ~(MEASURE_BIT(MEASURE_ROWS) | MEASURE_BIT(MEASURE_VALUES)))

HOST_DEVICE bool wants_only(const CountRequest *request, unsigned measures)
{
	return request->finisher == FINISH_SUMMARY && !(request->wanted & ~measures);
}

/* Whether STRATEGY_TOTALS would answer, and do more than bins on the value's presence would. */
HOST_DEVICE bool wants_totals(const CountRequest *request)
{
	return wants_only(request, STREAMING_MEASURES) && !request->filter.active &&
	       !request->tuple[request->columns - 1].presence_only;
}

HOST_DEVICE Totals empty_totals(void)
{
	Totals totals = {0, 0, 0, 0, INT64_MAX, INT64_MIN, 0, 0};

	return totals;
}

HOST_DEVICE __uint128_t totals_sum(const Totals *totals)
{
	return (__uint128_t)totals->sum_high << 64 | totals->sum_low;
}

HOST_DEVICE void totals_set_sum(Totals *totals, __uint128_t sum)
{
	totals->sum_low = (uint64_t)sum;
	totals->sum_high = (uint64_t)(sum >> 64);
}

HOST_DEVICE void totals_merge(Totals *totals, const Totals *other)
{
	totals->rows += other->rows;
	totals->values += other->values;
	totals->distinct += other->distinct;
	totals->mode_count = other->mode_count > totals->mode_count ? other->mode_count : totals->mode_count;
	totals->min = other->min < totals->min ? other->min : totals->min;
	totals->max = other->max > totals->max ? other->max : totals->max;
	totals_set_sum(totals, totals_sum(totals) + totals_sum(other));
}

/* Adds one distinct value, or the NULLs, with its count. */
HOST_DEVICE void totals_add(Totals *totals, int64_t value, bool is_null, uint64_t count)
{
	Totals one = {count, count, 1, count, value, value, 0, 0};

	totals_set_sum(&one, (__uint128_t)((__int128_t)value * (__int128_t)count));
	if (is_null)
		totals->rows += count;
	else
		totals_merge(totals, &one);
}

#define RANK_WORDS 3

/* One word, from the least significant, of an unsigned key that ascends with a row's rank. */
HOST_DEVICE uint64_t rank_word(const Ranking *ranking, const uint64_t *measures, int word)
{
	bool is_null = ranking->measure > MEASURE_MODE_COUNT && measures[MEASURE_VALUES] == 0;
	uint64_t sign = UINT64_C(1) << 63;
	uint64_t bits = word == 0 ? measures[ranking->measure] : 0;

	if (word == RANK_WORDS - 1)
		return is_null != (ranking->nulls_first != 0);
	if (ranking->measure == MEASURE_SUM_LOW && word == 1)
		bits = measures[MEASURE_SUM_HIGH] ^ sign;
	else if (ranking->measure == MEASURE_MIN || ranking->measure == MEASURE_MAX)
		bits ^= sign;
	return is_null ? 0 : ranking->ascending ? bits : ~bits;
}

HOST_DEVICE int compare_ranks(const Ranking *ranking, const uint64_t *a, const uint64_t *b)
{
	for (int word = ranking->measure > MEASURE_MODE_COUNT ? RANK_WORDS - 1 : 0; word >= 0; word--)
		if (rank_word(ranking, a, word) != rank_word(ranking, b, word))
			return rank_word(ranking, a, word) < rank_word(ranking, b, word) ? -1 : 1;
	return 0;
}

#endif

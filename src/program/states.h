/*
 * What is kept for a group while its rows go by, and how an aggregate is read from that. Both engines and the merge
 * of a spilled job use these definitions.
 *
 * A group has an array of 64-bit cells, all zero at first. A state is one or two of them. A row by itself is a
 * state too, so adding a row and merging two parts are the same operation: an addition or a maximum.
 */
#ifndef GPUCOUNT_PROGRAM_STATES_H
#define GPUCOUNT_PROGRAM_STATES_H

#include "program/program.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum StateKind {
	STATE_VALUES,   /* rows whose argument is not NULL */
	STATE_NULLS,    /* the other rows: cheaper to count where they are rare */
	STATE_DISTINCT, /* like STATE_VALUES without weights, for an input that has each value once */
	STATE_SUM,      /* two cells: 128 bits, the low half first */
	STATE_EXTREME,  /* the greatest of value ^ flip */
	STATE_MODE,     /* two cells: the greatest weight, and among its rows the greatest of value ^ flip */
} StateKind;

/* An unsigned maximum finds the greatest or the least signed value, once these bits are flipped. */
#define FLIP_FOR_GREATEST (UINT64_C(1) << 63)
#define FLIP_FOR_LEAST (~FLIP_FOR_GREATEST)

typedef struct State {
	Expression argument;
	uint64_t flip;
	uint32_t cell;
	uint16_t kind;
	uint16_t never_carries; /* a sum that is known to stay in its low cell */
} State;

/* Every group's first cell counts its rows. */
#define ROWS_CELL 0

/* The cells of a summary: the states of a group over its (value, count) rows. */
enum {
	SUMMARY_DISTINCT_CELL = ROWS_CELL + 1,
	SUMMARY_MODE_CELL,
	SUMMARY_CELLS = SUMMARY_MODE_CELL + 2
};

typedef struct StateCells {
	uint64_t first;
	uint64_t second;
} StateCells;

HOST_DEVICE int state_width(int kind)
{
	return kind == STATE_SUM || kind == STATE_MODE ? 2 : 1;
}

HOST_DEVICE bool state_is_maximum(int kind)
{
	return kind == STATE_EXTREME || kind == STATE_MODE;
}

/* The state of a row that stands for `weight` rows. */
HOST_DEVICE StateCells state_of_row(int kind, uint64_t flip, int64_t value, bool is_null, int64_t weight)
{
	StateCells cells = {0, 0};

	if (is_null != (kind == STATE_NULLS))
		return cells;
	if (kind == STATE_SUM) {
		__uint128_t product = (__uint128_t)((__int128_t)value * weight);

		cells.first = (uint64_t)product;
		cells.second = (uint64_t)(product >> 64);
	} else {
		cells.first = kind == STATE_EXTREME    ? (uint64_t)value ^ flip
		              : kind == STATE_DISTINCT ? 1
		                                       : (uint64_t)weight;
		cells.second = kind == STATE_MODE ? (uint64_t)value ^ flip : 0;
	}
	return cells;
}

HOST_DEVICE void state_merge(int kind, uint64_t *cells, StateCells other)
{
	if (!state_is_maximum(kind)) {
		cells[0] += other.first;
		if (kind == STATE_SUM)
			cells[1] += other.second + (cells[0] < other.first);
	} else if (other.first > cells[0] ||
	           (kind == STATE_MODE && other.first == cells[0] && other.second > cells[1])) {
		cells[0] = other.first;
		if (kind == STATE_MODE)
			cells[1] = other.second;
	}
}

HOST_DEVICE void states_merge(const State *states, int count, uint64_t *cells, const uint64_t *others)
{
	for (const State *state = states; state < states + count; state++) {
		StateCells other = {others[state->cell], state_width(state->kind) == 2 ? others[state->cell + 1] : 0};

		state_merge(state->kind, cells + state->cell, other);
	}
}

/* In place of an AggregateKind: the cell as it is, for a part of a job that will be merged with others. */
#define RAW_CELL AGGREGATE_KIND_COUNT

/* Where an aggregate's states lie. */
typedef struct Finisher {
	uint64_t flip;
	uint32_t kind;
	uint32_t cell;
	uint32_t count_cell; /* says whether there are values, and how many */
	uint32_t counts_nulls;
} Finisher;

#define AVERAGE_DIGIT_BASE 10000
#define AVERAGE_WORD UINT64_C(10000000000000000)

/* The place of a number's leading digit in base 10,000, and that digit. */
HOST_DEVICE int leading_digit(__uint128_t number, uint32_t *digit)
{
	int place = 0;

	for (; number >= AVERAGE_DIGIT_BASE; number /= AVERAGE_DIGIT_BASE)
		place++;
	*digit = (uint32_t)number;
	return place;
}

/*
 * HAVING and ORDER BY see an average as avg() returns it, so 4/3 is less than 16000/12000. Its division keeps four
 * base-10,000 digits after the leading one, whose place it estimates, and rounds halves away from zero.
 */
HOST_DEVICE int64_t average_word(int kind, __int128_t sum, uint64_t count)
{
	const __uint128_t one = (__uint128_t)AVERAGE_WORD * AVERAGE_WORD;
	__uint128_t magnitude = sum < 0 ? 0 - (__uint128_t)sum : (__uint128_t)sum;
	uint64_t whole = (uint64_t)(magnitude / count);
	__uint128_t rest = magnitude % count;
	__uint128_t fraction = 0;
	__uint128_t unit = one;
	uint32_t leading[2];
	int digits = 4 - leading_digit(magnitude, &leading[0]) + leading_digit(count, &leading[1]);

	for (digits += leading[0] <= leading[1]; digits > 0 && unit > 1; digits--) {
		unit /= AVERAGE_DIGIT_BASE;
		fraction += rest * AVERAGE_DIGIT_BASE / count * unit;
		rest = rest * AVERAGE_DIGIT_BASE % count;
	}
	fraction += 2 * rest >= count ? unit : 0;
	whole += fraction == one;
	fraction = fraction == one ? 0 : fraction;
	if (sum < 0) {
		whole = 0 - whole - (fraction > 0);
		fraction = fraction > 0 ? one - fraction : 0;
	}
	return (int64_t)(kind == AGGREGATE_AVERAGE_FLOOR  ? whole
	                 : kind == AGGREGATE_AVERAGE_HIGH ? (uint64_t)(fraction / AVERAGE_WORD)
	                                                  : (uint64_t)(fraction % AVERAGE_WORD));
}

HOST_DEVICE int64_t finish_aggregate(const Finisher *finisher, const uint64_t *cells, bool *is_null)
{
	const uint64_t *state = cells + finisher->cell;
	uint64_t counted = cells[finisher->count_cell];
	uint64_t values = finisher->counts_nulls ? cells[ROWS_CELL] - counted : counted;
	int kind = (int)finisher->kind;

	*is_null = false;
	if (kind == AGGREGATE_COUNT)
		return (int64_t)values;
	if (kind == AGGREGATE_DISTINCT || kind == AGGREGATE_MODE_COUNT || kind == RAW_CELL)
		return (int64_t)state[0];
	*is_null = values == 0;
	if (values == 0)
		return 0;
	switch (kind) {
	case AGGREGATE_MIN:
	case AGGREGATE_MAX:
		return (int64_t)(state[0] ^ finisher->flip);
	case AGGREGATE_MODE:
		return (int64_t)(state[1] ^ finisher->flip);
	case AGGREGATE_SUM:
		return (int64_t)state[0];
	case AGGREGATE_SUM_HIGH:
		return (int64_t)(state[1] << 1 | state[0] >> 63);
	case AGGREGATE_SUM_LOW:
		return (int64_t)(state[0] & INT64_MAX);
	default:
		return average_word(kind, (__int128_t)((__uint128_t)state[1] << 64 | state[0]), values);
	}
}

/* Covers what an aggregate can give for at most `most_rows` rows, weights included, with arguments in a range. */
ValueRange finished_range(int kind, ValueRange arguments, int64_t most_rows);

#ifdef __cplusplus
}
#endif

#endif

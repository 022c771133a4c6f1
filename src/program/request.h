/*
 * What a job asks for. Every pass counts the distinct tuples of some input columns and then finishes the counts.
 * The last column of a tuple is its "value"; the columns before it are its "group".
 *
 * These structs hold no pointers and no bools, so they travel as bytes and any bit pattern is safe to validate.
 */
#ifndef GPUCOUNT_PROGRAM_REQUEST_H
#define GPUCOUNT_PROGRAM_REQUEST_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__ inline
#else
#define HOST_DEVICE static inline
#endif

#define MAX_INPUT_COLUMNS 16
#define MAX_GROUP_COLUMNS 4
#define MAX_TUPLE_COLUMNS (MAX_GROUP_COLUMNS + 1)
#define MAX_PASSES 16

typedef enum Finisher {
	FINISH_TUPLES,       /* every tuple that passes the filter, in order */
	FINISH_BINS,         /* the same for one ascending column, with values rounded down to a bin's edge */
	FINISH_SUMMARY,      /* a row per group: its mode (the first in order, of ties) and every Measure */
	FINISH_MODES,        /* per group, the tuples tied for most frequent, and its NULL so that no group is lost */
	FINISH_STRETCH_ENDS, /* positional, over (segment, value): a row per input row, as StretchEnds */
	FINISHER_COUNT
} Finisher;

typedef enum Measure {
	MEASURE_ROWS,       /* the only measure of finishers other than FINISH_SUMMARY */
	MEASURE_VALUES,     /* rows whose value is not NULL */
	MEASURE_DISTINCT,   /* distinct values, without NULL */
	MEASURE_MODE_COUNT, /* 0 when the group has no mode */
	MEASURE_MIN,        /* these four mean nothing when MEASURE_VALUES is 0 */
	MEASURE_MAX,
	MEASURE_SUM_LOW, /* the halves of a 128-bit sum */
	MEASURE_SUM_HIGH,
	MEASURE_COUNT
} Measure;

/* The mode itself counts as MEASURE_MODE_COUNT. Wanting an arithmetic measure brings MEASURE_VALUES with it. */
#define MEASURE_BIT(measure) (1U << (measure))
#define ALL_MEASURES (MEASURE_BIT(MEASURE_COUNT) - 1)

/*
 * A condition is the number of its first step, and a row goes from step to step until it is accepted or rejected.
 * Step s is tests[s - FIRST_TEST]. Steps lead to lower ones only, so every row gets to an end.
 */
enum {
	STEP_ACCEPT,
	STEP_REJECT,
	FIRST_TEST
};

#define MAX_TESTS 64
#define MAX_BOUNDARIES 32000000

/* A value passes when an odd number of the test's boundaries, which ascend, lie at or below it. */
typedef struct Test {
	uint32_t first_boundary;
	uint32_t boundaries;
	uint8_t input;
	uint8_t null_passes;
	uint8_t on_pass;
	uint8_t on_fail;
} Test;

typedef struct Conditions {
	Test tests[MAX_TESTS];
	uint32_t test_count;
	uint32_t boundary_count;
} Conditions;

/* How a tuple's column is made from its input column. All zero leaves it as it is. */
typedef struct Derivation {
	uint8_t only_if;  /* a condition; the rows that it rejects become NULL */
	uint8_t constant; /* every row becomes 0, a NULL too */
	uint8_t shift;    /* values are divided by this power of two, rounding down */
	uint8_t buckets;  /* if not 0, values become ids by the job's Buckets of this number, from 1 */
} Derivation;

typedef struct TupleColumn {
	uint8_t input;
	uint8_t descending;
	uint8_t nulls_first;
	uint8_t presence_only; /* count every value as 0: only NULL or not matters */
	Derivation derivation;
} TupleColumn;

/* When active, keeps the tuples whose value is not NULL, lies in [lo, hi] and is not ignored. */
typedef struct ValueFilter {
	int64_t lo;
	int64_t hi;
	int64_t ignore;
	uint8_t active;
	uint8_t has_ignore;
} ValueFilter;

typedef struct Binning {
	int64_t origin; /* no greater than the filter's lo; without one, bins start at the least value kept */
	int64_t width;
	uint8_t has_origin;
} Binning;

/*
 * When active, orders the finished rows by a measure, ties in tuple order. MEASURE_SUM_LOW stands for the whole
 * sum, and an arithmetic measure is NULL in a group without values.
 */
typedef struct Ranking {
	uint8_t active;
	uint8_t measure;
	uint8_t ascending;
	uint8_t nulls_first;
} Ranking;

#define MAX_TOP_GROUPS 8192

typedef struct CountRequest {
	ValueFilter filter;
	Binning bins;
	uint64_t limit; /* on the finished rows */
	Ranking ranking;
	TupleColumn tuple[MAX_TUPLE_COLUMNS];
	uint8_t columns;
	uint8_t where; /* a condition; the rows that it rejects are not counted */
	uint8_t finisher;
	uint8_t wanted; /* MEASURE_BITs of a summary that will be read; wanting fewer allows cheaper strategies */
} CountRequest;

typedef struct JobSpec {
	CountRequest pass[MAX_PASSES];
	Conditions conditions;
	uint8_t passes;
	uint8_t probes; /* this many leading passes are answered first, to work out the Buckets for the others */
	uint8_t columns;
	uint8_t shares_top; /* one pass is ranked, and the later ones return its groups; see top_groups.h */
	uint8_t weighted;   /* the last input column says how many rows each row stands for, at least 1 */
} JobSpec;

/* A result row is an array of int64 cells: a mask of the NULL columns, the tuple's columns, then its measures. */
#define RESULT_NULLS_CELL 0
#define RESULT_TUPLE_CELL 1
#define MAX_RESULT_CELLS (RESULT_TUPLE_CELL + MAX_TUPLE_COLUMNS + MEASURE_COUNT)

/* The result row of FINISH_STRETCH_ENDS. Ends are row numbers from 1. */
typedef struct StretchEnds {
	int64_t run_end;
	int64_t segment_end;
} StretchEnds;

HOST_DEVICE int request_measures(const CountRequest *request)
{
	return request->finisher == FINISH_SUMMARY ? MEASURE_COUNT : 1;
}

HOST_DEVICE int result_cells(const CountRequest *request)
{
	if (request->finisher == FINISH_STRETCH_ENDS)
		return sizeof(StretchEnds) / sizeof(int64_t);
	return RESULT_TUPLE_CELL + request->columns + request_measures(request);
}

HOST_DEVICE bool result_is_null(const int64_t *row, int column)
{
	return (row[RESULT_NULLS_CELL] >> column) & 1;
}

HOST_DEVICE int64_t result_value(const int64_t *row, int column)
{
	return row[RESULT_TUPLE_CELL + column];
}

HOST_DEVICE int64_t result_measure(const CountRequest *request, const int64_t *row, Measure measure)
{
	return row[RESULT_TUPLE_CELL + request->columns + measure];
}

HOST_DEVICE bool filter_keeps(const ValueFilter *filter, int64_t value)
{
	return value >= filter->lo && value <= filter->hi && !(filter->has_ignore && value == filter->ignore);
}

/* Unsigned, because the distance between two int64 values can pass INT64_MAX. */
HOST_DEVICE int64_t bin_edge(int64_t origin, int64_t width, int64_t value)
{
	return (int64_t)((uint64_t)value - ((uint64_t)value - (uint64_t)origin) % (uint64_t)width);
}

#ifdef __cplusplus
extern "C" {
#endif

/* A request over input columns 0 to columns - 1, ascending with NULLs last. */
CountRequest request_for(Finisher finisher, int columns);
/* Whether it drops rows or derives columns. */
bool request_selects(const CountRequest *request);
bool job_spec_is_valid(const JobSpec *spec);

#ifdef __cplusplus
}
#endif

#endif

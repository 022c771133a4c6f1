/*
 * Sums that are wider than the engine's, and the statistics that follow from them. A number is cut into *digits*,
 * each an integer with a weight. The engine sums the digits and their products, and the backend puts the sums
 * together exactly. So no result depends on the order of the rows.
 */
#ifndef GPUCOUNT_FORMULAS_TOTALS_H
#define GPUCOUNT_FORMULAS_TOTALS_H

#include "formulas/lower.h"

/* A digit that is only summed, and one that is multiplied by another. */
#define WIDE_DIGIT_BITS 62
#define NARROW_DIGIT_BITS 31

typedef enum TotalKind {
	TOTAL_NONE,
	TOTAL_SUM,
	TOTAL_AVERAGE,
	TOTAL_VARIANCE, /* of numerics or integers, as is the next */
	TOTAL_DEVIATION,
	TOTAL_FLOAT_MOMENTS, /* these two are what stock's own final function takes */
	TOTAL_PAIR_MOMENTS,
	TOTAL_PAIR_COUNT,
} TotalKind;

typedef struct PlannedTotal {
	TotalKind kind;
	Oid final_function;
	bool of_sample;
	int formulas[2]; /* the second is the first again, unless it takes a pair */
} PlannedTotal;

/* TOTAL_NONE for an aggregate that is none of them. */
PlannedTotal plan_total(Oid aggregate);

/* A sum of the engine's, in two of the total's columns. */
typedef struct Summand {
	int column;
	Datum weight; /* a numeric */
} Summand;

#define NO_COLUMN (-1)

/* What is known of one argument. For an interval the sums are of its months, days and microseconds. */
typedef struct Moments {
	List *sum;
	List *squares;
	int shown_scale; /* the greatest; in this column if it varies */
	int shown_scale_column;
	int finiteness_column; /* the least, and then the greatest */
	int greatest_column;   /* of a float whose sum may be -0 */
	int least_exponent;    /* of 2, in the weight of a float's first digit */
} Moments;

typedef struct Total {
	PlannedTotal planned;
	Oid type;
	Lowered arguments[2];
	StepId presence;
	Moments moments[2];
	List *products;
	StringInfoData aggregates; /* StepAggregates */
	int first_column;
} Total;

typedef struct StepAggregate {
	AggregateKind kind;
	StepId argument;
	Expression value; /* the same, once it has a column */
} StepAggregate;

/* Rows count only where `is_reached`, and where no argument is NULL. */
void begin_total(Lowering *lowering, Total *total, StepId is_reached);
/* `places` are the lowest and the highest bit of each argument that is a float. */
void lower_total(Lowering *lowering, Total *total, const ValueRange places[2]);

/* Whether its first summand orders the groups as its sum does. */
static inline bool is_one_sum(const Total *total)
{
	return list_length(total->moments->sum) == 1 && total->moments->finiteness_column == NO_COLUMN;
}

/* From a row of results with that many columns, for a group that has that many values. */
NullableDatum total_result(const Total *total, const int64 *row, int64 count);

#endif

/*
 * A built-in aggregate with DISTINCT, from the list of a group's distinct values. Its own functions get them in
 * ascending order, as they do in PostgreSQL, so even a sum of floats has the same bits.
 */
#ifndef GPUCOUNT_EXECUTOR_DISTINCT_VALUES_H
#define GPUCOUNT_EXECUTOR_DISTINCT_VALUES_H

#include "executor/answer.h"

typedef struct StockAggregate StockAggregate;

/* For one with a single argument of a particular type, which skips NULLs. */
StockAggregate *begin_stock_aggregate(Oid function);
/* For each group in turn. */
NullableDatum aggregate_distinct_values(const Answer *answer, const Output *output, StockAggregate *aggregate);

#endif

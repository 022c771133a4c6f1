/*
 * What the table functions and the array functions share: their options become a TupleCount, and its result becomes
 * their rows. Running sums and empty bins are added here, so that they need not travel.
 */
#ifndef GPUCOUNT_API_OPERATIONS_H
#define GPUCOUNT_API_OPERATIONS_H

#include "funcapi.h"

#include "client/tuple_count.h"

typedef struct Operation {
	TupleCount count;
	void (*emit)(const struct Operation *operation, ResultStore *store, ReturnSetInfo *out);
	bool has_hi;
	bool is_dense;
} Operation;

/* `first` is the position of the first option among the function's arguments. */
Operation value_counts_operation(FunctionCallInfo fcinfo, int first);
Operation histogram_operation(FunctionCallInfo fcinfo, int first);
Operation grouped_distinct_operation(void);
Operation segment_bounds_operation(void);
Operation element_bounds_operation(void);

/* Ends the store. */
Datum return_rows(FunctionCallInfo fcinfo, const Operation *operation, ResultStore *store);

/* SQLSTATE 22023. */
void require_argument(bool condition, const char *complaint);

#endif

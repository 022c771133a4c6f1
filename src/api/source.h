/* Resolves the table and column names that a function was given, and writes them into a query. */
#ifndef GPUCOUNT_API_SOURCE_H
#define GPUCOUNT_API_SOURCE_H

#include "fmgr.h"
#include "utils/rel.h"

typedef enum ColumnTypes {
	INTEGERS,
	INTEGERS_OR_ARRAYS,
	ANY_COUNTABLE
} ColumnTypes;

/* Opens and locks the first argument, which must be a relation that holds rows. */
Relation open_source(FunctionCallInfo fcinfo);

/* The SQL expression that yields the named column's values. */
char *column_expression(Relation source, NullableDatum name, ColumnTypes types);

/* The query that count_call.h describes. */
char *counting_query(Relation source, List *expressions);

#endif

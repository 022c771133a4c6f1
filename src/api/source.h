/* Resolves the table and column names that a function was given, and writes them into a query. */
#ifndef GPUCOUNT_API_SOURCE_H
#define GPUCOUNT_API_SOURCE_H

#include "fmgr.h"
#include "utils/rel.h"

/* Opens and locks the first argument, which must be a relation that holds rows. */
Relation open_source(FunctionCallInfo fcinfo);

typedef struct SourceColumn {
	const char *name;
	const char *quoted_name;
	Oid declared_type;
	Oid type;      /* the base type of the values that are counted */
	bool is_array; /* its elements are counted */
} SourceColumn;

SourceColumn *source_column(Relation source, NullableDatum name);

/* If the column holds arrays, makes their elements its values. */
void count_by_element(SourceColumn *column);

char *quoted_name_of(Relation source);

/* The query that count_call.h describes, over a list of SourceColumns. */
char *counting_query(Relation source, List *columns);

/* The same, to fill the cache. */
char *loading_query(Relation source, List *columns);

#endif

/* For each table function, the plain SQL that does the same for columns of any type. An error's hint offers it. */
#ifndef GPUCOUNT_API_PLAIN_QUERY_H
#define GPUCOUNT_API_PLAIN_QUERY_H

#include "api/operations.h"
#include "api/source.h"

/* `columns` is a list of SourceColumns. */
typedef char *PlainQuery(const Operation *operation, Relation source, List *columns);

PlainQuery plain_value_counts;
PlainQuery plain_histogram;
PlainQuery plain_grouped_distinct;
PlainQuery plain_segment_bounds;

#endif

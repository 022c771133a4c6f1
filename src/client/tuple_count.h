/* The job behind every gpu_ function: each distinct tuple of one or two integer columns, then its count. */
#ifndef GPUCOUNT_CLIENT_TUPLE_COUNT_H
#define GPUCOUNT_CLIENT_TUPLE_COUNT_H

#include "client/job_client.h"
#include "client/program_builder.h"

#define MAX_COUNTED_COLUMNS 2

/* The options concern the last column. */
typedef struct TupleCount {
	int columns;
	bool is_positional; /* in place of counts, the answer to PROGRAM_SEGMENT_BOUNDS */

	bool skips_nulls; /* and with them the values outside lo to hi, and `ignore` */
	int64 lo;
	int64 hi;
	bool has_ignore;
	int64 ignore;

	int64 width; /* if above 1, the rows have bin numbers in place of values */
	bool has_lo; /* else the bins start at the least value, which becomes `lo` when the job ends */

	bool most_frequent_first;
	uint64 limit;

	ProgramBuilder *builder;
	int inputs[MAX_COUNTED_COLUMNS];
} TupleCount;

TupleCount tuple_count_of(int columns);

/* Adds it to a program without groupings, whose `inputs` are its columns. Returns what the job opens with. */
Program tuple_count_program(TupleCount *count, ProgramBuilder *builder, const int *inputs);
/* For rows of just its columns as bigint, followed by their counts if `weighted`. */
JobClient *tuple_count_client(TupleCount *count, bool weighted, double expected_rows);
/* In place of client_finish(). */
ResultStore *tuple_count_finish(TupleCount *count, JobClient *client);

/* Unsigned, because the distance between two int64 values can pass INT64_MAX. */
static inline int64 bin_edge(const TupleCount *count, int64 value)
{
	return count->width > 1 ? (int64)((uint64)count->lo + (uint64)value * (uint64)count->width) : value;
}

#endif

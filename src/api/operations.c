/* See operations.h. */
#include "postgres.h"

#include "miscadmin.h"

#include "api/operations.h"

#define MAX_DENSE_BINS 100000000
#define MAX_OUTPUT_COLUMNS 4

void require_argument(bool condition, const char *complaint)
{
	if (!condition)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg_internal("%s", complaint));
}

/* Bit c of `nulls` makes column c NULL. */
static void emit_row(ReturnSetInfo *out, int64 nulls, const int64 *columns)
{
	Datum values[MAX_OUTPUT_COLUMNS];
	bool is_null[MAX_OUTPUT_COLUMNS];

	for (int c = 0; c < out->setDesc->natts; c++) {
		values[c] = Int64GetDatum(columns[c]);
		is_null[c] = (nulls >> c) & 1;
	}
	tuplestore_putvalues(out->setResult, out->setDesc, values, is_null);
}

static int64 tuple_nulls(const ResultReader *reader)
{
	return reader->row[reader->store->columns];
}

static void emit_tuples(const Operation *operation, ResultStore *store, ReturnSetInfo *out)
{
	ResultReader reader;

	for (result_reader_begin(&reader, store); reader.row; result_reader_advance(&reader))
		emit_row(out, tuple_nulls(&reader), reader.row);
}

static TupleCount values_other_than(FunctionCallInfo fcinfo, int ignore)
{
	TupleCount count = tuple_count_of(1);

	count.skips_nulls = true;
	count.has_ignore = !PG_ARGISNULL(ignore);
	count.ignore = count.has_ignore ? PG_GETARG_INT64(ignore) : 0;
	return count;
}

Operation value_counts_operation(FunctionCallInfo fcinfo, int first)
{
	Operation operation = {values_other_than(fcinfo, first), emit_tuples};
	int top = first + 1;

	if (!PG_ARGISNULL(top)) {
		require_argument(PG_GETARG_INT64(top) >= 0, "top must not be negative");
		operation.count.most_frequent_first = true;
		operation.count.limit = PG_GETARG_INT64(top);
	}
	return operation;
}

/* Unsigned, because the distance between two int64 values can pass INT64_MAX. */
static uint64 count_dense_bins(int64 lo, int64 hi, int64 width)
{
	uint64 last = ((uint64)hi - (uint64)lo) / (uint64)width;

	if (last >= MAX_DENSE_BINS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("a dense histogram can have at most %d bins", MAX_DENSE_BINS),
		        errdetail("The values run from %lld to %lld, in bins of width %lld.", (long long)lo, (long long)hi,
		                  (long long)width),
		        errhint("Raise width, narrow lo and hi, or pass dense => false."));
	return last + 1;
}

static int64 last_edge(const TupleCount *count, ResultStore *store)
{
	ResultReader reader;
	int64 edge = 0;

	for (result_reader_begin(&reader, store); reader.row; result_reader_advance(&reader))
		edge = bin_edge(count, reader.row[0]);
	return edge;
}

static void emit_dense_bins(const Operation *operation, ResultStore *store, ReturnSetInfo *out)
{
	const TupleCount *binning = &operation->count;
	ResultReader reader;
	int64 cumulative = 0;
	int64 lo;
	uint64 bins;

	result_reader_begin(&reader, store);
	if (!reader.row && !(binning->has_lo && operation->has_hi))
		return;
	lo = binning->has_lo ? binning->lo : bin_edge(binning, reader.row[0]);
	bins = count_dense_bins(lo, operation->has_hi ? binning->hi : last_edge(binning, store), binning->width);
	for (uint64 bin = 0; bin < bins; bin++) {
		int64 edge = (int64)((uint64)lo + bin * (uint64)binning->width);
		int64 count = 0;

		CHECK_FOR_INTERRUPTS();
		if (reader.row && bin_edge(binning, reader.row[0]) == edge) {
			count = reader.row[1];
			result_reader_advance(&reader);
		}
		cumulative += count;
		emit_row(out, 0, (int64[MAX_OUTPUT_COLUMNS]){edge, count, cumulative});
	}
}

static void emit_sparse_bins(const Operation *operation, ResultStore *store, ReturnSetInfo *out)
{
	ResultReader reader;
	int64 cumulative = 0;

	for (result_reader_begin(&reader, store); reader.row; result_reader_advance(&reader)) {
		cumulative += reader.row[1];
		emit_row(
		    out, 0,
		    (int64[MAX_OUTPUT_COLUMNS]){bin_edge(&operation->count, reader.row[0]), reader.row[1], cumulative});
	}
}

Operation histogram_operation(FunctionCallInfo fcinfo, int first)
{
	int lo = first, hi = first + 1, width = first + 2, ignore = first + 3, dense = first + 4;
	Operation operation = {values_other_than(fcinfo, ignore), .has_hi = !PG_ARGISNULL(hi)};
	TupleCount *count = &operation.count;

	require_argument(!PG_ARGISNULL(width) && PG_GETARG_INT64(width) >= 1, "width must be at least 1");
	require_argument(!PG_ARGISNULL(dense), "dense must not be null");
	if (!PG_ARGISNULL(lo))
		count->lo = PG_GETARG_INT64(lo);
	if (!PG_ARGISNULL(hi))
		count->hi = PG_GETARG_INT64(hi);
	require_argument(count->lo <= count->hi, "lo must not be greater than hi");

	count->has_lo = !PG_ARGISNULL(lo);
	count->width = PG_GETARG_INT64(width);
	operation.is_dense = PG_GETARG_BOOL(dense);
	operation.emit = operation.is_dense ? emit_dense_bins : emit_sparse_bins;
	if (operation.is_dense) {
		if (!PG_ARGISNULL(lo) && !PG_ARGISNULL(hi))
			count_dense_bins(count->lo, count->hi, count->width);
		/* One bin too many is enough to refuse the rest. */
		count->limit = MAX_DENSE_BINS + 1;
	}
	return operation;
}

Operation grouped_distinct_operation(void)
{
	Operation operation = {tuple_count_of(2), emit_tuples};

	operation.count.skips_nulls = true;
	return operation;
}

/* A second reader runs one segment ahead, to find where it ends. */
static void emit_segment_bounds(const Operation *operation, ResultStore *store, ReturnSetInfo *out)
{
	ResultReader reader;
	ResultReader scout;
	int64 run_end = 0;
	int64 segment_end = 0;

	result_reader_begin(&scout, store);
	for (result_reader_begin(&reader, store); reader.row; result_reader_advance(&reader)) {
		for (;
		     scout.row && scout.row[0] == reader.row[0] && result_is_null(&scout, 0) == result_is_null(&reader, 0);
		     result_reader_advance(&scout))
			segment_end += scout.row[2];
		run_end += reader.row[2];
		emit_row(out, tuple_nulls(&reader), (int64[]){reader.row[0], reader.row[1], run_end, segment_end});
	}
}

Operation segment_bounds_operation(void)
{
	return (Operation){tuple_count_of(2), emit_segment_bounds};
}

static void emit_element_bounds(const Operation *operation, ResultStore *store, ReturnSetInfo *out)
{
	ResultReader reader;
	int64 ordinal = 0;

	for (result_reader_begin(&reader, store); reader.row; result_reader_advance(&reader))
		emit_row(out, 0, (int64[MAX_OUTPUT_COLUMNS]){++ordinal, reader.row[0], reader.row[1]});
}

Operation element_bounds_operation(void)
{
	Operation operation = {tuple_count_of(2), emit_element_bounds};

	operation.count.is_positional = true;
	return operation;
}

Datum return_rows(FunctionCallInfo fcinfo, const Operation *operation, ResultStore *store)
{
	InitMaterializedSRF(fcinfo, 0);
	operation->emit(operation, store, (ReturnSetInfo *)fcinfo->resultinfo);
	result_store_end(store);
	return (Datum)0;
}

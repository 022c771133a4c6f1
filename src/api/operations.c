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

static int64 row_count(const Operation *operation, const int64 *row)
{
	return result_measure(&operation->request, row, MEASURE_ROWS);
}

static void emit_tuples(const Operation *operation, ResultStore *store, ReturnSetInfo *out)
{
	ResultReader reader;

	for (result_reader_begin(&reader, store); reader.row; result_reader_advance(&reader))
		emit_row(out, reader.row[RESULT_NULLS_CELL], reader.row + RESULT_TUPLE_CELL);
}

static void skip_nulls_and(FunctionCallInfo fcinfo, int ignore, ValueFilter *filter)
{
	filter->active = true;
	filter->has_ignore = !PG_ARGISNULL(ignore);
	filter->ignore = filter->has_ignore ? PG_GETARG_INT64(ignore) : 0;
}

Operation value_counts_operation(FunctionCallInfo fcinfo, int first)
{
	Operation operation = {request_for(FINISH_TUPLES, 1), emit_tuples};
	int top = first + 1;

	skip_nulls_and(fcinfo, first, &operation.request.filter);
	if (!PG_ARGISNULL(top)) {
		require_argument(PG_GETARG_INT64(top) >= 0, "top must not be negative");
		operation.request.ranking = (Ranking){.active = true, .measure = MEASURE_ROWS};
		operation.request.limit = PG_GETARG_INT64(top);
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

static int64 last_edge(ResultStore *store)
{
	ResultReader reader;
	int64 edge = 0;

	for (result_reader_begin(&reader, store); reader.row; result_reader_advance(&reader))
		edge = result_value(reader.row, 0);
	return edge;
}

static void emit_dense_bins(const Operation *operation, ResultStore *store, ReturnSetInfo *out)
{
	const Binning *binning = &operation->request.bins;
	ResultReader reader;
	int64 cumulative = 0;
	int64 lo;
	uint64 bins;

	result_reader_begin(&reader, store);
	if (!reader.row && !(binning->has_origin && operation->has_hi))
		return;
	lo = binning->has_origin ? binning->origin : result_value(reader.row, 0);
	bins =
	    count_dense_bins(lo, operation->has_hi ? operation->request.filter.hi : last_edge(store), binning->width);
	for (uint64 bin = 0; bin < bins; bin++) {
		int64 edge = (int64)((uint64)lo + bin * (uint64)binning->width);
		int64 count = 0;

		CHECK_FOR_INTERRUPTS();
		if (reader.row && result_value(reader.row, 0) == edge) {
			count = row_count(operation, reader.row);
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
		cumulative += row_count(operation, reader.row);
		emit_row(
		    out, 0,
		    (int64[MAX_OUTPUT_COLUMNS]){result_value(reader.row, 0), row_count(operation, reader.row), cumulative});
	}
}

Operation histogram_operation(FunctionCallInfo fcinfo, int first)
{
	int lo = first, hi = first + 1, width = first + 2, ignore = first + 3, dense = first + 4;
	Operation operation = {request_for(FINISH_BINS, 1), .has_hi = !PG_ARGISNULL(hi)};
	ValueFilter *filter = &operation.request.filter;

	require_argument(!PG_ARGISNULL(width) && PG_GETARG_INT64(width) >= 1, "width must be at least 1");
	require_argument(!PG_ARGISNULL(dense), "dense must not be null");
	skip_nulls_and(fcinfo, ignore, filter);
	if (!PG_ARGISNULL(lo))
		filter->lo = PG_GETARG_INT64(lo);
	if (!PG_ARGISNULL(hi))
		filter->hi = PG_GETARG_INT64(hi);
	require_argument(filter->lo <= filter->hi, "lo must not be greater than hi");

	operation.request.bins = (Binning){filter->lo, PG_GETARG_INT64(width), !PG_ARGISNULL(lo)};
	operation.emit = PG_GETARG_BOOL(dense) ? emit_dense_bins : emit_sparse_bins;
	if (PG_GETARG_BOOL(dense)) {
		if (!PG_ARGISNULL(lo) && !PG_ARGISNULL(hi))
			count_dense_bins(filter->lo, filter->hi, operation.request.bins.width);
		/* One bin too many is enough to refuse the rest. */
		operation.request.limit = MAX_DENSE_BINS + 1;
	}
	return operation;
}

Operation grouped_distinct_operation(void)
{
	Operation operation = {request_for(FINISH_TUPLES, 2), emit_tuples};

	operation.request.filter.active = true;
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
		int64 segment = result_value(reader.row, 0);

		for (; scout.row && result_value(scout.row, 0) == segment &&
		       result_is_null(scout.row, 0) == result_is_null(reader.row, 0);
		     result_reader_advance(&scout))
			segment_end += row_count(operation, scout.row);
		run_end += row_count(operation, reader.row);
		emit_row(out, reader.row[RESULT_NULLS_CELL],
		         (int64[]){segment, result_value(reader.row, 1), run_end, segment_end});
	}
}

Operation segment_bounds_operation(void)
{
	return (Operation){request_for(FINISH_TUPLES, 2), emit_segment_bounds};
}

static void emit_stretch_ends(const Operation *operation, ResultStore *store, ReturnSetInfo *out)
{
	ResultReader reader;
	int64 ordinal = 0;

	for (result_reader_begin(&reader, store); reader.row; result_reader_advance(&reader)) {
		const StretchEnds *ends = (const StretchEnds *)reader.row;

		emit_row(out, 0, (int64[MAX_OUTPUT_COLUMNS]){++ordinal, ends->run_end, ends->segment_end});
	}
}

Operation stretch_ends_operation(void)
{
	return (Operation){request_for(FINISH_STRETCH_ENDS, 2), emit_stretch_ends};
}

Datum return_rows(FunctionCallInfo fcinfo, const Operation *operation, ResultStore *store)
{
	InitMaterializedSRF(fcinfo, 0);
	operation->emit(operation, store, (ReturnSetInfo *)fcinfo->resultinfo);
	result_store_end(store);
	return (Datum)0;
}

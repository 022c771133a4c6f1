/* The functions over a table. */
#include "postgres.h"

#include "access/relation.h"

#include "api/operations.h"
#include "api/source.h"
#include "plan/count_call.h"

/* The column names follow the source among the arguments. */
static Datum count_table(FunctionCallInfo fcinfo, Operation operation, ColumnTypes value_types)
{
	CountCall call = {.request = operation.request, .columns = operation.request.columns};
	Relation source = open_source(fcinfo);
	List *expressions = NIL;

	for (int c = 1; c <= call.columns; c++)
		expressions = lappend(
		    expressions, column_expression(source, fcinfo->args[c], c == call.columns ? value_types : INTEGERS));
	count_call_run(&call, counting_query(source, expressions));
	relation_close(source, NoLock);
	return return_rows(fcinfo, &operation, call.store);
}

PG_FUNCTION_INFO_V1(gpu_value_counts);
Datum gpu_value_counts(PG_FUNCTION_ARGS)
{
	return count_table(fcinfo, value_counts_operation(fcinfo, 2), INTEGERS_OR_ARRAYS);
}

PG_FUNCTION_INFO_V1(gpu_histogram);
Datum gpu_histogram(PG_FUNCTION_ARGS)
{
	return count_table(fcinfo, histogram_operation(fcinfo, 2), INTEGERS_OR_ARRAYS);
}

PG_FUNCTION_INFO_V1(gpu_grouped_distinct);
Datum gpu_grouped_distinct(PG_FUNCTION_ARGS)
{
	return count_table(fcinfo, grouped_distinct_operation(), INTEGERS_OR_ARRAYS);
}

PG_FUNCTION_INFO_V1(gpu_segment_bounds);
Datum gpu_segment_bounds(PG_FUNCTION_ARGS)
{
	return count_table(fcinfo, segment_bounds_operation(), INTEGERS);
}

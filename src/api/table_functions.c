/* The functions over a table. */
#include "postgres.h"

#include "access/relation.h"

#include "api/operations.h"
#include "api/source.h"
#include "executor/count_call.h"
#include "planner/shards.h"

/* The column names follow the source among the arguments. */
static Datum count_table(FunctionCallInfo fcinfo, Operation operation, ColumnTypes value_types)
{
	CountCall call = {.count = &operation.count, .columns = operation.count.columns};
	Relation source = open_source(fcinfo);
	List *columns = NIL;
	bool any_virtual = false;

	for (int c = 1; c <= call.columns; c++) {
		SourceColumn *column = source_column(source, fcinfo->args[c], c == call.columns ? value_types : INTEGERS);

		columns = lappend(columns, column);
		any_virtual |= column->is_virtual;
	}
	call.parts =
	    any_virtual ? NIL : parts_to_count_apart(RelationGetRelid(source), scanning_query(source, columns));
	count_call_run(&call, call.parts ? counting_query_with_arms(source, columns, list_length(call.parts))
	                                 : counting_query(source, columns));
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

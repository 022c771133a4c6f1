/* The functions over a table. */
#include "postgres.h"

#include "access/relation.h"
#include "utils/builtins.h"

#include "api/operations.h"
#include "api/plain_query.h"
#include "api/source.h"
#include "executor/count_call.h"
#include "types/integer_types.h"

/* What an array in the last column is. */
typedef enum ArrayRule {
	ARRAY_IS_A_VALUE,
	ELEMENTS_ARE_VALUES
} ArrayRule;

/* The results are bigint, so other types are left to plain SQL. */
static void require_integers(const Operation *operation, Relation source, List *columns, ArrayRule rule,
                             PlainQuery *plain_query)
{
	ListCell *cell;

	foreach (cell, columns) {
		const SourceColumn *column = lfirst(cell);

		if (!is_integer_type(column->type))
			ereport(
			    ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			    errmsg("column \"%s\" has type %s", column->name, format_type_be(column->declared_type)),
			    errdetail("It must be smallint, integer or bigint%s.",
			              rule == ELEMENTS_ARE_VALUES && column == llast(columns) ? ", or an array of those" : ""),
			    errhint("Use this query instead: %s", plain_query(operation, source, columns)));
	}
}

/* The column names follow the source among the arguments. */
static Datum count_table(FunctionCallInfo fcinfo, Operation operation, ArrayRule rule, PlainQuery *plain_query)
{
	CountCall call = {.count = &operation.count, .columns = operation.count.columns};
	Relation source = open_source(fcinfo);
	List *columns = NIL;

	for (int c = 1; c <= call.columns; c++)
		columns = lappend(columns, source_column(source, fcinfo->args[c]));
	if (rule == ELEMENTS_ARE_VALUES)
		count_by_element(llast(columns));
	require_integers(&operation, source, columns, rule, plain_query);
	count_call_run(&call, counting_query(source, columns));
	relation_close(source, NoLock);
	return return_rows(fcinfo, &operation, call.store);
}

PG_FUNCTION_INFO_V1(gpu_value_counts);
Datum gpu_value_counts(PG_FUNCTION_ARGS)
{
	return count_table(fcinfo, value_counts_operation(fcinfo, 2), ELEMENTS_ARE_VALUES, plain_value_counts);
}

PG_FUNCTION_INFO_V1(gpu_histogram);
Datum gpu_histogram(PG_FUNCTION_ARGS)
{
	return count_table(fcinfo, histogram_operation(fcinfo, 2), ELEMENTS_ARE_VALUES, plain_histogram);
}

PG_FUNCTION_INFO_V1(gpu_grouped_distinct);
Datum gpu_grouped_distinct(PG_FUNCTION_ARGS)
{
	return count_table(fcinfo, grouped_distinct_operation(), ELEMENTS_ARE_VALUES, plain_grouped_distinct);
}

PG_FUNCTION_INFO_V1(gpu_segment_bounds);
Datum gpu_segment_bounds(PG_FUNCTION_ARGS)
{
	return count_table(fcinfo, segment_bounds_operation(), ARRAY_IS_A_VALUE, plain_segment_bounds);
}

/* The functions over arrays. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"

#include "api/operations.h"
#include "client/job_client.h"
#include "compat.h"

typedef struct Elements {
	const ArrayType *array; /* NULL for a NULL argument */
	int dimensions;
	int count;
	const int64 *next; /* NULLs take no room */
} Elements;

static Elements array_argument(FunctionCallInfo fcinfo, int index)
{
	const ArrayType *array = PG_ARGISNULL(index) ? NULL : PG_GETARG_ARRAYTYPE_P(index);

	if (!array)
		return (Elements){0};
	return (Elements){array, ARR_NDIM(array), ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)),
	                  (int64 *)ARR_DATA_PTR(array)};
}

static void put_element(Elements *elements, int index, PlainColumn *column, uint32 row)
{
	bool is_null = ARR_HASNULL(elements->array) && att_isnull(index, ARR_NULLBITMAP(elements->array));

	plain_put(column, row, is_null ? 0 : *elements->next++, is_null);
}

/* An operation with two columns takes its first from `keys`, or else numbers the rows of a matrix. */
static Datum count_elements(FunctionCallInfo fcinfo, Operation operation, Elements *keys, Elements values)
{
	int columns = operation.count.columns;
	JobClient *client = tuple_count_client(&operation.count, false, values.count);

	client->facts.cache_note = "only a table's columns are cached";
	for (int index = 0; index < values.count; index++) {
		uint32 row = client_new_row(client);

		CHECK_FOR_INTERRUPTS();
		if (keys)
			put_element(keys, index, &client->columns[0], row);
		else if (columns == 2)
			plain_put(&client->columns[0], row, index / ARR_DIMS(values.array)[1] + 1, false);
		put_element(&values, index, &client->columns[columns - 1], row);
	}
	return return_rows(fcinfo, &operation, tuple_count_finish(&operation.count, client));
}

static Datum count_pairs(FunctionCallInfo fcinfo, Operation operation)
{
	Elements keys = array_argument(fcinfo, 0);
	Elements values = array_argument(fcinfo, 1);

	if (!keys.array || !values.array)
		return count_elements(fcinfo, operation, &keys, (Elements){0});
	require_argument(keys.dimensions <= 1 && values.dimensions <= 1, "both arrays must have one dimension");
	require_argument(
	    keys.count == values.count,
	    psprintf("the arrays must have one length, but have %d and %d elements", keys.count, values.count));
	return count_elements(fcinfo, operation, &keys, values);
}

PG_FUNCTION_INFO_V1(gpu_array_value_counts);
Datum gpu_array_value_counts(PG_FUNCTION_ARGS)
{
	return count_elements(fcinfo, value_counts_operation(fcinfo, 1), NULL, array_argument(fcinfo, 0));
}

PG_FUNCTION_INFO_V1(gpu_array_histogram);
Datum gpu_array_histogram(PG_FUNCTION_ARGS)
{
	return count_elements(fcinfo, histogram_operation(fcinfo, 1), NULL, array_argument(fcinfo, 0));
}

PG_FUNCTION_INFO_V1(gpu_array_grouped_distinct);
Datum gpu_array_grouped_distinct(PG_FUNCTION_ARGS)
{
	return count_pairs(fcinfo, grouped_distinct_operation());
}

PG_FUNCTION_INFO_V1(gpu_matrix_grouped_distinct);
Datum gpu_matrix_grouped_distinct(PG_FUNCTION_ARGS)
{
	Elements matrix = array_argument(fcinfo, 0);

	require_argument(matrix.count == 0 || matrix.dimensions == 2, "matrix must have two dimensions");
	return count_elements(fcinfo, grouped_distinct_operation(), NULL, matrix);
}

PG_FUNCTION_INFO_V1(gpu_array_segment_bounds);
Datum gpu_array_segment_bounds(PG_FUNCTION_ARGS)
{
	return count_pairs(fcinfo, element_bounds_operation());
}

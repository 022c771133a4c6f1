/* See integer_array.h. */
#include "postgres.h"

#include "access/tupmacs.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "compat.h"
#include "types/integer_types.h"
#include "types/integer_array.h"

/* The most bigint elements that fit PostgreSQL's largest value, rounded down. */
#define MAX_ELEMENTS 134000000

void integer_array_begin(IntegerArray *array, Oid element_type)
{
	*array = (IntegerArray){.type = element_type, .width = get_typlen(element_type)};
	initStringInfo(&array->bytes);
	appendStringInfoSpaces(&array->bytes, ARR_OVERHEAD_NONULLS(1));
}

void integer_array_append(IntegerArray *array, int64 value)
{
	if (array->length++ == MAX_ELEMENTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("too many values for one array"),
		        errdetail("An array result holds at most %d values.", MAX_ELEMENTS),
		        errhint("gpu_value_counts() returns any number of values, as rows."));
	enlargeStringInfo(&array->bytes, array->width);
	store_att_byval(array->bytes.data + array->bytes.len, integer_to_datum(value), array->width);
	array->bytes.len += array->width;
}

void integer_array_clear(IntegerArray *array)
{
	array->bytes.len = ARR_OVERHEAD_NONULLS(1);
	array->length = 0;
}

NullableDatum integer_array_end(IntegerArray *array)
{
	ArrayType *header = (ArrayType *)array->bytes.data;

	*header = (ArrayType){.ndim = 1, .elemtype = array->type};
	SET_VARSIZE(header, array->bytes.len);
	ARR_DIMS(header)[0] = array->length;
	ARR_LBOUND(header)[0] = 1;
	return (NullableDatum){PointerGetDatum(header), array->length == 0};
}

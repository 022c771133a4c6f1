/* Builds a one-dimensional SQL array of a countable type in place, without a Datum per element. */
#ifndef GPUCOUNT_TYPES_INTEGER_ARRAY_H
#define GPUCOUNT_TYPES_INTEGER_ARRAY_H

#include "lib/stringinfo.h"

typedef struct IntegerArray {
	StringInfoData bytes;
	Oid type;
	int width;
	int length;
} IntegerArray;

void integer_array_begin(IntegerArray *array, Oid element_type);
void integer_array_append(IntegerArray *array, int64 value);
void integer_array_clear(IntegerArray *array);
/* NULL if it is empty. */
NullableDatum integer_array_end(IntegerArray *array);

#endif

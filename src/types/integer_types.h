/* The types that are stored as signed integers, and that compare as those integers do. */
#ifndef GPUCOUNT_TYPES_INTEGER_TYPES_H
#define GPUCOUNT_TYPES_INTEGER_TYPES_H

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

/* The width in bytes of a base type; 0 if it is not one of them. */
static inline int countable_width(Oid type)
{
	switch (type) {
	case BOOLOID:
		return 1;
	case INT2OID:
		return 2;
	case INT4OID:
	case DATEOID:
		return 4;
	case INT8OID:
	case MONEYOID:
	case TIMEOID:
	case TIMESTAMPOID:
	case TIMESTAMPTZOID:
		return 8;
	default:
		return 0;
	}
}

static inline bool is_integer_type(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static inline int64 datum_to_integer(Datum datum, int width)
{
	return width == 8   ? DatumGetInt64(datum)
	       : width == 4 ? DatumGetInt32(datum)
	       : width == 2 ? DatumGetInt16(datum)
	                    : DatumGetBool(datum);
}

/* A Datum of a narrower type is its value sign-extended, so one conversion serves all. */
static inline Datum integer_to_datum(int64 value)
{
	StaticAssertStmt(sizeof(Datum) == sizeof(int64), "gpucount needs a 64-bit server");
	return Int64GetDatum(value);
}

#endif

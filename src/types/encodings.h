/* How the values of each type become the engine's integers, and come back. */
#ifndef GPUCOUNT_TYPES_ENCODINGS_H
#define GPUCOUNT_TYPES_ENCODINGS_H

#include "access/detoast.h"
#include "access/tupmacs.h"

#include "compat.h"
#include "dictionary/dictionary.h"
#include "types/integer_types.h"

typedef enum Encoding {
	ENCODING_NONE, /* a pseudo-type */
	ENCODING_INTEGER,
	ENCODING_FLOAT,    /* an integer of the same order: -0 is -1, and every NaN is the one after Infinity */
	ENCODING_DECIMAL,  /* a numeric times 10^scale, or DECIMAL_NAN */
	ENCODING_DURATION, /* microseconds; it is only ever computed */
	ENCODING_DICTIONARY,
	ENCODING_PRESENCE, /* 0, for a column of which a query asks only where it is NULL */
} Encoding;

typedef struct StoredType {
	uint8 encoding;
	bool by_value;
	int16 length; /* -1 if it varies */
	int16 scale;  /* of a decimal */
} StoredType;

/* One more than the greatest that a column's 18 digits can be, since NaN sorts last. */
#define DECIMAL_NAN INT64CONST(1000000000000000000)

StoredType stored_type(Oid type);
/* Of a table's column, whose modifier holds for every value. That of an expression need not. */
StoredType stored_column_type(Oid type, int32 modifier);
int64 encode_decimal(Datum value, StoredType type);

int64 encode_float(Datum value, int length);
Datum decode_float(int64 code, int length);
/* From -Infinity to NaN. */
ValueRange float_codes(int length);

/*
 * What a dictionary keeps of a value: the same bytes however it was stored. They point into the Datum or into what
 * it points to. One that is compressed or out of line is replaced by a copy in the current memory context.
 */
static inline Bytes bytes_of_datum(Datum *value, StoredType type)
{
	struct varlena *stored = (struct varlena *)DatumGetPointer(*value);

	if (type.by_value) {
		store_att_byval(value, *value, type.length);
		return (Bytes){(char *)value, type.length};
	}
	if (type.length >= 0)
		return (Bytes){(char *)stored, type.length};
	if (VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored))
		*value = PointerGetDatum(stored = detoast_attr(stored));
	return (Bytes){VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)};
}

/* A copy, in the current memory context. */
Datum datum_of_bytes(Bytes bytes, StoredType type);

/* An integer is put in its place. Any other value stays a Datum, for client_encode(). */
static inline void put_datum(PlainColumn *column, size_t row, StoredType type, Datum value, bool is_null)
{
	if (is_null || type.encoding == ENCODING_INTEGER)
		plain_put(column, row, datum_to_integer(value, type.length), is_null);
	else
		column->values[row] = DatumGetInt64(value);
}

#endif

/* See encodings.h. */
#include "postgres.h"

#include "utils/float.h"

#include "types/decimals.h"
#include "types/encodings.h"

StoredType stored_type(Oid type)
{
	Oid base = getBaseType(type);
	StoredType stored = {countable_width(base) > 0                ? ENCODING_INTEGER
	                     : base == FLOAT4OID || base == FLOAT8OID ? ENCODING_FLOAT
	                     : get_typtype(base) != TYPTYPE_PSEUDO    ? ENCODING_DICTIONARY
	                                                              : ENCODING_NONE};

	get_typlenbyval(base, &stored.length, &stored.by_value);
	return stored;
}

/* A numeric's modifier has its precision in the high half, and its scale, which has a sign, in the low. */
StoredType stored_column_type(Oid type, int32 modifier)
{
	StoredType stored = stored_type(type);

	if (getBaseTypeAndTypmod(type, &modifier) == NUMERICOID && modifier >= VARHDRSZ &&
	    (modifier - VARHDRSZ) >> 16 <= MAX_DECIMAL_DIGITS &&
	    ((modifier - VARHDRSZ) & 0xFFFF) <= MAX_DECIMAL_DIGITS) {
		stored.encoding = ENCODING_DECIMAL;
		stored.scale = (int16)((modifier - VARHDRSZ) & 0xFFFF);
	}
	return stored;
}

int64 encode_decimal(Datum value, StoredType type)
{
	Decimal decimal = read_decimal(bytes_of_datum(&value, type));

	if (decimal.finiteness == NOT_A_NUMBER)
		return DECIMAL_NAN;
	if (!decimal.fits || decimal.scale != type.scale || decimal.coefficient <= -DECIMAL_NAN ||
	    decimal.coefficient >= DECIMAL_NAN)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		        errmsg("a numeric value does not have its column's precision and scale"),
		        errhint("Set gpucount.enable to off for this query."));
	return decimal.coefficient;
}

static int64 infinity_bits(int length)
{
	return length == sizeof(float8) ? INT64CONST(0x7FF0000000000000) : 0x7F800000;
}

static int64 magnitude_mask(int length)
{
	return length == sizeof(float8) ? PG_INT64_MAX : PG_INT32_MAX;
}

/* The bits of a float's magnitude order as it does. */
int64 encode_float(Datum value, int length)
{
	int64 bits = datum_to_integer(value, length);
	int64 magnitude = bits & magnitude_mask(length);

	return magnitude > infinity_bits(length) ? infinity_bits(length) + 1 : bits < 0 ? ~magnitude : magnitude;
}

Datum decode_float(int64 code, int length)
{
	if (code > infinity_bits(length))
		return length == sizeof(float8) ? Float8GetDatum(get_float8_nan()) : Float4GetDatum(get_float4_nan());
	return integer_to_datum(code < 0 ? code ^ magnitude_mask(length) : code);
}

ValueRange float_codes(int length)
{
	return (ValueRange){~infinity_bits(length), infinity_bits(length) + 1};
}

Datum datum_of_bytes(Bytes bytes, StoredType type)
{
	size_t header = type.length < 0 ? VARHDRSZ : 0;
	char *copy;

	if (type.by_value)
		return fetch_att(bytes.data, true, type.length);
	copy = palloc(header + bytes.length);
	if (header > 0)
		SET_VARSIZE(copy, header + bytes.length);
	memcpy(copy + header, bytes.data, bytes.length);
	return PointerGetDatum(copy);
}

/* See encodings.h. */
#include "postgres.h"

#include "utils/float.h"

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

/* See coding.h. */
#include "postgres.h"

#include "utils/float.h"
#include "utils/timestamp.h"

#include "types/coding.h"
#include "types/decimals.h"

/* As the difference of two times has it. */
static Datum interval_of(int64 microseconds)
{
	Interval *interval = palloc(sizeof(Interval));

	*interval = (Interval){.day = (int32)(microseconds / USECS_PER_DAY), .time = microseconds % USECS_PER_DAY};
	return IntervalPGetDatum(interval);
}

Datum coded_value(const Coding *coding, int64 code)
{
	switch (coding->stored.encoding) {
	case ENCODING_INTEGER:
		return integer_to_datum(code);
	case ENCODING_FLOAT:
		return decode_float(code, coding->stored.length);
	case ENCODING_DECIMAL:
		if (coding->has_nan && code == DECIMAL_NAN)
			return DirectFunctionCall1(float8_numeric, Float8GetDatum(get_float8_nan()));
		return numeric_of_decimal(code >> coding->scale_bits, coding->scale,
		                          coding->shown_scale + (int)(code & ((1 << coding->scale_bits) - 1)));
	case ENCODING_DURATION:
		return interval_of(code);
	default:
		if ((uint64)code >= coding->count)
			elog(ERROR, "gpucount has no value number %lld", (long long)code);
		return datum_of_bytes(coded_bytes(coding, (uint32)code), coding->stored);
	}
}

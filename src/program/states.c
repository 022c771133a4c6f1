/* The ranges of finished aggregates, which decide how narrowly they are stored and how few bits a sort takes. */
#include "program/states.h"

ValueRange finished_range(int kind, ValueRange arguments, int64_t most_rows)
{
	__int128_t least_sum = (__int128_t)(arguments.min < 0 ? arguments.min : 0) * most_rows;
	__int128_t greatest_sum = (__int128_t)(arguments.max > 0 ? arguments.max : 0) * most_rows;
	ValueRange range = {INT64_MIN, INT64_MAX, arguments.has_nulls};

	switch (kind) {
	case AGGREGATE_COUNT:
	case AGGREGATE_DISTINCT:
	case AGGREGATE_MODE_COUNT:
		return (ValueRange){0, most_rows};
	case AGGREGATE_SUM:
		if (least_sum >= INT64_MIN && greatest_sum <= INT64_MAX)
			return (ValueRange){(int64_t)least_sum, (int64_t)greatest_sum, range.has_nulls};
		return range;
	case AGGREGATE_SUM_HIGH:
		return (ValueRange){(int64_t)(least_sum >> 63), (int64_t)(greatest_sum >> 63), range.has_nulls};
	case AGGREGATE_SUM_LOW:
		return (ValueRange){0, least_sum == 0 && greatest_sum < INT64_MAX ? (int64_t)greatest_sum : INT64_MAX,
		                    range.has_nulls};
	case AGGREGATE_AVERAGE_HIGH:
	case AGGREGATE_AVERAGE_LOW:
		return (ValueRange){0, AVERAGE_WORD - 1, range.has_nulls};
	case RAW_CELL:
		return (ValueRange){INT64_MIN, INT64_MAX};
	default:
		return arguments;
	}
}

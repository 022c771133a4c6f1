/* See time_zone.h. */
#include "postgres.h"

#include "utils/timestamp.h"

#include "types/integer_types.h"
#include "types/time_zone.h"

#define EPOCH_SECONDS ((int64)(POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

ValueRange finite_range(Oid type)
{
	int64 greatest = PG_INT64_MAX >> (64 - 8 * countable_width(type));

	if (type == BOOLOID)
		return (ValueRange){0, 1};
	if (type == DATEOID)
		return (ValueRange){DATETIME_MIN_JULIAN - POSTGRES_EPOCH_JDATE, DATE_END_JULIAN - POSTGRES_EPOCH_JDATE - 1};
	if (type == TIMESTAMPOID || type == TIMESTAMPTZOID)
		return (ValueRange){MIN_TIMESTAMP, END_TIMESTAMP - 1};
	return (ValueRange){-greatest - 1, greatest};
}

static pg_time_t unix_time(int64 instant)
{
	return (instant - floor_modulo(instant, USECS_PER_SEC)) / USECS_PER_SEC + EPOCH_SECONDS;
}

/* By the call that the server's own conversions make. */
int64 zone_offset_at(const pg_tz *zone, int64 instant)
{
	pg_time_t time = unix_time(instant);

	return pg_localtime(&time, zone)->tm_gmtoff * USECS_PER_SEC;
}

int64 next_zone_change(const pg_tz *zone, int64 instant)
{
	pg_time_t time = unix_time(instant);
	pg_time_t change;
	long offsets[2];
	int daylight[2];

	if (pg_next_dst_boundary(&time, &offsets[0], &daylight[0], &change, &offsets[1], &daylight[1], zone) != 1 ||
	    change - EPOCH_SECONDS >= END_TIMESTAMP / USECS_PER_SEC)
		return PG_INT64_MAX;
	return Max((change - EPOCH_SECONDS) * USECS_PER_SEC, instant + 1);
}

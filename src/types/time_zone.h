/* Which stored integers are valid dates and times, and where a time zone changes its offset. */
#ifndef GPUCOUNT_TYPES_TIME_ZONE_H
#define GPUCOUNT_TYPES_TIME_ZONE_H

#include "pgtime.h"

#include "program/vector.h"

/* Without the infinities, which are the least and the greatest integer of the type's width. */
ValueRange finite_range(Oid type);

/* Microseconds that local time is ahead of UTC at a finite instant. */
int64 zone_offset_at(const pg_tz *zone, int64 instant);
/* The first instant after this one at which that may change; INT64_MAX if there is none. */
int64 next_zone_change(const pg_tz *zone, int64 instant);

static inline int64 floor_modulo(int64 value, int64 divisor)
{
	return (value % divisor + divisor) % divisor;
}

#endif

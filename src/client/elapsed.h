/* Times for EXPLAIN and gpucount_last_job. */
#ifndef GPUCOUNT_CLIENT_ELAPSED_H
#define GPUCOUNT_CLIENT_ELAPSED_H

#include "portability/instr_time.h"

static inline double milliseconds_since(instr_time start)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	INSTR_TIME_SUBTRACT(now, start);
	return INSTR_TIME_GET_MILLISEC(now);
}

#endif

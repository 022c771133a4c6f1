/* What gpucount has done for the whole server since it started. Counting takes no lock and needs no service. */
#ifndef GPUCOUNT_CLIENT_COUNTERS_H
#define GPUCOUNT_CLIENT_COUNTERS_H

#include "port/atomics.h"

#include "protocol/messages.h"

#define MOST_DECLINE_CAUSES 16

typedef enum Counter {
	COUNTER_GPU_JOBS,
	COUNTER_CPU_JOBS,
	COUNTER_BACKEND_JOBS,
	COUNTER_CACHED_BLOCKS,
	COUNTER_HEAP_BLOCKS,
	COUNTER_EVICTIONS,
	COUNTER_SPILLS,
	COUNTER_SPILLED_BYTES,
	COUNTER_DECLINED, /* one for each cause, from here on */
	COUNTERS = COUNTER_DECLINED + MOST_DECLINE_CAUSES
} Counter;

/* For a job that has finished. The engine is named as in gpucount_last_job. */
void counters_add_job(const char *engine, const JobReport *report);
void counters_add_declined(int cause);
uint64 counter_value(Counter counter);

#endif

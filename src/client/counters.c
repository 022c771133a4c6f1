/* See counters.h. */
#include "postgres.h"

#include "client/shared_state.h"

static void add(Counter counter, uint64 amount)
{
	if (amount > 0)
		pg_atomic_fetch_add_u64(&shared_state()->counters[counter], (int64)amount);
}

void counters_add_job(const char *engine, const JobReport *report)
{
	add(strcmp(engine, "gpu") == 0   ? COUNTER_GPU_JOBS
	    : strcmp(engine, "cpu") == 0 ? COUNTER_CPU_JOBS
	                                 : COUNTER_BACKEND_JOBS,
	    1);
	add(COUNTER_CACHED_BLOCKS, report->cached_blocks);
	add(COUNTER_HEAP_BLOCKS, report->heap_blocks);
	add(COUNTER_EVICTIONS, report->evictions);
	add(COUNTER_SPILLS, report->spilled_bytes > 0);
	add(COUNTER_SPILLED_BYTES, report->spilled_bytes);
}

void counters_add_declined(int cause)
{
	add(COUNTER_DECLINED + cause, 1);
}

uint64 counter_value(Counter counter)
{
	return pg_atomic_read_u64(&shared_state()->counters[counter]);
}

/*
 * One job, as a backend sees it: rows go in, and a ResultStore per pass comes out. It counts in the service, or in
 * the backend when the input is small or there is no service.
 *
 * Everything it holds goes with its memory context, a child of the one that was current at its creation.
 */
#ifndef GPUCOUNT_CLIENT_COUNTER_H
#define GPUCOUNT_CLIENT_COUNTER_H

#include "portability/instr_time.h"

#include "client/link.h"
#include "client/local_job.h"
#include "client/result_store.h"

/* What EXPLAIN and gpucount_last_job show. */
typedef struct JobFacts {
	JobReport report;
	char engine[8];
	char engine_note[REASON_BYTES]; /* why not the GPU */
	const char *cache_note;         /* why not, or not wholly, the cache; a constant string */
	double feed_milliseconds;
	double total_milliseconds;
	int workers;
} JobFacts;

/* Its engine is empty before the first job. */
extern JobFacts last_job;

char *describe_strategies(const JobReport *report);

typedef struct Counter {
	MemoryContext context;
	JobSpec spec;
	JobData data; /* the caller sets its boundaries before the first row, and its buckets before the finish */
	double expected_rows;
	Link *link; /* at most one of these two; neither until the first batch */
	LocalJob *local;
	JobOpened opened;
	uint64 batches_sent;

	/* The batch being filled. */
	PlainColumn columns[MAX_INPUT_COLUMNS];
	uint32 rows;
	uint32 capacity;
	uint32 most_rows;
	BatchHeader *header; /* followed by room for its reports */

	JobFacts facts;
	instr_time start;
} Counter;

/* row_bytes is the sum of the columns' type widths. expected_rows is 0 when unknown. */
Counter *counter_create(const JobSpec *spec, int row_bytes, double expected_rows);

/*
 * Decides now where to count, so that workers can join counter->opened.job or the cache can be asked. `scans` holds
 * that many TableScans. Returns whether the service took the job.
 */
bool counter_open(Counter *counter, int tables, const StringInfoData *scans, bool cache_only);
/* For a parallel worker, in place of counter_open(). */
void counter_join(Counter *counter, uint64 job);

/* Sends or grows the batch, so that this many rows fit. */
void counter_make_room(Counter *counter, uint32 rows);
void counter_flush(Counter *counter);

/* The index of a new row, whose columns the caller fills with plain_put(). */
static inline uint32 counter_new_row(Counter *counter)
{
	if (unlikely(counter->rows == counter->capacity))
		counter_make_room(counter, 1);
	return counter->rows++;
}

/* For the heap reader, in the service only: its next blocks, then before and after reading each of them. */
size_t counter_next_visits(Counter *counter, BlockVisit *visits);
void counter_begin_block(Counter *counter, uint16 table, uint32 most_rows);
void counter_end_block(Counter *counter, BlockReport report);

/* After the last row: answers the spec's probes, in stores made in the current memory context. */
void counter_probe(Counter *counter, uint64 worker_batches, ResultStore **stores);

/* Both end the counter. A worker leaves with the number of batches that it sent. */
uint64 counter_leave(Counter *counter);
/* Answers the other passes, likewise. The facts go to last_job. */
void counter_finish(Counter *counter, uint64 worker_batches, ResultStore **stores);

#endif

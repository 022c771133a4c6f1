/*
 * A job's rows and passes, on either engine. It lifts the limits of a single count(): when rows would overflow its
 * counters or its memory, they are counted in parts. Each part is "folded" into a sorted run of (tuple, count)
 * rows, which leaves the engine, and the runs are merged at the end.
 *
 * One thread at a time may use a job.
 */
#ifndef GPUCOUNT_ENGINE_JOB_H
#define GPUCOUNT_ENGINE_JOB_H

#include "engine/batch.h"
#include "engine/merge/merged_answer.h"
#include "engine/slice_list.h"
#include "engine/top_groups.h"

#define RESULT_PAGE_ROWS 8192

typedef struct EngineJob {
	Engine *engine;
	JobSpec spec;
	JobData data;         /* the owner keeps what this points to; buckets are needed only by job_count() */
	SliceList pending;    /* the rows that are not folded yet */
	EngineBatch *batches; /* those of them that the job owns */
	size_t batch_bytes;
	Spill spill;
	SortedRuns folded[MAX_PASSES];
	TopGroups top;

	/* Optional, for a count that found no room. Returns whether the same count is worth another try. */
	bool (*wait_for_room)(void *owner, EngineCall *call);
	void *owner;
} EngineJob;

/* The rows of one pass. */
typedef struct JobAnswer {
	EngineJob *job;
	int pass;
	EngineResult *result; /* NULL if the pass was folded */
	uint64_t rows_read;
	bool picked;
	MergedAnswer *merged; /* from the first read on */
} JobAnswer;

/* The job must not be moved afterwards. */
void job_init(EngineJob *job, Engine *engine, const JobSpec *spec);
void job_release(EngineJob *job);

/* Copies the rows into engine memory, which the job owns. */
EngineStatus job_add_columns(EngineJob *job, EngineCall *call, const PlainColumn *columns, uint32_t rows);
/* Borrows the vectors until job_fold() or job_release(). */
EngineStatus job_add_slice(EngineJob *job, const Vector *vectors, uint32_t rows);
void job_drop_pending(EngineJob *job);

bool job_has_filter(const EngineJob *job);
/* False only if no row within these ranges, one for each column, can pass the filter. */
bool job_may_select(const EngineJob *job, const ValueRange *ranges);

/* Such a job needs all of its rows at once. */
bool job_is_positional(const EngineJob *job);
/* Reduces the pending rows to counts and frees their batches. A positional job keeps them. */
EngineStatus job_fold(EngineJob *job, EngineCall *call);

/* Call once per pass, after the last rows. Release the answer, even on failure. */
EngineStatus job_count(EngineJob *job, EngineCall *call, int pass, JobAnswer *answer);
/* Has room for job_answer_page_rows(), and sets *rows to 0 at the end. It takes no more engine memory. */
EngineStatus job_answer_read(JobAnswer *answer, EngineCall *call, int64_t *cells, size_t most_rows, size_t *rows);
void job_answer_release(JobAnswer *answer);
/* The most rows that are worth making room for in one read. */
size_t job_answer_page_rows(const JobAnswer *answer);

#endif

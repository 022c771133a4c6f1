/*
 * A job's rows and the programs over them, on either engine. It lifts the limits of the engine's operations: when
 * rows would overflow their counters or the memory, they are taken in parts. Each part is "folded" into sorted runs
 * of tuples with their states, which leave the engine, and the runs are merged at the end.
 *
 * One thread at a time may use a job.
 */
#ifndef GPUCOUNT_ENGINE_JOB_H
#define GPUCOUNT_ENGINE_JOB_H

#include "engine/batch.h"
#include "engine/evaluate.h"
#include "engine/merge/merged_answer.h"
#include "engine/slice_list.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Parts Parts;

typedef struct EngineJob {
	Engine *engine;
	Program program;      /* the owner keeps what this points to */
	SliceList pending;    /* the rows that are not folded yet */
	EngineBatch *batches; /* those of them that the job owns */
	size_t batch_bytes;
	Spill spill;
	Parts *folded; /* NULL until the first fold */

	/* Optional, for work that found no room. Returns whether the same work is worth another try. */
	bool (*wait_for_room)(void *owner, EngineCall *call);
	void *owner;
} EngineJob;

/* A program's results. They are read one after the other. */
typedef struct JobAnswer {
	EngineJob *job;
	Program program;
	EngineStatus status;
	Arena arena;
	Table *tables; /* NULL if the rows were taken in parts */
	Parts *parts;
	uint32_t result; /* the one being read */
	uint32_t rows_read;
	MergedAnswer *merged;
} JobAnswer;

/* The job must not be moved afterwards. */
void job_init(EngineJob *job, Engine *engine, const Program *program);
/* May be called more than once. */
void job_release(EngineJob *job);

/* Copies the rows into engine memory, which the job owns. */
EngineStatus job_add_columns(EngineJob *job, EngineCall *call, const PlainColumn *columns, uint32_t rows);
/* Borrows the vectors until job_fold() or job_release(). */
EngineStatus job_add_slice(EngineJob *job, const Vector *vectors, uint32_t rows);
void job_drop_pending(EngineJob *job);

bool job_has_filter(const EngineJob *job);
/* False only if no row within these ranges, one for each column, can pass the filter. */
bool job_may_select(const EngineJob *job, const ValueRange *ranges);
/* Covers a column's values in all rows so far. */
ValueRange job_column_range(const EngineJob *job, int column);

/* Such a job needs all of its rows at once. */
bool job_is_positional(const EngineJob *job);
/* Reduces the pending rows to states and frees their batches. A positional job keeps them. */
EngineStatus job_fold(EngineJob *job, EngineCall *call);

/* Whether a provisional job can run this valid program. Any other job runs its own, once. */
bool job_accepts(const EngineJob *job, const Program *program);
/* Call it after the last rows. The answer borrows the program and must not be moved. Release it even on failure. */
EngineStatus job_evaluate(EngineJob *job, EngineCall *call, const Program *program, JobAnswer *answer);
/* The most rows of a result that are worth making room for in one read. */
size_t job_answer_page_rows(const JobAnswer *answer, uint32_t result);
/* Sets *rows to 0 at the result's end, and only then may the next be read. It takes no more engine memory. */
EngineStatus job_answer_read(JobAnswer *answer, EngineCall *call, uint32_t result, int64_t *cells, size_t most_rows,
                             size_t *rows);
void job_answer_release(JobAnswer *answer);

#ifdef __cplusplus
}
#endif

#endif

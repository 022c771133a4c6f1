/*
 * A job's rows and passes, on either engine. It lifts the limits of a single count(): when rows would overflow its
 * counters or its memory, they are "folded" into (tuple, count) rows, which are merged at the end.
 *
 * One thread at a time may use a job.
 */
#ifndef GPUCOUNT_ENGINE_JOB_H
#define GPUCOUNT_ENGINE_JOB_H

#include "engine/slice_list.h"

/* Consecutive vectors in one allocation of engine memory. */
typedef struct EngineBatch {
	struct EngineBatch *next;
	void *memory;
	size_t bytes;
	uint32_t rows;
	Vector vectors[];
} EngineBatch;

/* `encoded` is what vectors_encode() wrote. */
EngineStatus batch_upload(Engine *engine, EngineCall *call, const void *encoded, const ValueRange *ranges,
                          int columns, uint32_t rows, EngineBatch **batch);

typedef struct RowSet {
	SliceList slices;
	EngineBatch *batches; /* those that it owns */
	size_t batch_bytes;
} RowSet;

typedef struct EngineJob {
	Engine *engine;
	JobSpec spec;
	JobData data; /* the owner keeps what this points to; buckets are needed only by job_count() */
	RowSet pending;
	RowSet folded[MAX_PASSES];
	uint64_t merged_rows[MAX_PASSES]; /* the size of `folded` after its last merge */
} EngineJob;

void job_init(EngineJob *job, Engine *engine, const JobSpec *spec);
void job_release(EngineJob *job);

/* Takes the batch, even on failure. It stays valid until job_fold() or job_release(). */
EngineStatus job_add_batch(EngineJob *job, EngineBatch *batch);
EngineStatus job_add_columns(EngineJob *job, EngineCall *call, const PlainColumn *columns, uint32_t rows);
/* Borrows the vectors until job_fold() or job_release(). */
EngineStatus job_add_slice(EngineJob *job, const Vector *vectors, uint32_t rows);

/* Reduces the pending rows to counts and frees their batches. A positional job keeps them. */
EngineStatus job_fold(EngineJob *job, EngineCall *call);

/* Call once per pass, after the last rows. */
EngineStatus job_count(EngineJob *job, EngineCall *call, int pass, EngineResult **result);

#endif

/* How a batch joins its job: kept as it is while the budget allows, and else counted at once. */
#include <stdlib.h>
#include <string.h>

#include "service/budget.h"
#include "service/job_state.h"
#include "service/service.h"
#include "service/staging.h"

/* A job holds at most this share of the memory limit as raw rows: caching copies them, and counting needs room. */
#define HELD_ROWS_PERCENT 40

typedef struct Arrival {
	Job *job;
	const LeaderConnection *leader; /* NULL for a worker's batch, which stands although the worker has left */
	const BatchHeader *header;
	size_t bytes;
	EngineCall call;
	EngineBatch *batch;
	bool is_held;
} Arrival;

static bool is_unwanted(void *context)
{
	const Arrival *arrival = context;

	return arrival->job->abandoned || (arrival->leader && arrival->leader->has_left(arrival->leader->context));
}

static bool fold(Job *job, EngineCall *call)
{
	EngineStatus status;

	if (job_is_positional(&job->work))
		return true;
	for (uint32_t t = 0; t < job->tables; t++) {
		job->report.cache_was_full |= job->scans[t].chunk_count > 0;
		scan_forget_loads(&job->scans[t]);
	}
	status = job_fold(&job->work, call);
	if (status == ENGINE_OK)
		job_let_go_of_batches(job);
	return job_note(job, status, call);
}

static EngineStatus upload(Arrival *arrival, const void *encoded)
{
	return batch_upload(service_engine, &arrival->call, encoded, arrival->header->ranges,
	                    arrival->job->work.spec.columns, arrival->header->rows, &arrival->batch);
}

/* For a batch that found no room. If it still cannot be held, fold it before releasing the job's lock. */
static EngineStatus upload_after_waiting(Arrival *arrival, const void *encoded)
{
	Job *job = arrival->job;

	if (!arrival->is_held && job->held_bytes > 0 && fold(job, &arrival->call))
		arrival->is_held = budget_hold(arrival->bytes);
	if (job->failure.status != ENGINE_OK)
		return job->failure.status;
	if (!arrival->is_held && job_is_positional(&job->work))
		return ENGINE_OUT_OF_MEMORY;
	return job_wait_for_room(job, &arrival->call) || !is_unwanted(arrival) ? upload(arrival, encoded)
	                                                                       : ENGINE_CANCELLED;
}

static bool record_batch(Arrival *arrival, EngineStatus status)
{
	const BatchHeader *header = arrival->header;
	Job *job = arrival->job;

	job->held_bytes += arrival->is_held ? arrival->bytes : 0;
	if (arrival->batch)
		status = job_add_batch(&job->work, arrival->batch);
	if (!job_note(job, status, &arrival->call)) {
		job_release_rows(job);
		return true;
	}
	if (job->closed)
		return false;
	if (header->reports > 0 &&
	    (header->table >= job->tables || !scan_record(&job->scans[header->table], (const BlockReport *)(header + 1),
	                                                  header->reports, arrival->batch, &job->report)))
		return false;
	job->blocks_done += header->reports;
	if (!arrival->is_held || job->held_bytes > budget_limit() / 100 * HELD_ROWS_PERCENT)
		fold(job, &arrival->call);
	return true;
}

bool job_receive_batch(Job *job, const BatchHeader *header, uint32_t slot, const LeaderConnection *leader)
{
	size_t bytes = vectors_bytes(header->ranges, job->work.spec.columns, header->rows);
	Arrival arrival = {job, leader, header, bytes, {is_unwanted, &arrival}, .is_held = bytes == 0};
	bool sensible = bytes <= STAGING_SLOT_BYTES;
	EngineStatus status = ENGINE_OK;
	void *copy = NULL;

	if (header->rows > 0 && sensible) {
		arrival.is_held = budget_hold(bytes);
		status = arrival.is_held ? upload(&arrival, staging_memory(slot)) : ENGINE_OUT_OF_MEMORY;
		/* Other queries must not wait for the slot while this one waits for room. */
		if (status == ENGINE_OUT_OF_MEMORY)
			copy = memcpy(service_allocate(bytes, 1), staging_memory(slot), bytes);
	}
	if (header->rows > 0)
		staging_return(slot);

	pthread_mutex_lock(&job->lock);
	if (copy)
		status = upload_after_waiting(&arrival, copy);
	sensible = sensible && record_batch(&arrival, status);
	if (!sensible) {
		job_note(job, ENGINE_CANCELLED, &arrival.call);
		job_release_rows(job);
	}
	budget_end_turn();
	job->batches += sensible;
	pthread_cond_signal(&job->changed);
	pthread_mutex_unlock(&job->lock);
	free(copy);
	return sensible;
}

/*
 * How a batch joins its job. The job keeps it as it is while the budget allows. Otherwise the job "folds": it
 * counts the rows that it has, caches as many of them as fit, and frees its batches.
 */
#include <stdlib.h>
#include <string.h>

#include "service/budget.h"
#include "service/cache/change_log.h"
#include "service/job_state.h"
#include "service/service.h"
#include "service/staging.h"

/* A job holds at most this share of the memory limit as raw rows: caching copies them, and counting needs room. */
#define HELD_ROWS_PERCENT 40
/* A job that folds stops caching when this share is held, so that it can go on holding batches of a fair size. */
#define CACHING_PERCENT 60
/* Or at this share with its batches. The rest is for what the estimate leaves out. */
#define COPYING_PERCENT 95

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

/* A chunk's first entry pays for all of its blocks, even those that it lacks. */
static uint64_t new_bookkeeping(const Job *job)
{
	uint64_t slots = 0;

	for (const Scan *scan = job->scans; scan < job->scans + job->tables; scan++)
		for (uint32_t index = 0; index < scan->chunk_count; index++)
			if (scan->chunks[index].loads && !scan->columns->published[index])
				slots += (uint64_t)scan->chunks[index].view.blocks * scan->column_count;
	return slots * (sizeof(CachedBlock) + WATCH_BYTES_PER_BLOCK);
}

/*
 * How many of the blocks in the job's batches there is room to cache, supposing that they are of one size. The
 * batches stay while they are copied. To offer too many would leave the last columns, and so every block, short.
 */
static uint64_t loads_that_fit(const Job *job, uint64_t loads)
{
	uint64_t share = budget_limit() / 100 * CACHING_PERCENT;
	uint64_t with_batches = budget_limit() / 100 * COPYING_PERCENT;
	uint64_t beside_batches = job->batch_bytes < with_batches ? with_batches - job->batch_bytes : 0;
	uint64_t most = share < beside_batches ? share : beside_batches;
	uint64_t held = budget_held();
	uint64_t room = held < most ? most - held : 0;
	uint64_t needed = job->batch_bytes + new_bookkeeping(job);

	return needed <= room ? loads : (uint64_t)((double)loads * (double)room / (double)needed);
}

/* Once some blocks have not fitted, later ones are not offered, or each fold would copy a chunk to add a few. */
static EngineStatus cache_what_fits(Job *job, EngineCall *call)
{
	EngineStatus status = ENGINE_OK;
	uint64_t loads = 0;
	uint64_t fitting;

	for (uint32_t t = 0; t < job->tables; t++)
		loads += job->scans[t].load_count;
	fitting = loads_that_fit(job, loads);
	job->report.cache_was_full |= fitting < loads;
	for (Scan *scan = job->scans; scan < job->scans + job->tables && status == ENGINE_OK; scan++) {
		scan_limit_loads(scan, fitting);
		fitting -= scan->load_count;
		status = scan_publish_loads(scan, call, &job->report);
		scan->keeps_loads = !job->report.cache_was_full;
	}
	return status;
}

static bool fold(Job *job, EngineCall *call)
{
	EngineStatus status;

	if (job_is_positional(&job->work))
		return true;
	status = job_fold(&job->work, call);
	if (status == ENGINE_OK) {
		/* From here on nothing waits, so the batches need not be held. */
		job_let_go_of_batches(job);
		status = cache_what_fits(job, call);
	}
	if (status == ENGINE_OK)
		job_release_batches(job);
	return job_note(job, status, call);
}

static EngineStatus upload(Arrival *arrival, const void *encoded)
{
	return batch_upload(service_engine, &arrival->call, encoded, arrival->header->shapes, arrival->header->columns,
	                    &arrival->batch);
}

/* For a batch that found no room. If it still cannot be held, fold it before releasing the job's lock. */
static EngineStatus upload_after_waiting(Arrival *arrival, const void *encoded)
{
	Job *job = arrival->job;

	if (!arrival->is_held && job_is_positional(&job->work))
		cache_give_way();
	if (!arrival->is_held && job->held_bytes > 0 && !fold(job, &arrival->call))
		return job->failure.status;
	arrival->is_held = arrival->is_held || budget_hold(arrival->bytes);
	if (job->failure.status != ENGINE_OK)
		return job->failure.status;
	if (!arrival->is_held && job_is_positional(&job->work))
		return ENGINE_OUT_OF_MEMORY;
	return job_wait_for_room(job, &arrival->call) || !is_unwanted(arrival) ? upload(arrival, encoded)
	                                                                       : ENGINE_CANCELLED;
}

/* The job frees the batch and lets go of it from now on, whatever else happens. */
static void take_over_batch(const Arrival *arrival)
{
	Job *job = arrival->job;

	job->held_bytes += arrival->is_held ? arrival->bytes : 0;
	if (arrival->batch) {
		arrival->batch->next = job->batches;
		job->batches = arrival->batch;
		job->batch_bytes += arrival->bytes;
	}
}

/* False if the batch makes no sense. A failure of the job is left for its next request. */
static bool record_batch(Arrival *arrival, EngineStatus status)
{
	const BatchHeader *header = arrival->header;
	Job *job = arrival->job;

	take_over_batch(arrival);
	if (!job_note(job, status, &arrival->call)) {
		job_release_rows(job);
		return true;
	}
	if (job->closed)
		return false;
	if (header->reports > 0) {
		if (header->table >= job->tables ||
		    !scan_record(&job->scans[header->table], header, arrival->batch, &job->report))
			return false;
		status =
		    scan_add_batch_rows(&job->scans[header->table], header, arrival->batch, &arrival->call, &job->work);
	} else if (arrival->batch)
		status = job_add_slice(&job->work, arrival->batch->vectors, header->rows);
	job->blocks_done += header->reports;
	job->rows_received += header->rows;
	if (job_note(job, status, &arrival->call) &&
	    (!arrival->is_held || job->held_bytes > budget_limit() / 100 * HELD_ROWS_PERCENT))
		fold(job, &arrival->call);
	return true;
}

bool job_receive_batch(Job *job, const BatchHeader *header, uint32_t slot, const LeaderConnection *leader)
{
	size_t bytes = batch_bytes(header->shapes, header->columns);
	Arrival arrival = {job, leader, header, bytes, {is_unwanted, &arrival}, .is_held = bytes == 0};
	bool sensible = header->columns == job->work.program.columns && bytes <= STAGING_SLOT_BYTES;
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
	job->batches_received += sensible;
	pthread_cond_signal(&job->changed);
	pthread_mutex_unlock(&job->lock);
	free(copy);
	return sensible;
}

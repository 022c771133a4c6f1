/* The rows that a job has been given. */
#include "engine/job.h"

bool job_is_positional(const EngineJob *job)
{
	return job->spec.passes == 1 && job->spec.pass[0].finisher == FINISH_STRETCH_ENDS;
}

bool job_has_filter(const EngineJob *job)
{
	return job->spec.passes > 0 && job->spec.pass[0].where != STEP_ACCEPT;
}

bool job_may_select(const EngineJob *job, const ValueRange *ranges)
{
	return !job_has_filter(job) ||
	       condition_may_hold(&job->spec, job->data.boundaries, job->spec.pass[0].where, ranges);
}

void job_init(EngineJob *job, Engine *engine, const JobSpec *spec)
{
	*job = (EngineJob){.engine = engine, .spec = *spec};
	job->pending.input = (Input){.columns = spec->columns, .weighted = spec->weighted};
	spill_init(&job->spill, &engine->memory);
	for (int pass = 0; pass < spec->passes; pass++)
		job->folded[pass] = runs_create(&job->spill, &job->spec.pass[pass], false);
}

void job_release(EngineJob *job)
{
	job_drop_pending(job);
	for (int pass = 0; pass < job->spec.passes; pass++)
		runs_clear(&job->folded[pass]);
	spill_close(&job->spill);
	top_groups_clear(&job->top, &job->engine->memory);
}

EngineStatus job_add_columns(EngineJob *job, EngineCall *call, const PlainColumn *columns, uint32_t rows)
{
	EngineBatch *batch;
	EngineStatus status;

	if (rows == 0)
		return ENGINE_OK;
	status = batch_from_columns(job->engine, call, columns, job->spec.columns, rows, &batch);
	if (status != ENGINE_OK)
		return status;
	batch->next = job->batches;
	job->batches = batch;
	job->batch_bytes += batch->bytes;
	return job_add_slice(job, batch->vectors, rows);
}

EngineStatus job_add_slice(EngineJob *job, const Vector *vectors, uint32_t rows)
{
	return slice_list_add(&job->pending, &job->engine->memory, vectors, rows);
}

void job_drop_pending(EngineJob *job)
{
	batches_release(job->engine, job->batches);
	job->batches = NULL;
	job->batch_bytes = 0;
	slice_list_clear(&job->pending, &job->engine->memory);
}

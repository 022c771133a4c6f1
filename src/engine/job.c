/* The rows that a job has been given. */
#include "engine/merge/parts.h"

bool job_is_positional(const EngineJob *job)
{
	return job->program.kind == PROGRAM_SEGMENT_BOUNDS;
}

bool job_has_filter(const EngineJob *job)
{
	return job->program.filter.count > 0;
}

bool job_may_select(const EngineJob *job, const ValueRange *ranges)
{
	Code code = program_code(&job->program);

	return expression_prospect(&code, job->program.filter, ranges).may_pass;
}

ValueRange job_column_range(const EngineJob *job, int column)
{
	ValueRange range = input_range(&job->pending.input, column);

	if (job->folded)
		merge_range(&range, &job->folded->ranges[column]);
	return range;
}

void job_init(EngineJob *job, Engine *engine, const Program *program)
{
	*job = (EngineJob){.engine = engine, .program = *program};
	job->pending.input = (Input){.columns = (int)program->columns};
	spill_init(&job->spill, &engine->memory);
}

void job_release(EngineJob *job)
{
	job_drop_pending(job);
	if (job->folded)
		parts_release(job->folded);
	job->folded = NULL;
	spill_close(&job->spill);
}

EngineStatus job_add_columns(EngineJob *job, EngineCall *call, const PlainColumn *columns, uint32_t rows)
{
	EngineBatch *batch;
	EngineStatus status;

	if (rows == 0)
		return ENGINE_OK;
	status = batch_from_columns(job->engine, call, columns, (int)job->program.columns, rows, &batch);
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

EngineStatus job_fold(EngineJob *job, EngineCall *call)
{
	bool has_answer = job->program.kind == PROGRAM_PROVISIONAL || job->program.grouping_count > 0;
	EngineStatus status = ENGINE_OK;

	if (job_is_positional(job))
		return ENGINE_OK;
	if (has_answer && job->pending.input.slices > 0) {
		if (!job->folded && !(job->folded = parts_create(job, &job->program)))
			return ENGINE_OUT_OF_MEMORY;
		status = parts_add(job->folded, job, call, &job->pending.input, weight_column(&job->program));
	}
	if (status == ENGINE_OK)
		job_drop_pending(job);
	return status;
}

/* Reads a counted pass: from the engine, or from the merge of its parts. */
#include "engine/job.h"

_Static_assert(MAX_TOP_GROUPS <= RESULT_PAGE_ROWS, "the top groups are read at once");

static EngineStatus read_rows(JobAnswer *answer, EngineCall *call, int64_t *cells, size_t most_rows, size_t *rows)
{
	EngineJob *job = answer->job;

	if (answer->result) {
		uint64_t first = answer->rows_read;

		*rows = answer->result->rows - first < most_rows ? answer->result->rows - first : most_rows;
		answer->rows_read += *rows;
		return *rows ? job->engine->ops->read(job->engine, call, answer->result, first, *rows, cells) : ENGINE_OK;
	}
	job->spill.call = call;
	if (!answer->merged)
		answer->merged = merged_answer_begin(&job->folded[answer->pass], &job->data);
	*rows = answer->merged ? merged_answer_read(answer->merged, cells, most_rows) : 0;
	return job->spill.status;
}

static EngineStatus pick_top_groups(JobAnswer *answer, EngineCall *call, int64_t *cells, size_t most_rows,
                                    size_t *rows)
{
	EngineJob *job = answer->job;
	const CountRequest *request = &job->spec.pass[answer->pass];
	size_t row_bytes = result_cells(request) * sizeof(int64_t);
	int64_t *page = host_allocate(job->engine, RESULT_PAGE_ROWS * row_bytes);
	EngineStatus status = ENGINE_OK;
	size_t page_rows = 1;

	if (!page)
		return ENGINE_OUT_OF_MEMORY;
	answer->picked = true;
	top_groups_sort(&job->top, request);
	/* Every pass has every group, so there is room for them unless the job makes no sense. */
	while (job->top.count <= most_rows && *rows < job->top.count && page_rows > 0 && status == ENGINE_OK) {
		status = call_is_cancelled(call) ? ENGINE_CANCELLED
		                                 : read_rows(answer, call, page, RESULT_PAGE_ROWS, &page_rows);
		if (status == ENGINE_OK)
			top_groups_pick(&job->top, request, page, page_rows, rows, cells);
	}
	host_release(job->engine, page);
	return status;
}

EngineStatus job_answer_read(JobAnswer *answer, EngineCall *call, int64_t *cells, size_t most_rows, size_t *rows)
{
	EngineJob *job = answer->job;
	EngineStatus status;

	*rows = 0;
	if (job->spec.shares_top && answer->pass > job->spec.probes)
		return answer->picked ? ENGINE_OK : pick_top_groups(answer, call, cells, most_rows, rows);
	status = read_rows(answer, call, cells, most_rows, rows);
	if (status == ENGINE_OK && job->spec.shares_top && answer->pass == job->spec.probes)
		status = top_groups_add(&job->top, &job->engine->memory, &job->spec.pass[answer->pass], cells, *rows);
	return status;
}

size_t job_answer_page_rows(const JobAnswer *answer)
{
	return answer->result && answer->result->rows < RESULT_PAGE_ROWS ? answer->result->rows : RESULT_PAGE_ROWS;
}

void job_answer_release(JobAnswer *answer)
{
	if (answer->result)
		answer->job->engine->ops->release_result(answer->job->engine, answer->result);
	if (answer->merged)
		merged_answer_end(answer->merged);
}

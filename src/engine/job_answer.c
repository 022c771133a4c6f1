/* Evaluates a program over a job's rows, all at once if they fit and else in parts, and reads its results. */
#include "engine/merge/parts.h"

/* The groupings that have this `source`. Their own rows go to `sources` if others read them. */
static void evaluate_readers(JobAnswer *answer, Arena *sources, const GroupingPlan *plans, uint32_t source,
                             Table *tables)
{
	const Program *program = &answer->program;
	Arena scratch = arena_beside(sources);
	Table rows = source > 0 ? tables[source - 1] : table_of_input(&scratch, &answer->job->pending.input);
	Selected selected =
	    select_for(&scratch, program, plans, source, rows, source > 0 ? -1 : weight_column(program));

	for (uint32_t g = source; g < program->grouping_count; g++)
		if (program->groupings[g].source == source)
			tables[g] = evaluate_grouping(plans[g].is_source ? sources : &answer->arena, &selected, &plans[g]);
	arena_release(&scratch);
	if (source > 0)
		tables[source - 1] = (Table){answer->job->engine};
}

static void evaluate_at_once(JobAnswer *answer)
{
	const Program *program = &answer->program;
	const Input *input = &answer->job->pending.input;
	Arena scratch = arena_beside(&answer->arena);
	Table *tables = arena_host(&answer->arena, program_results(program), sizeof(Table));
	const GroupingPlan *plans = plan_groupings(&scratch, program);

	if (plans && input_rows(input) > ENGINE_MAX_ROWS)
		answer->status = ENGINE_TOO_LARGE;
	else if (plans && program->kind == PROGRAM_SEGMENT_BOUNDS)
		tables[0] = evaluate_segment_bounds(&answer->arena, input);
	else
		for (uint32_t source = 0; plans && source < program->grouping_count; source++)
			if (source == 0 || plans[source - 1].is_source)
				evaluate_readers(answer, &scratch, plans, source, tables);
	arena_release(&scratch);
	if (answer->status == ENGINE_OK)
		answer->tables = tables;
	else
		arena_release(&answer->arena);
}

static EngineStatus evaluate_in_parts(JobAnswer *answer, EngineCall *call)
{
	EngineJob *job = answer->job;
	EngineStatus status = ENGINE_OK;

	call->strategies |= STRATEGY_BIT(STRATEGY_MERGE);
	if (job->folded && job->program.kind == PROGRAM_FINAL) {
		answer->parts = job->folded;
		job->folded = NULL;
	} else if (!(answer->parts = parts_create(job, &answer->program)))
		return ENGINE_OUT_OF_MEMORY;
	if (job->folded)
		status = parts_add_counted(answer->parts, job, call, job->folded);
	if (status == ENGINE_OK)
		status = parts_add(answer->parts, job, call, &job->pending.input, weight_column(&job->program));
	return status == ENGINE_OK ? parts_add_sources(answer->parts, job, call) : status;
}

bool job_accepts(const EngineJob *job, const Program *program)
{
	return job->program.kind == PROGRAM_PROVISIONAL && program->kind == PROGRAM_FINAL &&
	       program->columns == job->program.columns && program->weighted == job->program.weighted;
}

EngineStatus job_evaluate(EngineJob *job, EngineCall *call, const Program *program, JobAnswer *answer)
{
	int attempt = 0;

	*answer = (JobAnswer){job, *program, ENGINE_OK, {job->engine, call, &answer->status}};
	if (job->folded)
		return evaluate_in_parts(answer, call);
	do
		evaluate_at_once(answer);
	while (job_should_retry(job, call, &answer->status, attempt++));
	if ((answer->status == ENGINE_OUT_OF_MEMORY || answer->status == ENGINE_TOO_LARGE) && !job_is_positional(job))
		return evaluate_in_parts(answer, call);
	return answer->status;
}

size_t job_answer_page_rows(const JobAnswer *answer, uint32_t result)
{
	size_t most = page_rows(result_columns(&answer->program, result));

	return answer->tables && answer->tables[result].rows < most ? answer->tables[result].rows : most;
}

static void end_result(JobAnswer *answer)
{
	if (answer->merged)
		merged_answer_end(answer->merged);
	answer->merged = NULL;
	answer->rows_read = 0;
}

EngineStatus job_answer_read(JobAnswer *answer, EngineCall *call, uint32_t result, int64_t *cells, size_t most_rows,
                             size_t *rows)
{
	Parts *parts = answer->parts;

	if (result != answer->result)
		end_result(answer);
	answer->result = result;
	if (answer->tables) {
		const Table *table = &answer->tables[result];
		uint32_t first = answer->rows_read;

		*rows = table->rows - first < most_rows ? table->rows - first : most_rows;
		answer->rows_read += *rows;
		return table_read(table, call, first, *rows, cells);
	}
	answer->job->spill.call = call;
	if (!answer->merged && !parts->plans[result].is_source)
		answer->merged =
		    merged_answer_begin(&parts->plans[result], program_code(&parts->program), parts->runs[result]);
	*rows = answer->merged ? merged_answer_read(answer->merged, cells, most_rows) : 0;
	return answer->job->spill.status;
}

void job_answer_release(JobAnswer *answer)
{
	end_result(answer);
	if (answer->parts)
		parts_release(answer->parts);
	answer->parts = NULL;
	arena_release(&answer->arena);
}

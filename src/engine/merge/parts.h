/* What a job keeps of the rows that it has taken in parts: for each aggregation of one program, a run per part. */
#ifndef GPUCOUNT_ENGINE_MERGE_PARTS_H
#define GPUCOUNT_ENGINE_MERGE_PARTS_H

#include "engine/job.h"

struct Parts {
	Arena arena;
	EngineStatus status;
	Program program;
	GroupingPlan *plans;
	SortedRuns **runs;  /* by grouping, then by aggregation */
	ValueRange *ranges; /* of the columns of all rows taken */
	uint32_t source;    /* that of the groupings that take rows now */
};

/*
 * NULL for lack of memory. It borrows the program. A provisional one is replaced by a count of its distinct rows,
 * which can stand in for them under any program that follows.
 */
Parts *parts_create(EngineJob *job, const Program *program);
void parts_release(Parts *parts);

/* Takes as many rows at a time as fit. `weights` is as in GroupRequest. */
EngineStatus parts_add(Parts *parts, EngineJob *job, EngineCall *call, const Input *input, int weights);
/* Takes the rows that were counted for a provisional program. */
EngineStatus parts_add_counted(Parts *parts, EngineJob *job, EngineCall *call, Parts *counted);
/* After the job's last rows: merges each grouping that is a source, and gives its rows to those that read it. */
EngineStatus parts_add_sources(Parts *parts, EngineJob *job, EngineCall *call);

static inline int weight_column(const Program *program)
{
	return program->weighted ? (int)program->columns - 1 : -1;
}

/* How many rows make a page of a few hundred kilobytes. */
static inline size_t page_rows(int columns)
{
	size_t rows = 32768 / row_cells(columns) + 1;

	return rows < 8192 ? rows : 8192;
}

/* After work that found no room: whether to try it again, having waited. Turns a failure into a cancellation. */
bool job_should_retry(EngineJob *job, EngineCall *call, EngineStatus *status, int attempt);

#endif

/* Runs a job on the CPU engine inside the backend, in palloc'd memory and without threads. */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#include "client/elapsed.h"
#include "client/link.h"
#include "client/local_job.h"
#include "client/settings.h"
#include "engine/job.h"

struct LocalJob {
	EngineJob work;
	EngineCall call;
	ErrorData *interrupt; /* raised while the engine ran */
	MemoryContextCallback on_reset;
};

static void *allocate(void *context, size_t bytes)
{
	return AllocHugeSizeIsValid(bytes)
	           ? MemoryContextAllocExtended(context, bytes, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM)
	           : NULL;
}

static void release(void *context, void *memory)
{
	pfree(memory);
}

static bool reserve(void *context, size_t bytes)
{
	return true;
}

static void unreserve(void *context, size_t bytes) {}

/*
 * Only PostgreSQL knows which interrupts end a query, so it gets to process them all. An error must not jump across
 * the engine: it is kept until the engine has unwound by itself.
 */
static bool was_interrupted(void *context)
{
	LocalJob *job = context;
	MemoryContext caller = CurrentMemoryContext;

	if (job->interrupt || !INTERRUPTS_PENDING_CONDITION())
		return job->interrupt != NULL;
	PG_TRY();
	{
		CHECK_FOR_INTERRUPTS();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		job->interrupt = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	return job->interrupt != NULL;
}

static void check(const LocalJob *job, EngineStatus status)
{
	if (job->interrupt)
		ReThrowError(job->interrupt);
	if (status != ENGINE_OK)
		raise_engine_failure(status, job->call.error, false);
}

static void close_spill(void *spill)
{
	spill_close(spill);
	ReleaseExternalFD();
}

LocalJob *local_job_create(const Program *program)
{
	LocalJob *job = palloc0(sizeof(LocalJob));
	Engine *engine =
	    cpu_engine_open(&(EngineMemory){allocate, release, reserve, unreserve, CurrentMemoryContext}, 1);

	check(job, engine ? ENGINE_OK : ENGINE_OUT_OF_MEMORY);
	job_init(&job->work, engine, program);
	job->call.cancelled = was_interrupted;
	job->call.context = job;
	job->work.spill.file_limit = temporary_file_limit();
	ReserveExternalFD();
	job->on_reset = (MemoryContextCallback){.func = close_spill, .arg = &job->work.spill};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &job->on_reset);
	return job;
}

void local_job_add(LocalJob *job, const PlainColumn *columns, uint32 rows)
{
	check(job, job_add_columns(&job->work, &job->call, columns, rows));
	if (job->work.batch_bytes > get_hash_memory_limit())
		check(job, job_fold(&job->work, &job->call));
}

ValueRange local_job_range(const LocalJob *job, int column)
{
	return job_column_range(&job->work, column);
}

static void drain(LocalJob *job, JobAnswer *answer, uint32 result, ResultStore *store)
{
	size_t page_rows = job_answer_page_rows(answer, result);
	int64 *page = palloc(page_rows * row_cells(store->columns) * sizeof(int64));

	for (;;) {
		size_t rows;

		CHECK_FOR_INTERRUPTS();
		check(job, job_answer_read(answer, &job->call, result, page, page_rows, &rows));
		if (rows == 0)
			break;
		result_store_append(store, page, rows);
	}
	pfree(page);
}

void local_job_answer(LocalJob *job, const Program *program, ResultStore **stores, JobReport *report)
{
	JobAnswer answer;
	instr_time start;

	INSTR_TIME_SET_CURRENT(start);
	check(job, job_evaluate(&job->work, &job->call, program, &answer));
	report->count_microseconds += (uint64)(1000 * milliseconds_since(start));
	for (uint32 result = 0; result < program_results(program); result++)
		drain(job, &answer, result, stores[result]);
	job_answer_release(&answer);
	report->strategies = job->call.strategies;
	report->spilled_bytes = job->work.spill.file_bytes;
}

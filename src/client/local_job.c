#include "postgres.h"

#include "miscadmin.h"
#include "portability/instr_time.h"
#include "utils/memutils.h"

#include "client/link.h"
#include "client/local_job.h"
#include "engine/job.h"

struct LocalJob {
	EngineJob work;
	EngineCall call;
	const JobData *data;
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

/* The engine unwinds by itself; the interrupt is then raised outside it. */
static bool interrupt_is_pending(void *context)
{
	return (QueryCancelPending || ProcDiePending) && INTERRUPTS_CAN_BE_PROCESSED();
}

static void check(const LocalJob *job, EngineStatus status)
{
	if (status != ENGINE_OK)
		raise_engine_failure(status, job->call.error);
}

LocalJob *local_job_create(const JobSpec *spec, const JobData *data)
{
	LocalJob *job = palloc0(sizeof(LocalJob));
	Engine *engine =
	    cpu_engine_open(&(EngineMemory){allocate, release, reserve, unreserve, CurrentMemoryContext}, 1);

	check(job, engine ? ENGINE_OK : ENGINE_OUT_OF_MEMORY);
	job_init(&job->work, engine, spec);
	job->work.data = *data;
	job->data = data;
	job->call.cancelled = interrupt_is_pending;
	return job;
}

void local_job_add(LocalJob *job, const PlainColumn *columns, uint32 rows)
{
	check(job, job_add_columns(&job->work, &job->call, columns, rows));
	if (job->work.pending.batch_bytes > get_hash_memory_limit())
		check(job, job_fold(&job->work, &job->call));
}

static void drain(LocalJob *job, const EngineResult *result, ResultStore *store)
{
	Engine *engine = job->work.engine;
	int64 *page = palloc(Min(result->rows, RESULT_PAGE_ROWS) * store->cells * sizeof(int64));

	for (uint64 first = 0; first < result->rows; first += RESULT_PAGE_ROWS) {
		size_t rows = Min(result->rows - first, RESULT_PAGE_ROWS);

		CHECK_FOR_INTERRUPTS();
		check(job, engine->ops->read(engine, &job->call, result, first, rows, page));
		result_store_append(store, page, rows);
	}
	pfree(page);
}

void local_job_answer(LocalJob *job, int pass, ResultStore *store, JobReport *report)
{
	EngineResult *result;
	instr_time start;
	instr_time end;

	job->work.data = *job->data;
	INSTR_TIME_SET_CURRENT(start);
	check(job, job_count(&job->work, &job->call, pass, &result));
	INSTR_TIME_SET_CURRENT(end);
	INSTR_TIME_SUBTRACT(end, start);
	drain(job, result, store);
	job->work.engine->ops->release_result(job->work.engine, result);
	report->count_microseconds += INSTR_TIME_GET_MICROSEC(end);
	report->strategies = job->call.strategies;
	report->overflowed = job->call.overflowed;
}

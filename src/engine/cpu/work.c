/* The memory and the threads of one call. */
#include "engine/cpu/work.h"

#include <pthread.h>

struct Scratch {
	Scratch *next;
	size_t bytes;
	uint64_t data[];
};

void *work_allocate(CpuWork *work, size_t bytes)
{
	void *memory;
	Scratch *scratch;

	if (work->status != ENGINE_OK)
		return NULL;
	work->status = work->engine->ops->allocate(work->engine, work->call, sizeof(Scratch) + bytes, &memory);
	if (work->status != ENGINE_OK)
		return NULL;
	scratch = memory;
	*scratch = (Scratch){work->scratch, sizeof(Scratch) + bytes};
	work->scratch = scratch;
	return scratch->data;
}

static void release_where(CpuWork *work, const void *memory, bool matching)
{
	for (Scratch **link = &work->scratch; *link;) {
		Scratch *scratch = *link;

		if ((scratch->data == memory) == matching) {
			*link = scratch->next;
			work->engine->ops->release(work->engine, scratch, scratch->bytes);
		} else
			link = &scratch->next;
	}
}

void work_release(CpuWork *work, void *memory)
{
	release_where(work, memory, true);
}

void work_release_all_but(CpuWork *work, const void *kept)
{
	release_where(work, kept, false);
}

Allocation work_detach(CpuWork *work)
{
	Allocation allocation = {work->scratch, work->scratch->bytes};

	work->scratch = NULL;
	return allocation;
}

bool work_allocate_records(CpuWork *work, Records *records, size_t rows, int more_words)
{
	*records = (Records){.stride = work->layout.words + more_words};
	records->words = work_allocate(work, rows * records->stride * sizeof(uint64_t));
	return records->words != NULL;
}

bool work_should_stop(CpuWork *work, int thread)
{
	if (thread == 0 && call_is_cancelled(work->call)) {
		work->status = ENGINE_CANCELLED;
		work->stop = true;
	}
	return work->stop;
}

typedef struct Worker {
	pthread_t handle;
	CpuWork *work;
	Task task;
	void *context;
	int thread;
	bool started;
} Worker;

static void *run_task(void *argument)
{
	Worker *worker = argument;

	worker->task(worker->work, worker->thread, worker->context);
	return NULL;
}

bool work_parallel(CpuWork *work, Task task, void *context)
{
	Worker workers[MAX_CPU_THREADS];
	int threads = work->threads;

	for (int thread = 1; thread < threads; thread++) {
		workers[thread] = (Worker){.work = work, .task = task, .context = context, .thread = thread};
		workers[thread].started = pthread_create(&workers[thread].handle, NULL, run_task, &workers[thread]) == 0;
	}
	task(work, 0, context);
	for (int thread = 1; thread < threads; thread++)
		if (workers[thread].started)
			pthread_join(workers[thread].handle, NULL);
		else
			run_task(&workers[thread]);
	return !work->stop;
}

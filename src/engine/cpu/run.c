#include "engine/cpu/run.h"

#include <pthread.h>

struct Scratch {
	Scratch *next;
	size_t bytes;
	uint64_t data[];
};

void *run_allocate(Run *run, size_t bytes)
{
	void *memory;
	Scratch *scratch;

	if (run->status != ENGINE_OK)
		return NULL;
	run->status = run->engine->ops->allocate(run->engine, run->call, sizeof(Scratch) + bytes, &memory);
	if (run->status != ENGINE_OK)
		return NULL;
	scratch = memory;
	*scratch = (Scratch){run->scratch, sizeof(Scratch) + bytes};
	run->scratch = scratch;
	return scratch->data;
}

static void release_where(Run *run, const void *memory, bool matching)
{
	for (Scratch **link = &run->scratch; *link;) {
		Scratch *scratch = *link;

		if ((scratch->data == memory) == matching) {
			*link = scratch->next;
			run->engine->ops->release(run->engine, scratch, scratch->bytes);
		} else
			link = &scratch->next;
	}
}

void run_release(Run *run, void *memory)
{
	release_where(run, memory, true);
}

void run_release_all_but(Run *run, const void *kept)
{
	release_where(run, kept, false);
}

bool run_allocate_table(Run *run, Table *table, size_t rows, int measures)
{
	*table = (Table){.stride = run->layout.words + measures};
	table->records = run_allocate(run, rows * table->stride * sizeof(uint64_t));
	return table->records != NULL;
}

bool run_should_stop(Run *run, int thread)
{
	if (thread == 0 && call_is_cancelled(run->call)) {
		run->status = ENGINE_CANCELLED;
		run->stop = true;
	}
	return run->stop;
}

typedef struct Worker {
	pthread_t handle;
	Run *run;
	Task task;
	void *context;
	int thread;
	bool started;
} Worker;

static void *work(void *argument)
{
	Worker *worker = argument;

	worker->task(worker->run, worker->thread, worker->context);
	return NULL;
}

bool run_parallel(Run *run, Task task, void *context)
{
	Worker workers[MAX_CPU_THREADS];
	int threads = run->threads;

	for (int thread = 1; thread < threads; thread++) {
		workers[thread] = (Worker){.run = run, .task = task, .context = context, .thread = thread};
		workers[thread].started = pthread_create(&workers[thread].handle, NULL, work, &workers[thread]) == 0;
	}
	task(run, 0, context);
	for (int thread = 1; thread < threads; thread++)
		if (workers[thread].started)
			pthread_join(workers[thread].handle, NULL);
		else
			work(&workers[thread]);
	return !run->stop;
}

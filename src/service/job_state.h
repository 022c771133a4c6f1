/* The inside of a Job, for jobs.c, intake.c and job_dictionaries.c. */
#ifndef GPUCOUNT_SERVICE_JOB_STATE_H
#define GPUCOUNT_SERVICE_JOB_STATE_H

#include <pthread.h>
#include <sys/queue.h>

#include "service/held_tables.h"
#include "service/cache/table_scan.h"

struct Job {
	LIST_ENTRY(Job) link;
	uint64_t id;
	uint32_t pid;
	uint32_t role;
	uint64_t blocks_total;
	uint64_t rent_key; /* 0 if nothing can be cached, or once the job has paid */
	int references;    /* under registry_lock */
	_Atomic uint64_t blocks_done;
	_Atomic JobPhase phase;
	atomic_bool abandoned;
	uint64_t disk_limit;       /* for each temporary file */
	Dictionary **dictionaries; /* by column; NULL where it has none */
	Ranking **rankings;        /* by source; only the leader's connection uses them */
	uint32_t ranking_count;

	pthread_mutex_t lock; /* covers the rest; taken before the budget's turn, never after */
	pthread_cond_t changed;
	EngineJob work;
	EngineBatch *batches; /* lent to `work`, and kept until their blocks are cached */
	uint64_t batch_bytes;
	uint64_t held_bytes; /* of those */
	void *program_bytes; /* what its program points into */
	HeldList held;
	Viewpoint *viewpoint;
	Scan *scans;
	uint32_t tables;
	bool has_visits; /* some have been asked for */
	uint32_t current_table;
	uint64_t blocks_left;
	uint64_t batches_received;
	uint64_t rows_received;
	bool closed; /* the leader has begun to count, so no batch may follow */
	JobReport report;
	Failure failure;
};

/* Before its scans begin. `scans` has that many TableScans. */
void job_open_dictionaries(Job *job, const DictionaryKey *keys, uint32_t count, Reader scans, uint32_t tables);
/* After its rows have been released. */
void job_close_dictionaries(Job *job);
/* NULL if the job has no such column, or that has none. */
Dictionary *job_dictionary(const Job *job, uint32_t column);
bool job_dictionary_overflowed(const Job *job);
/* Every program from a client must pass through here, since its IdMaps' pointers are not to be believed. */
void job_attach_maps(const Job *job, const Program *program);

/* The rest need the job's lock. */

/* Records the first failure, and the strategies of a call. Returns whether the job can go on. */
bool job_note(Job *job, EngineStatus status, const EngineCall *call);
/* budget_take_turn(), shown as a phase of the job. */
bool job_wait_for_room(void *owner, EngineCall *call);
/* Ends their hold in the budget. The job must wait for nothing until it has released them. */
void job_let_go_of_batches(Job *job);
void job_release_batches(Job *job);
/* Releases all that the job has in the engine and the cache. */
void job_release_rows(Job *job);

#endif

/* Jobs in the service: opened by a leader, fed by it and its parallel workers, then counted. */
#ifndef GPUCOUNT_SERVICE_JOBS_H
#define GPUCOUNT_SERVICE_JOBS_H

#include "protocol/decode.h"

typedef struct Job Job;

/* How a job's leader receives its rows and is found to have gone. */
typedef struct LeaderConnection {
	bool (*send_rows)(void *context, const void *body, size_t bytes);
	bool (*has_left)(void *context);
	void *context;
} LeaderConnection;

/* The body has passed request_is_well_formed(). */
Job *job_open(const void *body, size_t bytes, JobOpened *opened);
/* After the leader has sent the WAL's marks. False once visits have begun. */
bool job_sort_again(Job *job, JobOpened *opened);
/* Whether the job is to go on; see rent.h. */
bool job_pay_rent(Job *job, uint32_t share);
/* NULL if there is no such job any more. */
Job *job_join(uint64_t id);
/* With `abandon`, the job can no longer finish, and its other connections are told so. */
void job_leave(Job *job, bool abandon);

/* False, with the failure, once the job has failed. */
bool job_is_sound(Job *job, Failure *failure);

/* The reply to a MESSAGE_NEXT_BLOCKS, which the caller frees. */
VisitList *job_next_visits(Job *job, size_t *bytes);
/*
 * Returns the slot, which only a batch with rows has. `leader` is NULL for a worker. False if the batch makes no
 * sense for this job.
 */
bool job_receive_batch(Job *job, const BatchHeader *header, uint32_t slot, const LeaderConnection *leader);

/* The caller frees the body, and closes the descriptor unless it is -1. */
typedef struct FileReply {
	void *body;
	size_t bytes;
	int descriptor;
} FileReply;

/* Both are false if the request makes no sense for this job. A failure is left for job_is_sound(). */
bool job_intern(Job *job, Reader request, FileReply *reply);
bool job_rank(Job *job, Reader request, const LeaderConnection *leader, FileReply *reply);
bool job_match(Job *job, Reader request, const LeaderConnection *leader, FileReply *reply);

/* Each of these first waits for the job's batches. This one returns an array to free, or NULL with the failure. */
ValueRange *job_ranges(Job *job, uint64_t batches, const LeaderConnection *leader, size_t *count, Failure *failure);
/* Whether the next two may be called with it. */
bool job_can_evaluate(const Job *job, const Evaluation *evaluation);
/* Sends the program's results, unless there is a `spreader` and it takes them. */
typedef struct Spreader Spreader;
bool job_probe(Job *job, const Evaluation *evaluation, Spreader *spreader, const LeaderConnection *leader,
               Failure *failure);
/* Sends them, and then fills the cache. */
bool job_finish(Job *job, const Evaluation *evaluation, const LeaderConnection *leader, JobReport *report,
                Failure *failure);

uint64_t jobs_finished(void);
/* A number that rises whenever a job is opened, fed or left. */
uint64_t jobs_activity(void);
/* The caller frees the array. */
JobInfo *jobs_list(size_t *count);

#endif

/* A job on the CPU engine inside the backend: no threads, and all memory in the context of its creation. */
#ifndef GPUCOUNT_CLIENT_LOCAL_JOB_H
#define GPUCOUNT_CLIENT_LOCAL_JOB_H

#include "client/result_store.h"
#include "protocol/messages.h"

typedef struct LocalJob LocalJob;

/* It reads `data` anew for each pass. */
LocalJob *local_job_create(const JobSpec *spec, const JobData *data);
void local_job_add(LocalJob *job, const PlainColumn *columns, uint32 rows);
void local_job_answer(LocalJob *job, int pass, ResultStore *store, JobReport *report);

#endif

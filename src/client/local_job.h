/* A job on the CPU engine inside the backend: no threads, and all memory in the context of its creation. */
#ifndef GPUCOUNT_CLIENT_LOCAL_JOB_H
#define GPUCOUNT_CLIENT_LOCAL_JOB_H

#include "client/result_store.h"
#include "protocol/messages.h"

typedef struct LocalJob LocalJob;

/* It borrows the program. */
LocalJob *local_job_create(const Program *program);
void local_job_add(LocalJob *job, const PlainColumn *columns, uint32 rows);
ValueRange local_job_range(const LocalJob *job, int column);
void local_job_answer(LocalJob *job, const Program *program, ResultStore **stores, JobReport *report);

#endif

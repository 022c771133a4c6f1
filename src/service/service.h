/* What all parts of gpucountd share. It is set before the first connection and constant from then on. */
#ifndef GPUCOUNT_SERVICE_SERVICE_H
#define GPUCOUNT_SERVICE_SERVICE_H

#include <pthread.h>

#include "protocol/messages.h"

extern Engine *service_engine;
extern Hello service_hello;
extern int service_cores;

/* Writes a line to the server's log. */
void service_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A CUDA context does not recover from ENGINE_FAILED, so the service exits. The next query starts a new one. */
void service_end_if_failed(EngineStatus status, const EngineCall *call);

/* Zeroed memory for bookkeeping. Without it the service exits, and the next query starts a new one. */
void *service_allocate(size_t count, size_t size);

/* For one that lasts as long as the service, which exits without it. */
void service_start_thread(void *(*run)(void *));

uint64_t service_microseconds(void);
/* Returns soon even without a signal, so that the caller can see whether its client has left. */
void service_wait_briefly(pthread_cond_t *condition, pthread_mutex_t *lock);

#endif

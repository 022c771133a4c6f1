/* Logging, allocation and the clock, for all of the service. */
#include "service/service.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define BRIEF_WAIT_MICROSECONDS 50000

Engine *service_engine;
int service_cores;
Hello service_hello = {.version = PROTOCOL_VERSION};

void service_log(const char *format, ...)
{
	char line[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	fprintf(stderr, "gpucountd[%d]: %s\n", (int)getpid(), line);
}

void service_end_if_failed(EngineStatus status, const EngineCall *call)
{
	if (status == ENGINE_FAILED) {
		service_log("%s", call->error);
		_exit(1);
	}
}

void *service_allocate(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	if (!memory) {
		service_log("out of host memory");
		_exit(1);
	}
	return memory;
}

void service_start_thread(void *(*run)(void *))
{
	pthread_t thread;

	if ((errno = pthread_create(&thread, NULL, run, NULL)) != 0) {
		service_log("could not start a thread: %m");
		_exit(1);
	}
	pthread_detach(thread);
}

uint64_t service_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

void service_wait_briefly(pthread_cond_t *condition, pthread_mutex_t *lock)
{
	uint64_t end = service_microseconds() + BRIEF_WAIT_MICROSECONDS;

	pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC,
	                       &(struct timespec){(time_t)(end / 1000000), (long)(end % 1000000 * 1000)});
}

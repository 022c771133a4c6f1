/*
 * gpucountd: owns the engine and the column cache for one PostgreSQL cluster. Its supervisor, a background worker,
 * starts it with a control socket and a listening socket, and it ends when the control socket closes.
 *
 * Usage: gpucountd PROTOCOL_VERSION auto|gpu|cpu DEVICE MEMORY_LIMIT_BYTES [WHY_NOT_THE_GPU]
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "service/budget.h"
#include "service/cache/dictionaries.h"
#include "service/connection.h"
#include "service/cores.h"
#include "service/list_keeper.h"
#include "service/service.h"
#include "service/staging.h"
#include "service/upkeep.h"

enum {
	ARGUMENT_PROTOCOL = 1,
	ARGUMENT_ENGINE,
	ARGUMENT_DEVICE,
	ARGUMENT_MEMORY_LIMIT,
	ARGUMENT_REASON
};

/* An orphan that dies by a signal looks like a crash to a postmaster that has adopted it. */
static void exit_quietly(int signal_number)
{
	_exit(0);
}

static void prepare_process(void)
{
	struct rlimit descriptors;

	/* After restart_on_cpu(), a descriptor that the GPU driver left open would keep its context alive. */
	closefrom(SERVICE_LISTENER_FD + 1);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGQUIT, exit_quietly);
	/* The postmaster sends these to the supervisor's whole process group. */
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);

	getrlimit(RLIMIT_NOFILE, &descriptors);
	descriptors.rlim_cur = descriptors.rlim_max;
	setrlimit(RLIMIT_NOFILE, &descriptors);
	list_keeper_start();
	upkeep_start();
}

/* False with the reason in call->error. */
static bool open_engine(char **arguments, EngineCall *call)
{
	service_cores = usable_cores();
	if (strcmp(arguments[ARGUMENT_ENGINE], "cpu") == 0) {
		snprintf(service_hello.no_gpu_reason, sizeof(service_hello.no_gpu_reason), "%s",
		         arguments[ARGUMENT_REASON] ? arguments[ARGUMENT_REASON] : "gpucount.engine is cpu");
		service_engine = cpu_engine_open(&budgeted_memory, service_cores);
		if (!service_engine)
			snprintf(call->error, sizeof(call->error), "out of memory");
		return service_engine != NULL;
	}
	service_engine = gpu_engine_open(
	    &budgeted_memory, &(GpuOptions){.device = (int)strtol(arguments[ARGUMENT_DEVICE], NULL, 10)}, call);
	if (service_engine && service_engine->default_memory_limit < LEAST_MEMORY_LIMIT) {
		snprintf(call->error, sizeof(call->error), "the GPU is out of memory: other processes have taken it");
		return false;
	}
	return service_engine != NULL;
}

/*
 * Replaces this process by one that counts on the CPU. However far the GPU's start had come, that releases all of
 * it: the context, pinned memory, and the driver's threads and mappings. Returns only if it fails.
 */
static void restart_on_cpu(char **arguments, EngineCall *call)
{
	execl(arguments[0], arguments[0], arguments[ARGUMENT_PROTOCOL], "cpu", arguments[ARGUMENT_DEVICE],
	      arguments[ARGUMENT_MEMORY_LIMIT], call->error, NULL);
	service_log("could not run \"%s\": %m", arguments[0]);
}

/* False with the reason in call->error. */
static bool start(char **arguments, EngineCall *call)
{
	if (strtol(arguments[ARGUMENT_PROTOCOL], NULL, 10) != PROTOCOL_VERSION) {
		snprintf(call->error, sizeof(call->error), "gpucountd speaks protocol %d, but the extension speaks %s",
		         PROTOCOL_VERSION, arguments[ARGUMENT_PROTOCOL]);
		return false;
	}
	if (!open_engine(arguments, call) || !staging_create(call)) {
		if (strcmp(arguments[ARGUMENT_ENGINE], "auto") == 0)
			restart_on_cpu(arguments, call);
		return false;
	}
	snprintf(service_hello.engine, sizeof(service_hello.engine), "%s", service_engine->ops->name);
	budget_set_limit(strtoull(arguments[ARGUMENT_MEMORY_LIMIT], NULL, 10));
	return true;
}

static void *connection_thread(void *socket)
{
	serve_connection((int)(intptr_t)socket);
	return NULL;
}

static void accept_connection(void)
{
	intptr_t socket = accept4(SERVICE_LISTENER_FD, NULL, NULL, SOCK_CLOEXEC);
	pthread_t thread;

	if (socket < 0) {
		service_log("could not accept a connection: %m");
		usleep(100000);
	} else if ((errno = pthread_create(&thread, NULL, connection_thread, (void *)socket)) != 0) {
		service_log("could not start a thread: %m");
		close((int)socket);
	} else
		pthread_detach(thread);
}

int main(int argc, char **argv)
{
	struct pollfd sockets[] = {{SERVICE_CONTROL_FD, POLLIN, 0}, {SERVICE_LISTENER_FD, POLLIN, 0}};
	StartReport report = {""};
	EngineCall call = {0};
	bool started;

	if (argc != ARGUMENT_REASON && argc != ARGUMENT_REASON + 1) {
		fprintf(stderr, "gpucountd is started by the gpucount extension, not by hand\n");
		return 1;
	}
	prepare_process();
	started = start(argv, &call);
	if (!started)
		snprintf(report.failure, sizeof(report.failure), "%s", call.error);
	if (send(SERVICE_CONTROL_FD, &report, sizeof(report), 0) < 0 || !started)
		_exit(1);
	service_log("counting on %s", service_engine->device);

	for (;;) {
		ServiceSettings settings;

		if (poll(sockets, 2, -1) <= 0)
			continue;
		if (!sockets[0].revents)
			accept_connection();
		else if (recv(SERVICE_CONTROL_FD, &settings, sizeof(settings), MSG_WAITALL) == sizeof(settings)) {
			list_keeper_enable(settings.keeps_column_list);
			budget_set_limit(settings.memory_limit);
			dictionaries_trim();
		} else
			_exit(0); /* not exit(): other threads are still inside the engine */
	}
}

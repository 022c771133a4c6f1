/*
 * The background worker that spawns gpucountd, and follows the WAL for it until it ends.
 *
 * The postmaster restarts the cluster when one of its own children dies badly, but it never sees this grandchild.
 * The service cannot outlive the supervisor, so its cache never survives a crash restart, after which LSNs repeat.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/guc.h"

#include "client/follower.h"
#include "client/settings.h"
#include "client/shared_state.h"
#include "client/supervisor.h"
#include "compat.h"

/* A process inside the GPU driver can be slow to die, and shutdown must not wait for it forever. */
#define REAP_MILLISECONDS 5000
/* For the service to write its list of columns. */
#define GRACE_MILLISECONDS 1000

typedef struct Service {
	pid_t pid;
	int control;
	int engine;
	int device;
	bool ready;
	StartReport report;
} Service;

static uint64 memory_limit_bytes(void)
{
	return (uint64)settings.memory_limit_kb * 1024;
}

/* Backends connect at once, and their greeting waits until the engine is up. */
static int listen_for_backends(void)
{
	struct sockaddr_un address = SERVICE_ADDRESS;
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	mode_t usual_mask = umask(S_IRWXG | S_IRWXO | S_IXUSR);
	bool listening;

	unlink(address.sun_path);
	listening = listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	            listen(listener, SOMAXCONN) == 0;
	umask(usual_mask);
	return listening ? listener : -1;
}

/* Sets errno. The child gets default signals and no descriptor of the server's but the standard three. */
static bool spawn_program(Service *service, char *program, int listener, int control)
{
	char *arguments[] = {program,
	                     psprintf("%d", PROTOCOL_VERSION),
	                     pstrdup(GetConfigOption("gpucount.engine", false, false)),
	                     psprintf("%d", settings.device),
	                     psprintf(UINT64_FORMAT, memory_limit_bytes()),
	                     NULL};
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t signals;

	posix_spawn_file_actions_init(&files);
	/* In this order, since `control` was opened last and lies above both targets. */
	posix_spawn_file_actions_adddup2(&files, listener, SERVICE_LISTENER_FD);
	posix_spawn_file_actions_adddup2(&files, control, SERVICE_CONTROL_FD);
	posix_spawn_file_actions_addclosefrom_np(&files, SERVICE_LISTENER_FD + 1);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	errno = posix_spawn(&service->pid, program, &files, &attributes, arguments, environ);
	return errno == 0;
}

/* Beside this library, wherever dynamic_library_path found that. */
static char *program_path(void)
{
	Dl_info library;
	char *directory;

	dladdr(&settings, &library);
	directory = pstrdup(library.dli_fname);
	get_parent_directory(directory);
	return psprintf("%s/gpucountd", directory);
}

static bool start_service(Service *service)
{
	char *program = program_path();
	int listener = listen_for_backends();
	int control[2];

	if (listener < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) != 0) {
		snprintf(service->report.failure, REASON_BYTES, "could not create the service's socket: %m");
		return false;
	}
	if (!spawn_program(service, program, listener, control[1])) {
		snprintf(service->report.failure, REASON_BYTES, "could not run \"%s\": %m", program);
		return false;
	}
	close(listener);
	close(control[1]);
	service->control = control[0];
	return true;
}

static bool keeps_column_list(void)
{
	return settings.is_preloaded && settings.prewarm;
}

static void send_settings(const Service *service)
{
	ServiceSettings sent = {memory_limit_bytes(), keeps_column_list()};

	(void)send(service->control, &sent, sizeof(sent), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* False if the new settings need a new service. */
static bool apply_settings(const Service *service)
{
	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	send_settings(service);
	return settings.engine == service->engine && settings.device == service->device;
}

/* Returns whether the service ended by itself. SIGCHLD sets no latch here, but the control socket closes. */
static bool watch_service(Service *service)
{
	while (!ShutdownRequestPending && (!ConfigReloadPending || apply_settings(service))) {
		int events =
		    WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
		                      service->control, FOLLOWER_ROUND_MILLISECONDS, PG_WAIT_EXTENSION);

		ResetLatch(MyLatch);
		if (events & WL_TIMEOUT && service->ready)
			follow_wal();
		if (!(events & WL_SOCKET_READABLE))
			continue;
		if (recv(service->control, &service->report, sizeof(StartReport), 0) != sizeof(StartReport))
			return !ShutdownRequestPending;
		service->report.failure[REASON_BYTES - 1] = '\0';
		service->ready = service->report.failure[0] == '\0';
		if (service->ready) {
			unlink(START_FAILURE_PATH);
			send_settings(service);
			announce_service_change();
		}
	}
	return false;
}

/* Returns how it ended, or NULL if it has not. */
static char *signal_and_reap(const Service *service, int signal_number, int milliseconds)
{
	int status;

	kill(service->pid, signal_number);
	for (int waited = 0; waited < milliseconds; waited++) {
		if (waitpid(service->pid, &status, WNOHANG) == service->pid)
			return wait_result_to_str(status);
		pg_usleep(1000);
	}
	return NULL;
}

/* Returns how it ended. */
static char *stop_service(const Service *service)
{
	char *ending = NULL;

	unlink(SERVICE_ADDRESS.sun_path);
	if (keeps_column_list())
		ending = signal_and_reap(service, SIGTERM, GRACE_MILLISECONDS);
	if (!ending)
		ending = signal_and_reap(service, SIGKILL, REAP_MILLISECONDS);
	return ending ? ending : "it does not respond to SIGKILL";
}

void gpucount_supervisor_main(Datum argument)
{
	Service service = {.engine = settings.engine, .device = settings.device};
	int lock_file = open(SERVICE_LOCK_PATH, O_RDWR | O_CLOEXEC);

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();
	if (!service_lock_take(lock_file, LOCK_OF_SUPERVISOR) || ftruncate(lock_file, SUPERVISOR_HAS_RUN) != 0)
		proc_exit(0);

	if (start_service(&service)) {
		bool ended_by_itself = watch_service(&service);
		char *ending = stop_service(&service);

		if (!ended_by_itself)
			unlink(PREWARM_ATTEMPTS_PATH);
		if (!ended_by_itself || service.ready)
			announce_service_change();
		if (!ended_by_itself)
			proc_exit(0);
		if (service.ready) {
			ereport(LOG, errmsg("gpucount service ended: %s", ending),
			        errdetail("A new one starts when it is needed."));
			proc_exit(0);
		}
		if (service.report.failure[0] == '\0')
			snprintf(service.report.failure, REASON_BYTES, "gpucountd ended while starting: %s", ending);
	}
	start_failure_record(service.report.failure);
	proc_exit(0);
}

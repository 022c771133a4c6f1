/* A backend's part in starting the service, and the record of failed starts that spaces out the next ones. */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/timestamp.h"

#include "client/settings.h"
#include "client/supervisor.h"
#include "compat.h"

#define POLL_MILLISECONDS 2
#define FIRST_BACKOFF_MILLISECONDS 1000
#define MOST_BACKOFF_DOUBLINGS 5

static struct flock lock_region(ServiceLock lock)
{
	return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = lock, .l_len = 1};
}

bool service_lock_take(int file, ServiceLock lock)
{
	struct flock region = lock_region(lock);

	return fcntl(file, F_SETLK, &region) == 0;
}

static bool supervisor_is_running(int lock_file)
{
	struct flock region = lock_region(LOCK_OF_SUPERVISOR);

	return fcntl(lock_file, F_GETLK, &region) == 0 && region.l_type != F_UNLCK;
}

/* False if there is none from this server and these settings. */
static bool start_failure_read(StartFailure *failure)
{
	int file = OpenTransientFile(START_FAILURE_PATH, O_RDONLY);
	bool whole;

	if (file < 0)
		return false;
	whole = read(file, failure, sizeof(StartFailure)) == sizeof(StartFailure);
	CloseTransientFile(file);
	return whole && failure->server_start == PgStartTime && failure->engine == settings.engine &&
	       failure->device == settings.device;
}

void start_failure_record(const char *reason)
{
	StartFailure failure;
	int earlier = start_failure_read(&failure) ? failure.failures : 0;
	int backoff = FIRST_BACKOFF_MILLISECONDS << Min(earlier, MOST_BACKOFF_DOUBLINGS);
	int file;

	failure = (StartFailure){.server_start = PgStartTime, .engine = settings.engine, .device = settings.device};
	failure.failures = earlier + 1;
	failure.retry_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), backoff);
	strlcpy(failure.reason, reason, REASON_BYTES);
	ereport(LOG, errmsg("gpucount service did not start: %s", reason),
	        errdetail("It will not be tried again for %d s.", backoff / 1000));
	file = OpenTransientFilePerm(START_FAILURE_PATH, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
	if (file < 0 || write(file, &failure, sizeof(failure)) != sizeof(failure))
		ereport(LOG, errcode_for_file_access(), errmsg("could not write \"%s\": %m", START_FAILURE_PATH));
	if (file >= 0)
		CloseTransientFile(file);
}

static void pause_briefly(void)
{
	(void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, POLL_MILLISECONDS,
	                named_wait_event("GpuCountStart"));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/* Returns once a supervisor runs or has ended. False with the reason if none could run. */
static bool start_supervisor(int lock_file, char reason[REASON_BYTES])
{
	BackgroundWorker worker = {
	    .bgw_name = "gpucount supervisor",
	    .bgw_type = "gpucount supervisor",
	    .bgw_flags = BGWORKER_SHMEM_ACCESS,
	    .bgw_start_time = BgWorkerStart_ConsistentState,
	    .bgw_restart_time = BGW_NEVER_RESTART,
	    .bgw_library_name = "gpucount",
	    .bgw_function_name = "gpucount_supervisor_main",
	};
	BackgroundWorkerHandle *handle;
	pid_t pid;

	if (!IsUnderPostmaster) {
		strlcpy(reason, "the server is in single-user mode", REASON_BYTES);
		return false;
	}
	if (ftruncate(lock_file, 0) != 0) {
		snprintf(reason, REASON_BYTES, "could not truncate \"%s\": %m", SERVICE_LOCK_PATH);
		return false;
	}
	if (!RegisterDynamicBackgroundWorker(&worker, &handle)) {
		strlcpy(reason, "no background worker slot is free; raise max_worker_processes", REASON_BYTES);
		return false;
	}
	while (!supervisor_is_running(lock_file) && GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED)
		pause_briefly();
	pfree(handle);
	if (supervisor_is_running(lock_file) || lseek(lock_file, 0, SEEK_END) == SUPERVISOR_HAS_RUN)
		return true;
	/* It could not be forked, or could not load the library, so it has not recorded its own failure. */
	strlcpy(reason, "the service's supervisor could not start; the server's log says why", REASON_BYTES);
	start_failure_record(reason);
	return false;
}

static bool is_backing_off(char reason[REASON_BYTES])
{
	StartFailure failure;

	if (!start_failure_read(&failure) || GetCurrentTimestamp() >= failure.retry_at)
		return false;
	strlcpy(reason, failure.reason, REASON_BYTES);
	return true;
}

bool service_launch(char reason[REASON_BYTES])
{
	int lock_file = OpenTransientFile(SERVICE_LOCK_PATH, O_RDWR | O_CREAT);
	bool hopeful = true;

	if (lock_file < 0) {
		snprintf(reason, REASON_BYTES, "could not open \"%s\": %m", SERVICE_LOCK_PATH);
		return false;
	}
	if (service_lock_take(lock_file, LOCK_OF_LAUNCHER) && !supervisor_is_running(lock_file))
		hopeful = !is_backing_off(reason) && start_supervisor(lock_file, reason);
	else
		pause_briefly();
	CloseTransientFile(lock_file);
	return hopeful;
}

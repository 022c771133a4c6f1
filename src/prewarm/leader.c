/*
 * See leader.h. It stays for the server's life, since only such a worker is started again after a crash.
 *
 * Warming may be what kills the service, or the server. So each one first adds a byte to a file, which is removed
 * once the service has shown that it lasts.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <unistd.h>

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/procsignal.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "client/link.h"
#include "client/load_requests.h"
#include "client/settings.h"
#include "client/shared_state.h"
#include "client/supervisor.h"
#include "prewarm/leader.h"
#include "prewarm/plan.h"
#include "prewarm/warming.h"

#define MOST_ATTEMPTS 5
#define PROBATION_MILLISECONDS 60000
#define RESTART_SECONDS 10

/* When the warmed service will have lasted long enough; 0 if none is being watched. */
static TimestampTz probation_end;

void prewarm_register_leader(void)
{
	RegisterBackgroundWorker(&(BackgroundWorker){
	    .bgw_name = "gpucount prewarm leader",
	    .bgw_type = "gpucount prewarm leader",
	    .bgw_flags = BGWORKER_SHMEM_ACCESS,
	    .bgw_start_time = BgWorkerStart_ConsistentState,
	    .bgw_restart_time = RESTART_SECONDS,
	    .bgw_library_name = "gpucount",
	    .bgw_function_name = "gpucount_prewarm_leader_main",
	});
}

static int attempts(void)
{
	struct stat file;

	return stat(PREWARM_ATTEMPTS_PATH, &file) == 0 ? (int)file.st_size : 0;
}

static void record_attempt(void)
{
	FILE *file = AllocateFile(PREWARM_ATTEMPTS_PATH, "a");

	if (!file || fputc('.', file) == EOF || FreeFile(file) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not write \"%s\": %m", PREWARM_ATTEMPTS_PATH));
}

/* From here on the service, if there is one, lists what it has. */
static void end_warming(void)
{
	(void)link_open_running(MESSAGE_WARMED, NULL, 0);
}

static void forget_list(void)
{
	unlink(COLUMN_LIST_PATH);
	unlink(PREWARM_ATTEMPTS_PATH);
	end_warming();
}

static const ServiceStatus *status_from(Link *link)
{
	return (ServiceStatus *)link_body(link)->data;
}

/* Starts a service if there is a list for it. */
static void warm_if_due(void)
{
	Link *link = link_open_running(MESSAGE_STATUS, NULL, 0);
	char reason[REASON_BYTES];
	List *columns;

	if (link && !status_from(link)->awaits_warming)
		return;
	probation_end = 0;
	columns = read_column_list();
	if (columns && attempts() >= MOST_ATTEMPTS) {
		ereport(LOG, errmsg("gpucount prewarm gives up, and forgets its list of columns"),
		        errdetail("The service died during or soon after each of the last %d warmings.", MOST_ATTEMPTS));
		columns = NIL;
	}
	if (!columns) {
		forget_list();
		return;
	}
	link = link_open(MESSAGE_STATUS, NULL, 0, reason);
	if (!link) {
		ereport(LOG, errmsg("gpucount prewarm waits until a query starts the service: %s", reason));
		return;
	}
	record_attempt();
	if (!warm_service(status_from(link), columns, LOG))
		return;
	end_warming();
	probation_end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PROBATION_MILLISECONDS);
}

/* Those of a service that has ended since are dropped. False if there were none. */
static bool serve_requests(void)
{
	List *columns = take_load_requests();
	Link *link = columns ? link_open_running(MESSAGE_STATUS, NULL, 0) : NULL;

	if (link)
		(void)warm_service(status_from(link), columns, DEBUG1);
	return columns != NIL;
}

static bool take_service_change(void)
{
	SharedState *state = shared_state();
	bool has_changed;

	SpinLockAcquire(&state->lock);
	has_changed = state->service_has_changed;
	state->service_has_changed = false;
	SpinLockRelease(&state->lock);
	return has_changed;
}

static void set_leader(Latch *latch)
{
	SharedState *state = shared_state();

	SpinLockAcquire(&state->lock);
	state->prewarm_leader = latch;
	state->service_has_changed = true;
	state->warming = (WarmingProgress){0};
	SpinLockRelease(&state->lock);
}

static void step_down(int code, Datum unused)
{
	set_leader(NULL);
}

void gpucount_prewarm_leader_main(Datum argument)
{
	MemoryContext scratch = AllocSetContextCreate(TopMemoryContext, "gpucount prewarm", ALLOCSET_DEFAULT_SIZES);

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	pqsignal(SIGUSR1, procsignal_sigusr1_handler);
	BackgroundWorkerUnblockSignals();
	before_shmem_exit(step_down, 0);
	set_leader(MyLatch);

	MemoryContextSwitchTo(scratch);
	for (;; MemoryContextReset(scratch)) {
		if (settings.prewarm && take_service_change()) {
			warm_if_due();
			/* A warming that was turned off is taken up again when it is turned on. */
			if (!settings.prewarm)
				announce_service_change();
		} else if (probation_end && GetCurrentTimestamp() >= probation_end) {
			unlink(PREWARM_ATTEMPTS_PATH);
			probation_end = 0;
		} else if (!serve_requests())
			prewarm_sleep(probation_end ? TimestampDifferenceMilliseconds(GetCurrentTimestamp(), probation_end)
			                            : -1);
	}
}

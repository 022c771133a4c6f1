/* See warming.h. The leader watches the locks, so a worker gives way even while it waits for a disk or the service.
 */
#include "postgres.h"

#include <signal.h>

#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "client/settings.h"
#include "client/shared_state.h"
#include "compat.h"
#include "prewarm/warming.h"
#include "prewarm/worker.h"

#define WATCH_MILLISECONDS 100
/* Loads that gave way are tried again in a later round. The pauses double, and make about a minute in all. */
#define FIRST_PAUSE_MILLISECONDS 250
#define ROUNDS 9

typedef struct Warming {
	pid_t service;
	dsm_segment *segment;
	WarmingPlan *plan;
} Warming;

void prewarm_sleep(long milliseconds)
{
	(void)WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (milliseconds >= 0 ? WL_TIMEOUT : 0),
	                milliseconds, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	/* CHECK_FOR_INTERRUPTS() would log each shutdown as an error. */
	if (ProcDiePending)
		proc_exit(0);
	if (ConfigReloadPending) {
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

static bool goes_on(const Warming *warming)
{
	return settings.prewarm && kill(warming->service, 0) == 0;
}

static LOCKMASK conflicts_of(const LockInstanceData *lock, LOCKMODE mode)
{
	return GetLockTagsMethodTable(&lock->locktag)->conflictTab[mode];
}

/* Dropping, copying, renaming or moving a database locks out new connections, and then waits for the others. */
static bool closes_database(const LockInstanceData *lock, Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	return memcmp(&lock->locktag, &tag, sizeof(tag)) == 0 && lock->holdMask & conflicts_of(lock, RowExclusiveLock);
}

static bool waits_for(const LockInstanceData *waiter, const LockData *all, pid_t worker)
{
	for (const LockInstanceData *held = all->locks; held < all->locks + all->nelements; held++)
		if (held->pid == worker && memcmp(&held->locktag, &waiter->locktag, sizeof(LOCKTAG)) == 0 &&
		    held->holdMask & conflicts_of(waiter, waiter->waitLockMode))
			return true;
	return false;
}

/* That includes CREATE INDEX CONCURRENTLY, which waits for the worker's snapshot by a lock on its transaction. */
static bool is_in_the_way(pid_t worker, Oid database)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "gpucount locks", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const LockData *all = GetLockStatusData();
	bool in_the_way = false;

	for (const LockInstanceData *lock = all->locks; !in_the_way && lock < all->locks + all->nelements; lock++)
		in_the_way = closes_database(lock, database) ||
		             (lock->waitLockMode != NoLock && lock->pid != worker && waits_for(lock, all, worker));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return in_the_way;
}

/* False if the worker gave way, or had no slot. */
static bool run_worker(const Warming *warming, Oid database)
{
	BackgroundWorker worker = {
	    .bgw_name = "gpucount prewarm worker",
	    .bgw_type = "gpucount prewarm worker",
	    .bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
	    .bgw_start_time = BgWorkerStart_ConsistentState,
	    .bgw_restart_time = BGW_NEVER_RESTART,
	    .bgw_library_name = "gpucount",
	    .bgw_function_name = "gpucount_prewarm_worker_main",
	    .bgw_main_arg = UInt32GetDatum(dsm_segment_handle(warming->segment)),
	    .bgw_notify_pid = MyProcPid,
	};
	BackgroundWorkerHandle *handle;
	BgwHandleStatus status;
	bool gave_way = false;
	pid_t pid;

	warming->plan->database = database;
	if (is_in_the_way(InvalidPid, database))
		return false;
	if (!RegisterDynamicBackgroundWorker(&worker, &handle)) {
		ereport(LOG, errmsg("gpucount prewarm finds no free background worker slot"),
		        errhint("Raise max_worker_processes."));
		return false;
	}
	while ((status = GetBackgroundWorkerPid(handle, &pid)) != BGWH_STOPPED) {
		if (!gave_way && (!goes_on(warming) || (status == BGWH_STARTED && is_in_the_way(pid, database)))) {
			if (goes_on(warming))
				ereport(LOG,
				        errmsg("gpucount prewarm gives way to a command in the database with OID %u", database));
			TerminateBackgroundWorker(handle);
			gave_way = true;
		}
		prewarm_sleep(WATCH_MILLISECONDS);
	}
	pfree(handle);
	return !gave_way;
}

/* Runs a worker from plan->next on, and moves that past what it has done or cannot do in this round. */
static void load_next_tables(const Warming *warming)
{
	WarmingPlan *plan = warming->plan;
	uint32 first = plan->next;
	Oid database = plan->loads[first].table.database;
	bool ran_freely = run_worker(warming, database);
	WarmingProgress progress = warming_progress();
	Load *last = plan->next < plan->load_count ? &plan->loads[plan->next] : NULL;

	set_warming_progress((WarmingProgress){progress.blocks_total, progress.blocks_done});
	if (last && last->state == LOAD_RUNNING) {
		if (ran_freely)
			close_load(last, LOAD_SKIPPED);
		else
			last->state = LOAD_PENDING;
		plan->next++;
	} else if (plan->next == first && !ran_freely) {
		while (plan->next < plan->load_count && plan->loads[plan->next].table.database == database)
			plan->next++;
	} else if (plan->next == first) {
		/* It could not connect, and has logged why: the database is gone, or takes no connections. */
		for (Load *load = plan->loads; load < plan->loads + plan->load_count; load++)
			if (load->table.database == database && load->state == LOAD_PENDING)
				close_load(load, LOAD_SKIPPED);
	}
}

static uint32 columns_in_state(const WarmingPlan *plan, LoadState state)
{
	uint32 columns = 0;

	for (const Load *load = plan->loads; load < plan->loads + plan->load_count; load++)
		columns += load->state == state ? load->columns : 0;
	return columns;
}

static void pause_before_round(const Warming *warming, int round)
{
	TimestampTz start = GetCurrentTimestamp();

	while (goes_on(warming) &&
	       !TimestampDifferenceExceeds(start, GetCurrentTimestamp(), FIRST_PAUSE_MILLISECONDS << (round - 1)))
		prewarm_sleep(WATCH_MILLISECONDS);
}

bool warm_service(const ServiceStatus *service, List *columns, int log_level)
{
	dsm_segment *segment = plan_warming(columns, service->memory_limit);
	WarmingPlan *plan = dsm_segment_address(segment);
	Warming warming = {service->pid, segment, plan};
	bool is_complete;

	set_warming_progress((WarmingProgress){plan->blocks_total});
	for (int round = 0; round < ROUNDS && columns_in_state(plan, LOAD_PENDING) > 0; round++) {
		if (round > 0)
			pause_before_round(&warming, round);
		for (plan->next = 0; plan->next < plan->load_count && goes_on(&warming);)
			if (plan->loads[plan->next].state == LOAD_PENDING)
				load_next_tables(&warming);
			else
				plan->next++;
	}
	is_complete = goes_on(&warming);
	if (is_complete)
		ereport(log_level, errmsg("gpucount prewarm loaded %u of %d columns", columns_in_state(plan, LOAD_DONE),
		                          list_length(columns)));
	set_warming_progress((WarmingProgress){0});
	dsm_detach(segment);
	return is_complete;
}

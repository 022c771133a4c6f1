/* See shared_state.h. */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "client/shared_state.h"

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;
static SharedState *state;

static void attach(void)
{
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	state = ShmemInitStruct("gpucount", sizeof(SharedState), &found);
	if (!found) {
		memset(state, 0, sizeof(SharedState));
		for (int counter = 0; counter < COUNTERS; counter++)
			pg_atomic_init_u64(&state->counters[counter], 0);
		SpinLockInit(&state->lock);
	}
	LWLockRelease(AddinShmemInitLock);
}

static void request_hook(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(CACHELINEALIGN(sizeof(SharedState)));
}

static void startup_hook(void)
{
	if (next_startup_hook)
		next_startup_hook();
	attach();
}

void shared_state_request(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_hook;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = startup_hook;
}

SharedState *shared_state(void)
{
	if (!state)
		attach();
	return state;
}

void announce_service_change(void)
{
	Latch *leader;

	SpinLockAcquire(&shared_state()->lock);
	state->service_has_changed = true;
	leader = state->prewarm_leader;
	SpinLockRelease(&state->lock);
	if (leader)
		SetLatch(leader);
}

WarmingProgress warming_progress(void)
{
	WarmingProgress progress;

	SpinLockAcquire(&shared_state()->lock);
	progress = state->warming;
	SpinLockRelease(&state->lock);
	return progress;
}

void set_warming_progress(WarmingProgress progress)
{
	SpinLockAcquire(&shared_state()->lock);
	state->warming = progress;
	SpinLockRelease(&state->lock);
}

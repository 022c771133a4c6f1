/* The few words of PostgreSQL's shared memory that gpucount has. The service is not attached to them. */
#ifndef GPUCOUNT_CLIENT_SHARED_STATE_H
#define GPUCOUNT_CLIENT_SHARED_STATE_H

#include "storage/dsm.h"
#include "storage/latch.h"
#include "storage/spin.h"

#include "client/counters.h"

#define MOST_LOAD_REQUESTS 16

typedef struct WarmingProgress {
	uint64 blocks_total; /* 0 when nothing is being warmed */
	uint64 blocks_done;  /* before the worker's present job */
	uint32 job_blocks;   /* what that job will add */
	int worker_pid;      /* 0 between jobs */
} WarmingProgress;

typedef struct SharedState {
	pg_atomic_uint64 counters[COUNTERS];
	slock_t lock; /* covers the rest */
	Latch *prewarm_leader;
	bool service_has_changed; /* one has become ready, or has ended, since the leader last looked */
	WarmingProgress warming;
	int load_request_count; /* see load_requests.h */
	dsm_handle load_requests[MOST_LOAD_REQUESTS];
} SharedState;

/* While the library is being preloaded. Otherwise the state comes from PostgreSQL's spare memory, on first use. */
void shared_state_request(void);
SharedState *shared_state(void);

/* For the supervisor. */
void announce_service_change(void);

WarmingProgress warming_progress(void);
void set_warming_progress(WarmingProgress progress);

#endif

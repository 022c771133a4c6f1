/* See shares.h. */
#include "engine/shares.h"

#include <pthread.h>
#include <stdatomic.h>

#define MOST_THREADS 32
#define ITEMS_PER_SHARE 16384
/* The C library keeps the stacks of ended threads for reuse only up to 40 MB in all. */
#define STACK_BYTES (256 << 10)

typedef struct Shares {
	ShareTask *task;
	void *context;
	uint32_t count;
	_Atomic uint64_t next;
} Shares;

/* False when none is left. */
static bool run_share(Shares *shares)
{
	uint64_t first = atomic_fetch_add(&shares->next, ITEMS_PER_SHARE);

	if (first < shares->count)
		shares->task(shares->context, first,
		             first + ITEMS_PER_SHARE < shares->count ? first + ITEMS_PER_SHARE : shares->count);
	return first < shares->count;
}

static void *run_shares(void *shares)
{
	while (run_share(shares))
		;
	return NULL;
}

bool run_in_shares(EngineCall *call, int threads, uint32_t count, ShareTask *task, void *context)
{
	Shares shares = {task, context, count};
	pthread_t helpers[MOST_THREADS];
	pthread_attr_t attributes;
	bool is_cancelled = false;
	int started = 0;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	while (started + 1 < threads && started < MOST_THREADS && (uint32_t)(started + 1) * ITEMS_PER_SHARE < count &&
	       pthread_create(&helpers[started], &attributes, run_shares, &shares) == 0)
		started++;
	pthread_attr_destroy(&attributes);
	while (!is_cancelled && run_share(&shares))
		is_cancelled = call_is_cancelled(call);
	shares.next = count;
	while (started > 0)
		pthread_join(helpers[--started], NULL);
	return !is_cancelled;
}

/* Three atomic counters, and a queue for the turn. budget.h explains the rules. */
#include "service/budget.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "service/service.h"

/* Of the least limit this leaves 6 MB: a batch, and the work of counting it in parts. */
#define HELD_PERCENT 80
#define MOST_BOOKKEEPING_BYTES ((uint64_t)2 << 30)
#define ROOM_CHECK_MICROSECONDS 500

typedef struct Waiter {
	TAILQ_ENTRY(Waiter) link;
	pthread_cond_t is_first;
} Waiter;

static Reclaimer *reclaim;
static _Atomic uint64_t limit;
static _Atomic uint64_t used;
static _Atomic uint64_t held;
static _Atomic uint64_t bookkeeping; /* a part of `used` */

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
/* The first has the turn. */
static TAILQ_HEAD(, Waiter) queue = TAILQ_HEAD_INITIALIZER(queue);
static atomic_bool turn_is_taken;
static _Thread_local Waiter self = {.is_first = PTHREAD_COND_INITIALIZER};
static _Thread_local bool has_turn;

uint64_t budget_held_share(void)
{
	return limit / 100 * HELD_PERCENT;
}

static uint64_t allowance(void)
{
	return turn_is_taken && !has_turn ? budget_held_share() : limit;
}

static void *allocate(void *context, size_t bytes)
{
	return malloc(bytes);
}

static void release(void *context, void *memory)
{
	free(memory);
}

static bool reserve(void *context, size_t bytes)
{
	for (;;) {
		uint64_t before = used;
		uint64_t allowed = allowance();

		if (before + bytes > allowed) {
			if (!reclaim(before + bytes - allowed))
				return false;
		} else if (atomic_compare_exchange_weak(&used, &before, before + bytes)) {
			if (before + bytes <= allowance())
				return true;
			used -= bytes; /* another thread has just taken the turn, and counts on this room */
		}
	}
}

static void unreserve(void *context, size_t bytes)
{
	used -= bytes;
}

const EngineMemory budgeted_memory = {allocate, release, reserve, unreserve, NULL};

void budget_set_reclaimer(Reclaimer *reclaimer)
{
	reclaim = reclaimer;
}

void budget_set_limit(uint64_t bytes)
{
	limit = bytes ? bytes : service_engine->default_memory_limit;
	while (reclaim(used > limit ? 1 : 0) && used > limit)
		;
}

uint64_t budget_limit(void)
{
	return limit;
}

uint64_t budget_used(void)
{
	uint64_t reserved = used;
	uint64_t promised = held;

	/* Memory is held before it is reserved. */
	return reserved > promised ? reserved : promised;
}

bool budget_hold(uint64_t bytes)
{
	uint64_t before = held;

	while (bytes > 0 && before + bytes <= budget_held_share())
		if (atomic_compare_exchange_weak(&held, &before, before + bytes))
			return true;
	return bytes == 0;
}

void budget_let_go(uint64_t bytes)
{
	held -= bytes;
}

uint64_t budget_held(void)
{
	return held;
}

bool budget_reserve_bookkeeping(uint64_t bytes)
{
	bool has_room = true;

	bookkeeping += bytes;
	while (has_room && bookkeeping > MOST_BOOKKEEPING_BYTES)
		has_room = reclaim(1);
	if (has_room && reserve(NULL, bytes))
		return true;
	bookkeeping -= bytes;
	return false;
}

void budget_release_bookkeeping(uint64_t bytes)
{
	bookkeeping -= bytes;
	unreserve(NULL, bytes);
}

/* Under queue_lock. */
static void leave_queue(void)
{
	TAILQ_REMOVE(&queue, &self, link);
	turn_is_taken = !TAILQ_EMPTY(&queue);
	if (!TAILQ_EMPTY(&queue))
		pthread_cond_signal(&TAILQ_FIRST(&queue)->is_first);
}

/* After the limit was lowered, too much may be held, and then nothing says that room will come. */
static void await_room(const EngineCall *call)
{
	while (held <= budget_held_share() && !call_is_cancelled(call)) {
		uint64_t room = limit - budget_held_share();

		if (reserve(NULL, room)) {
			unreserve(NULL, room);
			return;
		}
		usleep(ROOM_CHECK_MICROSECONDS);
	}
}

bool budget_take_turn(const EngineCall *call)
{
	if (has_turn)
		return false;
	pthread_mutex_lock(&queue_lock);
	TAILQ_INSERT_TAIL(&queue, &self, link);
	turn_is_taken = true;
	while (!(has_turn = TAILQ_FIRST(&queue) == &self) && !call_is_cancelled(call))
		service_wait_briefly(&self.is_first, &queue_lock);
	if (!has_turn)
		leave_queue();
	pthread_mutex_unlock(&queue_lock);
	if (has_turn)
		await_room(call);
	return has_turn;
}

void budget_end_turn(void)
{
	if (!has_turn)
		return;
	has_turn = false;
	pthread_mutex_lock(&queue_lock);
	leave_queue();
	pthread_mutex_unlock(&queue_lock);
}

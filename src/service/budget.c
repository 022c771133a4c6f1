#include "service/budget.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "service/cache.h"
#include "service/service.h"

static _Atomic uint64_t limit;
static _Atomic uint64_t used;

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
		uint64_t allowed = limit;

		if (before + bytes <= allowed) {
			if (atomic_compare_exchange_weak(&used, &before, before + bytes))
				return true;
		} else if (!cache_make_room(before + bytes - allowed))
			return false;
	}
}

static void unreserve(void *context, size_t bytes)
{
	used -= bytes;
}

const EngineMemory budgeted_memory = {allocate, release, reserve, unreserve, NULL};

void budget_set_limit(uint64_t bytes)
{
	limit = bytes ? bytes : service_engine->default_memory_limit;
	while (used > limit && cache_make_room(1))
		;
}

uint64_t budget_limit(void)
{
	return limit;
}

uint64_t budget_used(void)
{
	return used;
}

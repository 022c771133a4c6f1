/* One shared memory file, cut into slots that connections lease. */
#include "service/staging.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "service/service.h"

static int descriptor;
static char *memory;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER;
/* A stack, so that few slots are ever touched: each costs a new worker its page faults. */
static uint32_t free_slots[STAGING_SLOTS];
static int free_count;

bool staging_create(EngineCall *call)
{
	descriptor = memfd_create("gpucount staging", MFD_CLOEXEC);
	if (descriptor < 0 || ftruncate(descriptor, STAGING_BYTES) != 0 ||
	    (memory = mmap(NULL, STAGING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)) == MAP_FAILED) {
		snprintf(call->error, sizeof(call->error), "could not create the staging pool: %m");
		return false;
	}
	for (free_count = 0; free_count < STAGING_SLOTS; free_count++)
		free_slots[free_count] = free_count;
	return service_engine->ops->pin(service_engine, call, memory, STAGING_BYTES) == ENGINE_OK;
}

int staging_descriptor(void)
{
	return descriptor;
}

uint32_t staging_lease(void)
{
	uint32_t slot;

	pthread_mutex_lock(&lock);
	while (free_count == 0)
		pthread_cond_wait(&returned, &lock);
	slot = free_slots[--free_count];
	pthread_mutex_unlock(&lock);
	return slot;
}

const void *staging_memory(uint32_t slot)
{
	return memory + slot * STAGING_SLOT_BYTES;
}

void staging_return(uint32_t slot)
{
	pthread_mutex_lock(&lock);
	free_slots[free_count++] = slot;
	pthread_cond_signal(&returned);
	pthread_mutex_unlock(&lock);
}

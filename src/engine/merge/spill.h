/*
 * Where a job's counts go when they leave the engine: the latest stay in host memory, and the others in a temporary
 * file. The file loses its name as soon as it is made, so no error or crash can leave it behind.
 *
 * The first failure sticks, and later calls do nothing, so callers check `status` only when they are done.
 */
#ifndef GPUCOUNT_ENGINE_MERGE_SPILL_H
#define GPUCOUNT_ENGINE_MERGE_SPILL_H

#include "engine/engine.h"

typedef struct Spill {
	const char *directory;
	uint64_t file_limit;
	size_t tail_capacity;

	const EngineMemory *memory;
	EngineCall *call; /* the one in progress */
	EngineStatus status;
	int file; /* -1 until the tail first overflows */
	uint64_t file_bytes;
	char *tail;
	size_t tail_bytes;
} Spill;

/* The first three fields get defaults that suit a process in PostgreSQL's data directory. */
/* From the data directory. */
#define TEMPORARY_DIRECTORY "base/pgsql_tmp"

/* An unlinked file's descriptor; -1 with errno set. */
int create_temporary_file(const char *directory);

void spill_init(Spill *spill, const EngineMemory *memory);
void spill_close(Spill *spill);

void spill_append(Spill *spill, const void *data, size_t bytes);
bool spill_read(Spill *spill, uint64_t offset, void *data, size_t bytes);

/* Host memory; NULL after any failure. */
void *spill_allocate(Spill *spill, size_t bytes);
void spill_free(Spill *spill, void *memory);
/* Whether anything has failed, or the call has been cancelled. */
bool spill_should_stop(Spill *spill);

static inline uint64_t spill_size(const Spill *spill)
{
	return spill->file_bytes + spill->tail_bytes;
}

#endif

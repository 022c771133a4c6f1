/* Tables that the service makes for a job, which holds them in the budget until it releases its rows. */
#ifndef GPUCOUNT_SERVICE_HELD_TABLES_H
#define GPUCOUNT_SERVICE_HELD_TABLES_H

#include "engine/groups.h"
#include "service/jobs.h"

typedef struct HeldList {
	HeldTable *tables;
	Allocation *memory; /* by table; the first of several that were made together has that of all */
	uint32_t count;
} HeldList;

/* Engine memory that is held, with a copy of `host` unless that is NULL. Without room its memory is NULL. */
Allocation held_allocate(size_t bytes, const void *host);
void held_release(Allocation allocation);

/* Under the job's lock. It takes over the memory, numbers the tables, and makes a reply of them. */
FileReply held_add(HeldList *list, HeldTables *tables, Allocation memory);
void held_clear(HeldList *list);

#endif

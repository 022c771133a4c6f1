/* What a warming loads, and in which order. The leader makes it from the list, and shares it with its workers. */
#ifndef GPUCOUNT_PREWARM_PLAN_H
#define GPUCOUNT_PREWARM_PLAN_H

#include "nodes/pg_list.h"
#include "storage/dsm.h"

#include "protocol/column_list.h"

typedef enum LoadState {
	LOAD_PENDING,
	LOAD_RUNNING, /* if its worker has ended, it failed */
	LOAD_DONE,
	LOAD_SKIPPED,
} LoadState;

/* One scan of one table. Its columns are all of values, or all of NULLs, or the one of row counts. */
typedef struct Load {
	TableId table;
	uint32 blocks;
	uint32 first_column;
	uint32 columns;
	uint64 bytes;
	LoadState state;
} Load;

/* The leader touches it only while no worker runs. */
typedef struct WarmingPlan {
	Oid database; /* the worker takes loads from `next` on, as long as they are of this one */
	uint32 next;
	uint32 load_count;
	uint64 blocks_total;
	Load loads[FLEXIBLE_ARRAY_MEMBER]; /* followed by their columns' attnums */
} WarmingPlan;

static inline int16 *planned_attnums(WarmingPlan *plan)
{
	return (int16 *)(plan->loads + plan->load_count);
}

/* The ListedColumns, as far as the file is sound; none if there is no file. */
List *read_column_list(void);
/* The segment holds a WarmingPlan. */
dsm_segment *plan_warming(List *columns, uint64 memory_limit);

#endif

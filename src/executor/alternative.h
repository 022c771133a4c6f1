/*
 * The plan that would have run without the GpuCount node, kept as its last custom plan. Its rows are the node's
 * finished ones: past HAVING, projected, and in the node's order. Most executions never need it, so it is
 * initialized only when it is first asked for a row.
 */
#ifndef GPUCOUNT_EXECUTOR_ALTERNATIVE_H
#define GPUCOUNT_EXECUTOR_ALTERNATIVE_H

#include "nodes/execnodes.h"

typedef struct Alternative {
	CustomScanState *node;
	Plan *plan; /* NULL if the node has none */
	PlanState *state;
	int flags;
	int64 rows_needed; /* -1 for all */
	int64 rows_read;
} Alternative;

Alternative alternative_begin(CustomScanState *node, int place, int flags, int64 rows_needed);
/* Like a job, it ends after the rows that are needed. */
TupleTableSlot *alternative_next(Alternative *alternative);
void alternative_rescan(Alternative *alternative);

#endif

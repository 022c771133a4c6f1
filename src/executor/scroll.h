/*
 * Lets a node's rows be read in both directions. A node that returns sorted rows takes the place of a Sort, and a
 * cursor that is declared without SCROLL can be read backward only if its plan can, as one that ends in a Sort
 * does.
 */
#ifndef GPUCOUNT_EXECUTOR_SCROLL_H
#define GPUCOUNT_EXECUTOR_SCROLL_H

#include "nodes/execnodes.h"

typedef struct ScrollBuffer {
	Tuplestorestate *rows; /* NULL until the first is asked for */
	TupleTableSlot *slot;
} ScrollBuffer;

ScrollBuffer *scroll_create(PlanState *node);
/* The next row in the executor's direction. The first call stores all that `next_forward` returns. */
TupleTableSlot *scroll_next(ScrollBuffer *buffer, PlanState *node, ExecProcNodeMtd next_forward);
/* Goes back to before the first row. False if there is none stored to go back to. */
bool scroll_rewind(ScrollBuffer *buffer);
void scroll_forget(ScrollBuffer *buffer);

#endif

/* See scroll.h. */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "executor/scroll.h"

ScrollBuffer *scroll_create(PlanState *node)
{
	ScrollBuffer *buffer = palloc0(sizeof(ScrollBuffer));

	buffer->slot = ExecInitExtraTupleSlot(node->state, ExecGetResultType(node), &TTSOpsMinimalTuple);
	return buffer;
}

static void store_all_rows(ScrollBuffer *buffer, PlanState *node, ExecProcNodeMtd next_forward)
{
	ScanDirection direction = node->state->es_direction;

	buffer->rows = tuplestore_begin_heap(true, false, work_mem);
	node->state->es_direction = ForwardScanDirection;
	for (TupleTableSlot *row = next_forward(node); !TupIsNull(row); row = next_forward(node))
		tuplestore_puttupleslot(buffer->rows, row);
	node->state->es_direction = direction;
}

TupleTableSlot *scroll_next(ScrollBuffer *buffer, PlanState *node, ExecProcNodeMtd next_forward)
{
	CHECK_FOR_INTERRUPTS();
	if (!buffer->rows)
		store_all_rows(buffer, node, next_forward);
	if (!tuplestore_gettupleslot(buffer->rows, ScanDirectionIsForward(node->state->es_direction), false,
	                             buffer->slot))
		return NULL;
	/* The node above was set up for a virtual slot. */
	return ExecCopySlot(node->ps_ResultTupleSlot, buffer->slot);
}

bool scroll_rewind(ScrollBuffer *buffer)
{
	if (buffer->rows)
		tuplestore_rescan(buffer->rows);
	return buffer->rows != NULL;
}

void scroll_forget(ScrollBuffer *buffer)
{
	ExecClearTuple(buffer->slot);
	if (buffer->rows)
		tuplestore_end(buffer->rows);
	buffer->rows = NULL;
}

/* See alternative.h. */
#include "postgres.h"

#include "executor/executor.h"

#include "executor/alternative.h"

Alternative alternative_begin(CustomScanState *node, int place, int flags, int64 rows_needed)
{
	List *plans = list_copy_tail(((CustomScan *)node->ss.ps.plan)->custom_plans, place);

	/* Its slots are passed on as they are. */
	if (plans) {
		node->ss.ps.resultopsset = true;
		node->ss.ps.resultopsfixed = false;
	}
	return (Alternative){node, plans ? linitial(plans) : NULL, NULL, flags, rows_needed};
}

/* Initializes it if need be, which also makes EXPLAIN show it. */
static PlanState *alternative_state(Alternative *alternative)
{
	EState *estate = alternative->node->ss.ps.state;
	MemoryContext caller;

	if (alternative->state)
		return alternative->state;
	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	alternative->state = ExecInitNode(alternative->plan, estate, alternative->flags);
	alternative->node->custom_ps = lappend(alternative->node->custom_ps, alternative->state);
	ExecSetTupleBound(alternative->rows_needed, alternative->state);
	MemoryContextSwitchTo(caller);
	return alternative->state;
}

TupleTableSlot *alternative_next(Alternative *alternative)
{
	PlanState *state = alternative_state(alternative);

	/* A scrollable cursor reads all rows, and a bounded sort raises an error past its bound. */
	if (alternative->rows_read == alternative->rows_needed)
		return NULL;
	alternative->rows_read++;
	return ExecProcNode(state);
}

void alternative_rescan(Alternative *alternative)
{
	alternative->rows_read = 0;
	if (!alternative->state)
		return;
	UpdateChangedParamSet(alternative->state, alternative->node->ss.ps.chgParam);
	if (!alternative->state->chgParam)
		ExecReScan(alternative->state);
}

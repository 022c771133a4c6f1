/* See elements_node.h. */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/array.h"
#include "utils/arrayaccess.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "executor/count_node.h"
#include "executor/elements_node.h"

typedef struct ElementsState {
	CustomScanState node;
	List *sources;
	int element_column; /* of the scan tuple; -1 if the query does not read the elements */
	ArrayMetaState type;
	MemoryContext detoasted;
	array_iter array;
	int position;
	int length;
} ElementsState;

static void begin_elements(CustomScanState *node, EState *estate, int flags)
{
	ElementsState *state = (ElementsState *)node;
	CustomScan *scan = (CustomScan *)node->ss.ps.plan;
	ListCell *cell;

	check_may_execute(F_UNNEST_ANYARRAY);
	state->sources = scan->custom_private;
	state->element_column = -1;
	foreach (cell, state->sources)
		if (lfirst_int(cell) == THE_ELEMENT)
			state->element_column = foreach_current_index(cell);
	state->detoasted = AllocSetContextCreate(CurrentMemoryContext, "gpucount array", ALLOCSET_DEFAULT_SIZES);
	outerPlanState(node) = ExecInitNode(outerPlan(scan), estate, flags);
}

static void begin_array(ElementsState *state, Datum value)
{
	MemoryContext caller = MemoryContextSwitchTo(state->detoasted);
	ArrayMetaState *type = &state->type;
	ArrayType *array;

	MemoryContextReset(state->detoasted);
	array = DatumGetArrayTypeP(value);
	MemoryContextSwitchTo(caller);
	if (type->element_type != ARR_ELEMTYPE(array)) {
		type->element_type = ARR_ELEMTYPE(array);
		get_typlenbyvalalign(type->element_type, &type->typlen, &type->typbyval, &type->typalign);
	}
	array_iter_setup(&state->array, (AnyArrayType *)array);
	state->position = 0;
	state->length = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
}

/* Fills in all of the row but the element. False after the last. */
static bool fetch_array(ElementsState *state, TupleTableSlot *row)
{
	TupleTableSlot *group = ExecProcNode(outerPlanState(state));
	int array_column;
	ListCell *cell;

	if (TupIsNull(group))
		return false;
	slot_getallattrs(group);
	array_column = group->tts_tupleDescriptor->natts - 2;
	if (!group->tts_isnull[array_column])
		begin_array(state, group->tts_values[array_column]);
	foreach (cell, state->sources)
		if (lfirst_int(cell) != THE_ELEMENT) {
			row->tts_values[foreach_current_index(cell)] = group->tts_values[lfirst_int(cell)];
			row->tts_isnull[foreach_current_index(cell)] = group->tts_isnull[lfirst_int(cell)];
		}
	return true;
}

/* The slot stays filled from one element to the next. */
static TupleTableSlot *next_element(ScanState *node)
{
	ElementsState *state = (ElementsState *)node;
	TupleTableSlot *row = node->ss_ScanTupleSlot;
	int column = state->element_column;

	while (state->position == state->length)
		if (fetch_array(state, ExecClearTuple(row)))
			ExecStoreVirtualTuple(row);
		else
			return row;
	if (column >= 0)
		row->tts_values[column] = array_iter_next(&state->array, &row->tts_isnull[column], state->position,
		                                          state->type.typlen, state->type.typbyval, state->type.typalign);
	state->position++;
	return row;
}

static TupleTableSlot *exec_elements(CustomScanState *node)
{
	return next_qualifying_row(&node->ss, next_element);
}

static void end_elements(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

static void rescan_elements(CustomScanState *node)
{
	((ElementsState *)node)->position = ((ElementsState *)node)->length = 0;
	if (!outerPlanState(node)->chgParam)
		ExecReScan(outerPlanState(node));
}

static const CustomExecMethods elements_exec_methods = {
    .CustomName = "GpuCountElements",
    .BeginCustomScan = begin_elements,
    .ExecCustomScan = exec_elements,
    .EndCustomScan = end_elements,
    .ReScanCustomScan = rescan_elements,
};

static Node *create_elements_state(CustomScan *scan)
{
	ElementsState *state = (ElementsState *)newNode(sizeof(ElementsState), T_CustomScanState);

	state->node.methods = &elements_exec_methods;
	return (Node *)state;
}

const CustomScanMethods elements_scan_methods = {"GpuCountElements", create_elements_state};

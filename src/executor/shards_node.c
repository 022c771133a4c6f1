/* See shards_node.h. */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/numeric.h"

#include "executor/count_node.h"
#include "executor/privileges.h"
#include "executor/shards_node.h"

typedef struct WeightedValue {
	Datum value;
	int64 weight;
} WeightedValue;

typedef struct ShardsState {
	CustomScanState node;
	int keys;
	List *shares;
	int child;
	TupleTableSlot *group;  /* the child's current row */
	int step;               /* two for each of its shares */
	WeightedValue terms[2]; /* of the current share, if it is a sum */
	MemoryContext terms_context;
} ShardsState;

static void begin_shards(CustomScanState *node, EState *estate, int flags)
{
	ShardsState *state = (ShardsState *)node;
	CustomScan *scan = (CustomScan *)node->ss.ps.plan;
	ListCell *cell;

	state->keys = intVal(list_nth(scan->custom_private, SHARDS_KEY_COUNT));
	state->shares = list_nth(scan->custom_private, SHARDS_SHARES);
	state->terms_context = AllocSetContextCreate(CurrentMemoryContext, "gpucount sum", ALLOCSET_SMALL_SIZES);
	foreach (cell, scan->custom_plans)
		node->custom_ps = lappend(node->custom_ps, ExecInitNode(lfirst(cell), estate, flags));
	foreach (cell, (List *)list_nth(scan->custom_private, SHARDS_FUNCTIONS))
		check_may_execute(lfirst_oid(cell));
}

/* Each is the mean, rounded down or up to a whole number of `unit`. */
static void split_numeric_sum(Datum sum, int64 count, Datum unit, WeightedValue *terms)
{
	Datum units = DirectFunctionCall2(numeric_div_trunc, sum, unit);
	Datum divisor = NumericGetDatum(int64_to_numeric(count));
	int64 rest = DatumGetInt64(DirectFunctionCall1(numeric_int8, DirectFunctionCall2(numeric_mod, units, divisor)));
	Datum mean = DirectFunctionCall2(numeric_mul, DirectFunctionCall2(numeric_div_trunc, units, divisor), unit);

	terms[0] = (WeightedValue){mean, count - llabs(rest)};
	terms[1] = (WeightedValue){DirectFunctionCall2(rest < 0 ? numeric_sub : numeric_add, mean, unit), llabs(rest)};
}

/*
 * Finds `count` values that add up to the sum: 11 over 3 rows is 3 once and 4 twice. They lie within the range of
 * the real ones and have the sum's scale, so sum() and avg() cannot tell them from those.
 */
static void split_sum(Datum sum, Oid sum_type, int64 count, Oid value_type, WeightedValue *terms)
{
	int64 rest = DatumGetInt64(sum) % count;

	if (sum_type == INT8OID) {
		terms[0] = (WeightedValue){Int64GetDatum(DatumGetInt64(sum) / count), count - llabs(rest)};
		terms[1] = (WeightedValue){Int64GetDatum(DatumGetInt64(sum) / count + (rest < 0 ? -1 : 1)), llabs(rest)};
	} else if (numeric_is_nan(DatumGetNumeric(sum)) || numeric_is_inf(DatumGetNumeric(sum))) {
		terms[0] = (WeightedValue){sum, count};
		terms[1].weight = 0;
	} else {
		char *unit = psprintf("1e-%d", DatumGetInt32(DirectFunctionCall1(numeric_scale, sum)));

		split_numeric_sum(sum, count,
		                  DirectFunctionCall3(numeric_in, CStringGetDatum(unit), InvalidOid, Int32GetDatum(-1)),
		                  terms);
		for (int t = 0; t < 2 && value_type != NUMERICOID && terms[t].weight > 0; t++)
			terms[t].value = DirectFunctionCall1(numeric_int8, terms[t].value);
	}
}

/* Fills in the share's columns, and returns their weight; 0 if it has no such row. */
static int64 put_share(ShardsState *state, const List *share, int term, TupleTableSlot *row)
{
	const TupleTableSlot *group = state->group;
	int source = list_nth_int(share, SHARE_SOURCE);
	int target = list_nth_int(share, SHARE_TARGET);
	int weight_column = list_nth_int(share, SHARE_WEIGHT);
	int64 weight = group->tts_isnull[weight_column] ? 0 : DatumGetInt64(group->tts_values[weight_column]);
	bool is_sum = list_nth_int(share, SHARE_IS_SUM);

	if (weight <= 0 || (term > 0 && !is_sum))
		return 0;
	if (is_sum && term == 0) {
		MemoryContext caller = MemoryContextSwitchTo(state->terms_context);

		MemoryContextReset(state->terms_context);
		split_sum(group->tts_values[source], TupleDescAttr(group->tts_tupleDescriptor, source)->atttypid, weight,
		          getBaseType(TupleDescAttr(row->tts_tupleDescriptor, target)->atttypid), state->terms);
		MemoryContextSwitchTo(caller);
	}
	memset(row->tts_isnull, true, row->tts_tupleDescriptor->natts);
	for (int c = 0; c < list_nth_int(share, SHARE_WIDTH); c++) {
		row->tts_values[target + c] = is_sum ? state->terms[term].value : group->tts_values[source + c];
		row->tts_isnull[target + c] = group->tts_isnull[source + c];
	}
	return is_sum ? state->terms[term].weight : weight;
}

static bool fetch_group(ShardsState *state)
{
	for (; state->child < list_length(state->node.custom_ps); state->child++) {
		state->group = ExecProcNode(list_nth(state->node.custom_ps, state->child));
		if (!TupIsNull(state->group)) {
			slot_getallattrs(state->group);
			state->step = 0;
			return true;
		}
	}
	state->group = NULL;
	return false;
}

static TupleTableSlot *next_weighted_row(ScanState *node)
{
	ShardsState *state = (ShardsState *)node;
	TupleTableSlot *row = ExecClearTuple(node->ss_ScanTupleSlot);
	int last = row->tts_tupleDescriptor->natts - 1;
	int64 weight = 0;

	while (weight == 0) {
		if ((!state->group || state->step == 2 * list_length(list_nth(state->shares, state->child))) &&
		    !fetch_group(state))
			return row;
		weight = put_share(state, list_nth(list_nth(state->shares, state->child), state->step / 2), state->step % 2,
		                   row);
		state->step++;
	}
	memcpy(row->tts_values, state->group->tts_values, state->keys * sizeof(Datum));
	memcpy(row->tts_isnull, state->group->tts_isnull, state->keys * sizeof(bool));
	row->tts_values[last] = Int64GetDatum(weight);
	row->tts_isnull[last] = false;
	return ExecStoreVirtualTuple(row);
}

static TupleTableSlot *exec_shards(CustomScanState *node)
{
	return next_qualifying_row(&node->ss, next_weighted_row);
}

static void end_shards(CustomScanState *node)
{
	ListCell *cell;

	foreach (cell, node->custom_ps)
		ExecEndNode(lfirst(cell));
}

static void rescan_shards(CustomScanState *node)
{
	ShardsState *state = (ShardsState *)node;
	ListCell *cell;

	state->child = 0;
	state->group = NULL;
	foreach (cell, node->custom_ps) {
		if (node->ss.ps.chgParam)
			UpdateChangedParamSet(lfirst(cell), node->ss.ps.chgParam);
		if (!((PlanState *)lfirst(cell))->chgParam)
			ExecReScan(lfirst(cell));
	}
}

static const CustomExecMethods shards_exec_methods = {
    .CustomName = "GpuCountShards",
    .BeginCustomScan = begin_shards,
    .ExecCustomScan = exec_shards,
    .EndCustomScan = end_shards,
    .ReScanCustomScan = rescan_shards,
};

static Node *create_shards_state(CustomScan *scan)
{
	ShardsState *state = (ShardsState *)newNode(sizeof(ShardsState), T_CustomScanState);

	state->node.methods = &shards_exec_methods;
	return (Node *)state;
}

const CustomScanMethods shards_scan_methods = {"GpuCountShards", create_shards_state};

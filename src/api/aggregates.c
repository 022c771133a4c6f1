/* The five aggregates where the node does not apply. Their state is a Frame in a window, and a Tally elsewhere. */
#include "postgres.h"

#include "fmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "api/frame.h"
#include "compat.h"
#include "types/integer_types.h"
#include "types/integer_array.h"

/* What fits PostgreSQL's largest value, rounded down. */
#define MAX_SERIALIZED_VALUES 67000000

static bool is_window(FunctionCallInfo fcinfo, MemoryContext *context)
{
	int kind = AggCheckCallContext(fcinfo, context);

	if (!kind)
		elog(ERROR, "gpucount aggregate function called outside an aggregate");
	return kind == AGG_CONTEXT_WINDOW;
}

static void *state_argument(FunctionCallInfo fcinfo, int index)
{
	return PG_ARGISNULL(index) ? NULL : PG_GETARG_POINTER(index);
}

/*
 * The type of the values, from the function's declaration, which names one. The call's expression would not do:
 * Citus calls an aggregate's functions without any.
 */
static Oid value_type(FmgrInfo *info)
{
	if (!info->fn_extra) {
		Oid *types;
		int count;

		get_func_signature(info->fn_oid, &types, &count);
		if (count != 2)
			elog(ERROR, "gpucount aggregate function %u is declared without a value", info->fn_oid);
		info->fn_extra = memcpy(MemoryContextAlloc(info->fn_mcxt, sizeof(Oid)), &types[1], sizeof(Oid));
		pfree(types);
	}
	return *(Oid *)info->fn_extra;
}

static int64 value_argument(FunctionCallInfo fcinfo)
{
	return datum_to_integer(PG_GETARG_DATUM(1), countable_width(value_type(fcinfo->flinfo)));
}

PG_FUNCTION_INFO_V1(gpucount_add);
Datum gpucount_add(PG_FUNCTION_ARGS)
{
	MemoryContext context;
	bool window = is_window(fcinfo, &context);
	void *state = state_argument(fcinfo, 0);

	if (!state)
		state = window ? (void *)frame_create(context) : (void *)tally_create(context);
	if (PG_ARGISNULL(1))
		PG_RETURN_POINTER(state);
	if (window)
		frame_add(state, value_argument(fcinfo));
	else
		tally_add(state, value_argument(fcinfo));
	PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(gpucount_remove);
Datum gpucount_remove(PG_FUNCTION_ARGS)
{
	if (!is_window(fcinfo, NULL) || PG_ARGISNULL(0))
		elog(ERROR, "gpucount_remove called without a window frame");
	if (!PG_ARGISNULL(1))
		frame_remove(state_argument(fcinfo, 0), value_argument(fcinfo));
	PG_RETURN_DATUM(PG_GETARG_DATUM(0));
}

/* NULL if the group had no rows. Settling changes how a state is held, but not what it holds. */
static Tally *settled_tally(FunctionCallInfo fcinfo, int index)
{
	Tally *tally = state_argument(fcinfo, index);

	if (is_window(fcinfo, NULL))
		elog(ERROR, "gpucount aggregate state is not a tally");
	if (tally)
		tally_settle(tally);
	return tally;
}

PG_FUNCTION_INFO_V1(gpucount_combine);
Datum gpucount_combine(PG_FUNCTION_ARGS)
{
	const Tally *other = settled_tally(fcinfo, 1);
	Tally *tally = state_argument(fcinfo, 0);
	MemoryContext context;

	is_window(fcinfo, &context);
	if (!tally)
		tally = tally_create(context);
	if (other)
		tally_merge(tally, other->counted, other->distinct);
	PG_RETURN_POINTER(tally);
}

PG_FUNCTION_INFO_V1(gpucount_serialize);
Datum gpucount_serialize(PG_FUNCTION_ARGS)
{
	const Tally *tally = settled_tally(fcinfo, 0);
	size_t bytes = tally->distinct * sizeof(ValueCount);
	bytea *serialized;

	if (tally->distinct > MAX_SERIALIZED_VALUES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("too many distinct values for a parallel aggregate"),
		        errdetail("A worker can pass on at most %d distinct values of one group.", MAX_SERIALIZED_VALUES),
		        errhint("Set max_parallel_workers_per_gather to 0 for this query."));
	serialized = palloc(VARHDRSZ + bytes);
	SET_VARSIZE(serialized, VARHDRSZ + bytes);
	if (bytes > 0)
		memcpy(VARDATA(serialized), tally->counted, bytes);
	PG_RETURN_BYTEA_P(serialized);
}

PG_FUNCTION_INFO_V1(gpucount_deserialize);
Datum gpucount_deserialize(PG_FUNCTION_ARGS)
{
	const bytea *serialized = PG_GETARG_BYTEA_PP(0);
	size_t bytes = VARSIZE_ANY_EXHDR(serialized);
	Tally *tally = tally_create(CurrentMemoryContext);

	tally->counted = memcpy(palloc(bytes), VARDATA_ANY(serialized), bytes);
	tally->distinct = bytes / sizeof(ValueCount);
	PG_RETURN_POINTER(tally);
}

static const Frame *frame_argument(FunctionCallInfo fcinfo)
{
	return is_window(fcinfo, NULL) ? state_argument(fcinfo, 0) : NULL;
}

static ValueCount find_mode(FunctionCallInfo fcinfo)
{
	ValueCount mode = {0, 0};
	const Tally *tally;

	if (PG_ARGISNULL(0))
		return mode;
	if (frame_argument(fcinfo))
		return frame_mode(frame_argument(fcinfo));
	tally = settled_tally(fcinfo, 0);
	for (size_t i = 0; i < tally->distinct; i++)
		if (tally->counted[i].count > mode.count)
			mode = tally->counted[i];
	return mode;
}

static Datum list_values(FunctionCallInfo fcinfo, bool modes_only)
{
	IntegerArray array;
	NullableDatum list;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	integer_array_begin(&array, value_type(fcinfo->flinfo));
	if (frame_argument(fcinfo)) {
		size_t count;
		const int64 *values = frame_values(frame_argument(fcinfo), modes_only, &count);

		for (size_t i = 0; i < count; i++)
			integer_array_append(&array, values[i]);
	} else {
		const Tally *tally = settled_tally(fcinfo, 0);
		int64 least = modes_only ? find_mode(fcinfo).count : 1;

		for (size_t i = 0; i < tally->distinct; i++)
			if (tally->counted[i].count >= least)
				integer_array_append(&array, tally->counted[i].value);
	}
	list = integer_array_end(&array);
	fcinfo->isnull = list.isnull;
	return list.value;
}

PG_FUNCTION_INFO_V1(gpucount_mode_final);
Datum gpucount_mode_final(PG_FUNCTION_ARGS)
{
	ValueCount mode = find_mode(fcinfo);

	fcinfo->isnull = mode.count == 0;
	return integer_to_datum(mode.value);
}

PG_FUNCTION_INFO_V1(gpucount_mode_count_final);
Datum gpucount_mode_count_final(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(find_mode(fcinfo).count);
}

PG_FUNCTION_INFO_V1(gpucount_modes_final);
Datum gpucount_modes_final(PG_FUNCTION_ARGS)
{
	return list_values(fcinfo, true);
}

PG_FUNCTION_INFO_V1(gpucount_count_distinct_final);
Datum gpucount_count_distinct_final(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_INT64(0);
	PG_RETURN_INT64(frame_argument(fcinfo) ? frame_distinct(frame_argument(fcinfo))
	                                       : settled_tally(fcinfo, 0)->distinct);
}

PG_FUNCTION_INFO_V1(gpucount_distinct_final);
Datum gpucount_distinct_final(PG_FUNCTION_ARGS)
{
	return list_values(fcinfo, false);
}

/*
 * The five aggregates where the node does not apply. Their state is a Tally for integers, dates and timestamps, and
 * a Multiset for any other type. In a window it is a Frame, which ranks the integers or the members of a Multiset.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "api/argument_type.h"
#include "api/frame.h"
#include "compat.h"
#include "types/integer_types.h"
#include "types/integer_array.h"
#include "types/integers.h"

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

static void *create_state(FunctionCallInfo fcinfo, bool window, MemoryContext context)
{
	Multiset *set = argument_type(fcinfo)->integer_width
	                    ? NULL
	                    : multiset_create(context, argument_operators(fcinfo), PG_GET_COLLATION());

	return window ? (void *)frame_create(context, set) : set ? (void *)set : (void *)tally_create(context);
}

PG_FUNCTION_INFO_V1(gpucount_add);
Datum gpucount_add(PG_FUNCTION_ARGS)
{
	MemoryContext context;
	bool window = is_window(fcinfo, &context);
	void *state = state_argument(fcinfo, 0);
	int width = argument_type(fcinfo)->integer_width;
	Datum value = PG_GETARG_DATUM(1);

	if (!state)
		state = create_state(fcinfo, window, context);
	if (PG_ARGISNULL(1))
		PG_RETURN_POINTER(state);
	if (window)
		frame_add(state,
		          width ? datum_to_integer(value, width) : (int64)multiset_add(frame_multiset(state), value, 1));
	else if (width)
		tally_add(state, datum_to_integer(value, width));
	else
		multiset_add(state, value, 1);
	PG_RETURN_POINTER(state);
}

/* For the merging aggregates, which are polymorphic and so keep a Multiset of integers too. */
PG_FUNCTION_INFO_V1(gpucount_add_counted);
Datum gpucount_add_counted(PG_FUNCTION_ARGS)
{
	MemoryContext context;
	Multiset *set = state_argument(fcinfo, 0);
	int64 count = PG_ARGISNULL(1) || PG_ARGISNULL(2) ? 0 : PG_GETARG_INT64(2);

	if (is_window(fcinfo, &context))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("counts cannot be merged in a window"));
	if (count < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("count must not be negative"));
	if (!set)
		set = create_state(fcinfo, false, context);
	if (count > 0)
		multiset_add(set, PG_GETARG_DATUM(1), count);
	PG_RETURN_POINTER(set);
}

PG_FUNCTION_INFO_V1(gpucount_remove);
Datum gpucount_remove(PG_FUNCTION_ARGS)
{
	Frame *frame = state_argument(fcinfo, 0);

	if (!is_window(fcinfo, NULL) || !frame)
		elog(ERROR, "gpucount_remove called without a window frame");
	if (PG_ARGISNULL(1))
		PG_RETURN_POINTER(frame);
	if (frame_multiset(frame)) {
		Member *member = multiset_find(frame_multiset(frame), PG_GETARG_DATUM(1));

		/* This raises the error if there is no such member. */
		frame_remove(frame, (int64)member);
		multiset_remove_one(frame_multiset(frame), member);
	} else {
		frame_remove(frame, datum_to_integer(PG_GETARG_DATUM(1), argument_type(fcinfo)->integer_width));
	}
	PG_RETURN_POINTER(frame);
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

/* NULL if the group had no rows. */
static Multiset *multiset_argument(FunctionCallInfo fcinfo, int index)
{
	if (is_window(fcinfo, NULL))
		elog(ERROR, "gpucount aggregate state is not a multiset");
	return state_argument(fcinfo, index);
}

PG_FUNCTION_INFO_V1(gpucount_combine_multisets);
Datum gpucount_combine_multisets(PG_FUNCTION_ARGS)
{
	Multiset *set = multiset_argument(fcinfo, 0);
	const Multiset *other = multiset_argument(fcinfo, 1);
	MemoryContext context;

	is_window(fcinfo, &context);
	if (other)
		set = multiset_merge(set, other, context);
	fcinfo->isnull = !set;
	PG_RETURN_POINTER(set);
}

PG_FUNCTION_INFO_V1(gpucount_serialize_multiset);
Datum gpucount_serialize_multiset(PG_FUNCTION_ARGS)
{
	PG_RETURN_BYTEA_P(multiset_serialize(multiset_argument(fcinfo, 0)));
}

/* PostgreSQL gives the call an expression. Citus, which brings states from other servers, does not. */
PG_FUNCTION_INFO_V1(gpucount_deserialize_multiset);
Datum gpucount_deserialize_multiset(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(multiset_deserialize(PG_GETARG_BYTEA_PP(0), fcinfo->flinfo->fn_expr != NULL));
}

/* What a final function is given. All is NULL if there were no rows; a window over a multiset has that too. */
typedef struct FinalState {
	const Frame *frame;
	const Tally *tally;
	const Multiset *set;
} FinalState;

static FinalState final_state(FunctionCallInfo fcinfo)
{
	/* Looked up first, so that a type without equality is an error even with no rows. */
	bool of_integers = argument_type(fcinfo)->integer_width > 0;
	void *state = state_argument(fcinfo, 0);

	if (state && is_window(fcinfo, NULL))
		return (FinalState){.frame = state, .set = frame_multiset(state)};
	return of_integers && state ? (FinalState){.tally = settled_tally(fcinfo, 0)} : (FinalState){.set = state};
}

/* Comparing is the costly part, so ties are broken only if the caller needs the value. */
static ValueCount most_frequent_member(const Multiset *set, bool breaks_ties)
{
	Member **members = multiset_members(set);
	const Member *best = NULL;

	for (size_t i = 0; i < multiset_distinct(set); i++) {
		CHECK_FOR_INTERRUPTS();
		if (!best || members[i]->count > best->count ||
		    (breaks_ties && members[i]->count == best->count && multiset_compare(set, members[i], best) < 0))
			best = members[i];
	}
	pfree(members);
	return (ValueCount){(int64)best, best ? best->count : 0};
}

/* As in a Frame, the value is the address of a Member if the state has a multiset. */
static ValueCount find_mode(FinalState state, bool breaks_ties)
{
	ValueCount mode = {0, 0};

	if (state.frame)
		return frame_mode(state.frame);
	if (state.set)
		return most_frequent_member(state.set, breaks_ties);
	for (size_t i = 0; state.tally && i < state.tally->distinct; i++)
		if (state.tally->counted[i].count > mode.count)
			mode = state.tally->counted[i];
	return mode;
}

static NullableDatum list_integers(FinalState state, Oid type, bool modes_only)
{
	IntegerArray array;

	integer_array_begin(&array, type);
	if (state.frame) {
		size_t count;
		int64 *values = frame_values(state.frame, modes_only, &count);

		sort_values(values, count);
		for (size_t i = 0; i < count; i++)
			integer_array_append(&array, values[i]);
	} else {
		int64 least = modes_only ? find_mode(state, false).count : 1;

		for (size_t i = 0; i < state.tally->distinct; i++)
			if (state.tally->counted[i].count >= least)
				integer_array_append(&array, state.tally->counted[i].value);
	}
	return integer_array_end(&array);
}

/* In no order. */
static Member **choose_members(FinalState state, bool modes_only, size_t *count)
{
	Member **members;
	int64 least;

	if (state.frame) {
		const int64 *addresses = frame_values(state.frame, modes_only, count);

		members = MemoryContextAllocHuge(CurrentMemoryContext, *count * sizeof(Member *));
		for (size_t i = 0; i < *count; i++)
			members[i] = (Member *)addresses[i];
		return members;
	}
	least = modes_only ? find_mode(state, false).count : 1;
	members = multiset_members(state.set);
	*count = 0;
	for (size_t i = 0; i < multiset_distinct(state.set); i++)
		if (members[i]->count >= least)
			members[(*count)++] = members[i];
	return members;
}

static NullableDatum list_members(FinalState state, Oid type, bool modes_only)
{
	size_t count;
	Member **members = choose_members(state, modes_only, &count);
	Datum *values;
	int16 length;
	bool by_value;
	char alignment;

	if (count == 0)
		return (NullableDatum){.isnull = true};
	if (count > MaxArraySize)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("too many values for one array"));
	multiset_sort(state.set, members, count);
	values = palloc(count * sizeof(Datum));
	for (size_t i = 0; i < count; i++)
		values[i] = members[i]->value;
	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	return (NullableDatum){PointerGetDatum(construct_array(values, (int)count, type, length, by_value, alignment))};
}

static Datum list_values(FunctionCallInfo fcinfo, bool modes_only)
{
	FinalState state = final_state(fcinfo);
	NullableDatum list;

	if (!state.frame && !state.tally && !state.set)
		PG_RETURN_NULL();
	list = (state.set ? list_members : list_integers)(state, argument_type(fcinfo)->type, modes_only);
	fcinfo->isnull = list.isnull;
	return list.value;
}

PG_FUNCTION_INFO_V1(gpucount_mode_final);
Datum gpucount_mode_final(PG_FUNCTION_ARGS)
{
	FinalState state = final_state(fcinfo);
	ValueCount mode = find_mode(state, true);

	if (mode.count == 0)
		PG_RETURN_NULL();
	return state.set ? multiset_copy_value(state.set, (Member *)mode.value) : integer_to_datum(mode.value);
}

PG_FUNCTION_INFO_V1(gpucount_mode_count_final);
Datum gpucount_mode_count_final(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(find_mode(final_state(fcinfo), false).count);
}

PG_FUNCTION_INFO_V1(gpucount_modes_final);
Datum gpucount_modes_final(PG_FUNCTION_ARGS)
{
	return list_values(fcinfo, true);
}

PG_FUNCTION_INFO_V1(gpucount_count_distinct_final);
Datum gpucount_count_distinct_final(PG_FUNCTION_ARGS)
{
	FinalState state = final_state(fcinfo);

	if (state.frame)
		PG_RETURN_INT64(frame_distinct(state.frame));
	PG_RETURN_INT64(state.set ? multiset_distinct(state.set) : state.tally ? state.tally->distinct : 0);
}

PG_FUNCTION_INFO_V1(gpucount_distinct_final);
Datum gpucount_distinct_final(PG_FUNCTION_ARGS)
{
	return list_values(fcinfo, false);
}

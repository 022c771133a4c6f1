/* See distinct_values.h. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "executor/distinct_values.h"

struct StockAggregate {
	FmgrInfo transition;
	FmgrInfo final; /* zeros if it has none */
	NullableDatum initial;
	int16 state_length;
	bool state_by_value;
	WindowAggState *caller; /* only to tell the functions where to keep their state */
	MemoryContext per_value;
};

StockAggregate *begin_stock_aggregate(Oid function)
{
	StockAggregate *aggregate = palloc0(sizeof(StockAggregate));
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));
	Form_pg_aggregate entry;
	Datum initial;
	Oid input;
	Oid parameter;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", function);
	entry = (Form_pg_aggregate)GETSTRUCT(tuple);
	fmgr_info(entry->aggtransfn, &aggregate->transition);
	if (OidIsValid(entry->aggfinalfn))
		fmgr_info(entry->aggfinalfn, &aggregate->final);
	get_typlenbyval(entry->aggtranstype, &aggregate->state_length, &aggregate->state_by_value);
	initial = SysCacheGetAttr(AGGFNOID, tuple, Anum_pg_aggregate_agginitval, &aggregate->initial.isnull);
	if (!aggregate->initial.isnull) {
		getTypeInputInfo(entry->aggtranstype, &input, &parameter);
		aggregate->initial.value = OidInputFunctionCall(input, TextDatumGetCString(initial), parameter, -1);
	}
	ReleaseSysCache(tuple);
	aggregate->caller = makeNode(WindowAggState);
	aggregate->per_value = AllocSetContextCreate(CurrentMemoryContext, "gpucount value", ALLOCSET_DEFAULT_SIZES);
	return aggregate;
}

static NullableDatum call_with_state(const StockAggregate *aggregate, FmgrInfo *function, NullableDatum state,
                                     Datum value)
{
	LOCAL_FCINFO(call, 2);
	Datum result;

	InitFunctionCallInfoData(*call, function, function->fn_nargs, InvalidOid, (Node *)aggregate->caller, NULL);
	call->args[0] = state;
	call->args[1] = (NullableDatum){value, false};
	result = FunctionCallInvoke(call);
	return (NullableDatum){result, call->isnull};
}

/* In the current memory context, in place of the old state. */
static NullableDatum keep_state(const StockAggregate *aggregate, NullableDatum old, NullableDatum state)
{
	if (aggregate->state_by_value || state.isnull || (!old.isnull && state.value == old.value))
		return state;
	state.value = datumCopy(state.value, false, aggregate->state_length);
	if (!old.isnull)
		pfree(DatumGetPointer(old.value));
	return state;
}

NullableDatum aggregate_distinct_values(const Answer *answer, const Output *output, StockAggregate *aggregate)
{
	ResultReader *reader = answer_reader(answer, output->result);
	NullableDatum state = keep_state(aggregate, (NullableDatum){0, true}, aggregate->initial);

	aggregate->caller->curaggcontext = CurrentMemoryContext;
	for (; answer_in_group(answer, reader); result_reader_advance(reader)) {
		NullableDatum next;

		if (result_is_null(reader, output->column))
			continue;
		MemoryContextSwitchTo(aggregate->per_value);
		/* A strict function without an initial state starts from the first value. */
		next = (NullableDatum){answer_decode(answer, output, reader->row), false};
		if (!state.isnull || !aggregate->transition.fn_strict)
			next = call_with_state(aggregate, &aggregate->transition, state, next.value);
		MemoryContextSwitchTo(aggregate->caller->curaggcontext);
		state = keep_state(aggregate, state, next);
		MemoryContextReset(aggregate->per_value);
	}
	if (!OidIsValid(aggregate->final.fn_oid) || (state.isnull && aggregate->final.fn_strict))
		return state;
	return call_with_state(aggregate, &aggregate->final, state, 0);
}

/* Which aggregates, types and operators the engine can stand in for. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_language.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "compat.h"
#include "planner/match.h"

static const struct {
	const char *final_function;
	AggregateFunction function;
} our_aggregates[] = {
    {"gpucount_mode_final", FUNCTION_MODE},
    {"gpucount_mode_count_final", FUNCTION_MODE_COUNT},
    {"gpucount_modes_final", FUNCTION_MODES},
    {"gpucount_count_distinct_final", FUNCTION_DISTINCT_COUNT},
    {"gpucount_distinct_final", FUNCTION_DISTINCT_VALUES},
};

/* By symbol, since the extension's functions have no fixed OIDs or schema. Only a superuser can declare one. */
static const char *c_symbol_of(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	const char *symbol = "";
	bool is_null;

	if (!HeapTupleIsValid(tuple))
		return symbol;
	if (((Form_pg_proc)GETSTRUCT(tuple))->prolang == ClanguageId)
		symbol = TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &is_null));
	ReleaseSysCache(tuple);
	return symbol;
}

static FormData_pg_aggregate catalog_entry(Oid aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
	FormData_pg_aggregate entry;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate);
	entry = *(Form_pg_aggregate)GETSTRUCT(tuple);
	ReleaseSysCache(tuple);
	return entry;
}

/*
 * gpu_mode(citext) resolves to the overload for text, and yet goes by its argument's own equality; see
 * argument_type.c. NULL for the doubtful cases, which are left to that.
 */
static Expr *counted_value(Expr *value)
{
	const RelabelType *cast = (RelabelType *)value;

	if (!IsA(value, RelabelType) || cast->relabelformat != COERCE_IMPLICIT_CAST ||
	    base_type_of(cast->arg) == base_type_of(value) || base_type_of(cast->arg) < FirstNormalObjectId)
		return value;
	return cast->resulttype == TEXTOID && cast->resultcollid == exprCollation((Node *)cast->arg) ? cast->arg : NULL;
}

static bool match_ours(const Aggref *call, QueryAggregate *aggregate)
{
	FormData_pg_aggregate entry = catalog_entry(call->aggfnoid);
	const char *transition = c_symbol_of(entry.aggtransfn);
	const char *final = c_symbol_of(entry.aggfinalfn);

	if (strcmp(transition, "gpucount_add") != 0 || call->aggdistinct || call->aggorder ||
	    !counted_value(aggregate->value))
		return false;
	aggregate->value = counted_value(aggregate->value);
	for (size_t i = 0; i < lengthof(our_aggregates); i++)
		if (strcmp(final, our_aggregates[i].final_function) == 0) {
			aggregate->function = our_aggregates[i].function;
			aggregate->ours = true;
		}
	return aggregate->ours &&
	       (aggregate->function == FUNCTION_DISTINCT_COUNT || aggregate->function == FUNCTION_MODE_COUNT ||
	        has_order(base_type_of(aggregate->value)));
}

/* min and max, and bool_and and bool_or, are the aggregates with a sort operator. So are an extension's, if in C.
 */
static bool match_extreme(const Aggref *call, QueryAggregate *aggregate)
{
	FormData_pg_aggregate entry = catalog_entry(call->aggfnoid);
	Oid type = base_type_of(aggregate->value);
	bool greatest;

	if (call->aggorder || !is_own_order(type, entry.aggsortop, &greatest) ||
	    (call->aggfnoid >= FirstNormalObjectId &&
	     (c_symbol_of(entry.aggtransfn)[0] == '\0' || getBaseType(call->aggtype) != type)))
		return false;
	aggregate->function = greatest ? FUNCTION_MAX : FUNCTION_MIN;
	return true;
}

static bool match_stock(const Aggref *call, QueryAggregate *aggregate)
{
	Oid type = base_type_of(aggregate->value);

	switch (call->aggfnoid) {
	case F_COUNT_ANY:
		aggregate->function = call->aggdistinct ? FUNCTION_DISTINCT_COUNT : FUNCTION_COUNT;
		return !call->aggorder && (!call->aggdistinct ||
		                           is_own_equality(type, linitial_node(SortGroupClause, call->aggdistinct)->eqop));
	case F_MODE:
		aggregate->function = FUNCTION_MODE;
		return is_own_order(type, linitial_node(SortGroupClause, call->aggorder)->sortop, &aggregate->descending);
	case F_SUM_INT2:
	case F_SUM_INT4:
	case F_SUM_INT8:
		aggregate->function = FUNCTION_SUM;
		return !call->aggdistinct && !call->aggorder;
	case F_AVG_INT2:
	case F_AVG_INT4:
	case F_AVG_INT8:
		aggregate->function = FUNCTION_AVERAGE;
		return !call->aggdistinct && !call->aggorder;
	default:
		return false;
	}
}

QueryAggregate *match_aggregate(Aggref *call)
{
	QueryAggregate *aggregate = palloc(sizeof(QueryAggregate));
	Oid type;

	*aggregate = (QueryAggregate){call, FUNCTION_COUNT};
	if (call->aggfnoid == F_COUNT_)
		return aggregate;
	if (list_length(call->args) != 1)
		return NULL;
	aggregate->value = linitial_node(TargetEntry, call->args)->expr;
	type = base_type_of(aggregate->value);
	if (stored_type(type).encoding == ENCODING_NONE ||
	    !((call->aggfnoid < FirstNormalObjectId ? match_stock : match_ours)(call, aggregate) ||
	      match_extreme(call, aggregate)))
		return NULL;
	if (aggregate->function == FUNCTION_COUNT)
		return aggregate;
	if (!can_equate(type, exprCollation((Node *)aggregate->value)))
		return NULL;
	aggregate->has_spellings = aggregate->function != FUNCTION_DISTINCT_COUNT &&
	                           aggregate->function != FUNCTION_MODE_COUNT &&
	                           expression_has_spellings(aggregate->value);
	return aggregate;
}

/* Which aggregates, types and operators the engine can stand in for. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_language.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "types/integer_types.h"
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

bool is_own_order(Oid type, Oid sort_operator, bool *descending)
{
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	*descending = sort_operator == entry->gt_opr;
	return OidIsValid(sort_operator) && (*descending || sort_operator == entry->lt_opr);
}

bool orders_as_integers(Oid type, Oid sort_operator, bool *descending)
{
	return !type_is_enum(type) && is_own_order(type, sort_operator, descending);
}

bool equates_as_integers(Oid type, Oid equality_operator)
{
	return countable_width(type) > 0 && equality_operator == lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
}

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

static bool match_ours(const Aggref *call, QueryAggregate *aggregate)
{
	FormData_pg_aggregate entry = catalog_entry(call->aggfnoid);
	const char *transition = c_symbol_of(entry.aggtransfn);
	const char *final = c_symbol_of(entry.aggfinalfn);

	if (strcmp(transition, "gpucount_add") != 0 || call->aggdistinct || call->aggorder)
		return false;
	for (size_t i = 0; i < lengthof(our_aggregates); i++)
		if (strcmp(final, our_aggregates[i].final_function) == 0) {
			aggregate->function = our_aggregates[i].function;
			aggregate->ours = true;
		}
	return aggregate->ours;
}

static bool match_stock(const Aggref *call, QueryAggregate *aggregate)
{
	Oid type = base_type_of(aggregate->value);
	bool greatest;

	switch (call->aggfnoid) {
	case F_COUNT_ANY:
		aggregate->function = call->aggdistinct ? FUNCTION_DISTINCT_COUNT : FUNCTION_COUNT;
		return !call->aggorder &&
		       (!call->aggdistinct ||
		        equates_as_integers(type, linitial_node(SortGroupClause, call->aggdistinct)->eqop));
	case F_MODE:
		aggregate->function = FUNCTION_MODE;
		return orders_as_integers(type, linitial_node(SortGroupClause, call->aggorder)->sortop,
		                          &aggregate->descending);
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
		/* min and max, and bool_and and bool_or, are the aggregates with a sort operator. */
		if (call->aggorder || !orders_as_integers(type, catalog_entry(call->aggfnoid).aggsortop, &greatest))
			return false;
		aggregate->function = greatest ? FUNCTION_MAX : FUNCTION_MIN;
		return true;
	}
}

QueryAggregate *match_aggregate(Aggref *call)
{
	QueryAggregate *aggregate = palloc(sizeof(QueryAggregate));

	*aggregate = (QueryAggregate){call, FUNCTION_COUNT};
	if (call->aggfnoid == F_COUNT_)
		return aggregate;
	if (list_length(call->args) != 1)
		return NULL;
	aggregate->value = linitial_node(TargetEntry, call->args)->expr;
	if (countable_width(base_type_of(aggregate->value)) == 0)
		return NULL;
	return (call->aggfnoid < FirstNormalObjectId ? match_stock : match_ours)(call, aggregate) ? aggregate : NULL;
}

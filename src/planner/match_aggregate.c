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
	Question question;
} our_aggregates[] = {
    {"gpucount_mode_final", ASKS_MODE},
    {"gpucount_mode_count_final", ASKS_MODE_COUNT},
    {"gpucount_modes_final", ASKS_MODES},
    {"gpucount_count_distinct_final", ASKS_DISTINCT_COUNT},
    {"gpucount_distinct_final", ASKS_DISTINCT_VALUES},
};

Oid base_type_of(const Expr *expression)
{
	return getBaseType(exprType((const Node *)expression));
}

bool orders_as_integers(Oid type, Oid sort_operator, bool *descending)
{
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	*descending = sort_operator == entry->gt_opr;
	return entry->typtype != TYPTYPE_ENUM && (*descending || sort_operator == entry->lt_opr);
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

static bool match_ours(const Aggref *call, Aggregate *aggregate)
{
	FormData_pg_aggregate entry = catalog_entry(call->aggfnoid);
	const char *transition = c_symbol_of(entry.aggtransfn);
	const char *final = c_symbol_of(entry.aggfinalfn);

	if (strcmp(transition, "gpucount_add") != 0 || call->aggdistinct || call->aggorder)
		return false;
	for (size_t i = 0; i < lengthof(our_aggregates); i++)
		if (strcmp(final, our_aggregates[i].final_function) == 0) {
			aggregate->question = our_aggregates[i].question;
			aggregate->ours = true;
		}
	return aggregate->ours;
}

static bool match_stock(const Aggref *call, Aggregate *aggregate)
{
	Oid type = base_type_of(aggregate->value);
	bool greatest;

	switch (call->aggfnoid) {
	case F_COUNT_ANY:
		aggregate->question = call->aggdistinct ? ASKS_DISTINCT_COUNT : ASKS_VALUES;
		return !call->aggorder &&
		       (!call->aggdistinct ||
		        equates_as_integers(type, linitial_node(SortGroupClause, call->aggdistinct)->eqop));
	case F_MODE:
		aggregate->question = ASKS_MODE;
		return orders_as_integers(type, linitial_node(SortGroupClause, call->aggorder)->sortop,
		                          &aggregate->descending);
	case F_SUM_INT2:
	case F_SUM_INT4:
	case F_SUM_INT8:
		aggregate->question = ASKS_SUM;
		return !call->aggdistinct && !call->aggorder;
	case F_AVG_INT2:
	case F_AVG_INT4:
	case F_AVG_INT8:
		aggregate->question = ASKS_AVERAGE;
		return !call->aggdistinct && !call->aggorder;
	default:
		/* min and max, and bool_and and bool_or, are the aggregates with a sort operator. */
		if (call->aggorder || !orders_as_integers(type, catalog_entry(call->aggfnoid).aggsortop, &greatest))
			return false;
		aggregate->question = greatest ? ASKS_MAX : ASKS_MIN;
		return true;
	}
}

bool match_aggregate(Aggref *call, Aggregate *aggregate)
{
	*aggregate = (Aggregate){.call = call, .question = ASKS_ROWS};

	if (call->aggfnoid == F_COUNT_)
		return true;
	if (list_length(call->args) != 1)
		return false;
	aggregate->value = linitial_node(TargetEntry, call->args)->expr;
	if (countable_width(base_type_of(aggregate->value)) == 0)
		return false;
	return call->aggfnoid < FirstNormalObjectId ? match_stock(call, aggregate) : match_ours(call, aggregate);
}

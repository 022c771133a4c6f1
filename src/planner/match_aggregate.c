/* Which aggregates, types and operators the engine can stand in for. */
#include "postgres.h"

#include <float.h>

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_language.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "compat.h"
#include "planner/conditions.h"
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
const char *c_symbol_of(Oid function)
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

/* A numeric's type modifier has its precision in the high half, and its scale, which has a sign, in the low. */
static bool numeric_fits_float8(int32 typmod)
{
	return typmod >= VARHDRSZ && (typmod - VARHDRSZ) >> 16 <= DBL_MAX_10_EXP &&
	       ((typmod - VARHDRSZ) & 0xFFFF) <= -DBL_MIN_10_EXP;
}

/* For a cast that keeps the order and cannot fail, so that only the chosen values need it. */
static bool can_cast_last(const FuncExpr *cast)
{
	static const Oid casts[] = {F_FLOAT8_INT2, F_FLOAT8_INT4, F_FLOAT8_INT8, F_FLOAT8_FLOAT4, F_INTERVAL_TIME};

	for (size_t i = 0; i < lengthof(casts); i++)
		if (cast->funcid == casts[i])
			return true;
	return cast->funcid == F_FLOAT8_NUMERIC && numeric_fits_float8(exprTypmod(linitial(cast->args)));
}

static bool match_percentile(const Aggref *call, AggregateFunction function, QueryAggregate *aggregate)
{
	const FuncExpr *cast = (FuncExpr *)aggregate->value;

	aggregate->function = function;
	if (!is_same_for_all_rows(linitial(call->aggdirectargs)) ||
	    !is_own_order(base_type_of(aggregate->value), linitial_node(SortGroupClause, call->aggorder)->sortop,
	                  &aggregate->descending))
		return false;
	if (IsA(cast, FuncExpr) && can_cast_last(cast)) {
		aggregate->cast = cast->funcid;
		aggregate->value = linitial(cast->args);
	}
	return true;
}

static bool is_distinct_by_own_equality(const Aggref *call, Oid type)
{
	return call->aggdistinct && !call->aggorder &&
	       is_own_equality(type, linitial_node(SortGroupClause, call->aggdistinct)->eqop);
}

/* Of the built-in aggregates, all those for one particular type skip NULLs. */
static bool match_of_distinct(const Aggref *call, Oid type, QueryAggregate *aggregate)
{
	Oid *declared;
	int count;

	if (call->aggfnoid >= FirstGenbkiObjectId || !is_distinct_by_own_equality(call, type))
		return false;
	get_func_signature(call->aggfnoid, &declared, &count);
	aggregate->function = FUNCTION_OF_DISTINCT;
	return *declared == type && has_order(type) && !catalog_entry(call->aggfnoid).aggfinalextra;
}

/* Each field is filtered by itself. PostgreSQL sorts the rows, and so has an error for a field without an order. */
static bool match_distinct_rows(const Aggref *call, QueryAggregate *aggregate)
{
	const RowExpr *row = (RowExpr *)aggregate->value;
	ListCell *cell;

	if (call->aggfnoid != F_COUNT_ANY || !IsA(row, RowExpr) || row->row_typeid != RECORDOID || !row->args ||
	    !is_distinct_by_own_equality(call, RECORDOID) || contain_volatile_functions((Node *)call->aggfilter))
		return false;
	foreach (cell, row->args)
		if (!can_equate(base_type_of(lfirst(cell)), exprCollation(lfirst(cell))) ||
		    !has_order(base_type_of(lfirst(cell))))
			return false;
	aggregate->function = FUNCTION_DISTINCT_ROWS;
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
		return !call->aggorder;
	case F_AVG_INT2:
	case F_AVG_INT4:
	case F_AVG_INT8:
		aggregate->function = FUNCTION_AVERAGE;
		return !call->aggorder;
	case F_PERCENTILE_DISC_FLOAT8_ANYELEMENT:
	case F_PERCENTILE_DISC__FLOAT8_ANYELEMENT:
		return match_percentile(call, FUNCTION_PERCENTILE_DISC, aggregate);
	case F_PERCENTILE_CONT_FLOAT8_FLOAT8:
	case F_PERCENTILE_CONT__FLOAT8_FLOAT8:
	case F_PERCENTILE_CONT_FLOAT8_INTERVAL:
	case F_PERCENTILE_CONT__FLOAT8_INTERVAL:
		return match_percentile(call, FUNCTION_PERCENTILE_CONT, aggregate);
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
	aggregate->value = call->args ? linitial_node(TargetEntry, call->args)->expr : NULL;
	if (!call->aggdistinct && !call->aggorder && plan_total(call->aggfnoid).kind != TOTAL_NONE) {
		aggregate->function = FUNCTION_TOTAL;
		/* Each argument is filtered by itself. */
		return list_length(call->args) > 1 && contain_volatile_functions((Node *)call->aggfilter) ? NULL
		                                                                                          : aggregate;
	}
	if (list_length(call->args) != 1)
		return NULL;
	type = base_type_of(aggregate->value);
	if (match_distinct_rows(call, aggregate))
		return aggregate;
	if (stored_type(type).encoding == ENCODING_NONE ||
	    !((call->aggfnoid < FirstNormalObjectId ? match_stock : match_ours)(call, aggregate) ||
	      match_extreme(call, aggregate) || match_of_distinct(call, type, aggregate)))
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

QueryAggregate *count_of_rows(void)
{
	Aggref *call = makeNode(Aggref);

	*call = (Aggref){
	    call->xpr,     F_COUNT_, INT8OID, .aggtranstype = INT8OID, .aggstar = true, .aggkind = AGGKIND_NORMAL,
	    .location = -1};
	return match_aggregate(call);
}

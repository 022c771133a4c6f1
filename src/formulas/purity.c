/* See purity.h. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "formulas/purity.h"
#include "formulas/time_grain.h"
#include "types/expressions.h"

static bool is_impure_function(Oid function, void *unused)
{
	return function >= FirstGenbkiObjectId ||
	       (func_volatile(function) != PROVOLATILE_IMMUTABLE && !is_time_function(function));
}

static bool is_impure(Node *node, void *unused)
{
	switch (node ? nodeTag(node) : T_List) {
	case T_List:
		break;
	case T_Var:
	case T_Const:
	case T_FuncExpr:
	case T_OpExpr:
	case T_ScalarArrayOpExpr:
	case T_DistinctExpr:
	case T_NullIfExpr:
	case T_BoolExpr:
	case T_NullTest:
	case T_BooleanTest:
	case T_RelabelType:
	case T_CoerceViaIO:
	case T_CaseExpr:
	case T_CaseTestExpr:
	case T_CoalesceExpr:
	case T_MinMaxExpr:
		/* A text search configuration or dictionary can be altered, though its functions count as immutable. */
		if (base_type_of((Expr *)node) >= FirstGenbkiObjectId || exprType(node) == REGCONFIGOID ||
		    exprType(node) == REGDICTIONARYOID || check_functions_in_node(node, is_impure_function, NULL))
			return true;
		break;
	default:
		return true;
	}
	return expression_tree_walker(node, is_impure, unused);
}

bool is_pure(Expr *expression)
{
	return !is_impure((Node *)expression, NULL);
}

/* Those of the time functions, and those that immutable functions read in spite of their label. */
const char *settings_of_pure_functions(void)
{
	static const char *const names[] = {
	    "TimeZone",     "timezone_abbreviations", "DateStyle", "IntervalStyle", "lc_time", "extra_float_digits",
	    "bytea_output", "quote_all_identifiers",  "xmloption"};
	StringInfoData values;

	initStringInfo(&values);
	for (size_t n = 0; n < lengthof(names); n++) {
		const char *value = GetConfigOption(names[n], false, false);

		appendStringInfo(&values, "%s\n", value ? value : "");
	}
	return values.data;
}

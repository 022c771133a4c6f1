/* See privileges.h. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_aggregate.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "executor/privileges.h"

static void add_function(List **functions, Oid function)
{
	if (OidIsValid(function))
		*functions = list_append_unique_oid(*functions, function);
}

/* The same functions as ExecInitExpr() checks, which leaves out those of I/O casts and row comparisons. */
static bool collect_functions(Node *node, void *functions)
{
	if (!node)
		return false;
	if (IsA(node, Aggref))
		add_function(functions, ((Aggref *)node)->aggfnoid);
	else if (IsA(node, FuncExpr))
		add_function(functions, ((FuncExpr *)node)->funcid);
	else if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
		add_function(functions, get_opcode(((OpExpr *)node)->opno));
	else if (IsA(node, ScalarArrayOpExpr)) {
		const ScalarArrayOpExpr *list = (ScalarArrayOpExpr *)node;

		add_function(functions, OidIsValid(list->negfuncid) ? list->negfuncid : get_opcode(list->opno));
		add_function(functions, list->hashfuncid);
	}
	return expression_tree_walker(node, collect_functions, functions);
}

List *add_called_functions(List *functions, Node *expression)
{
	collect_functions(expression, &functions);
	return functions;
}

static void check_role_may_execute(Oid role, Oid function, ObjectType kind)
{
	AclResult result = function_aclcheck(function, role);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, kind, get_func_name(function));
	InvokeFunctionExecuteHook(function);
}

static Oid owner_of(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	owner = ((Form_pg_proc)GETSTRUCT(tuple))->proowner;
	ReleaseSysCache(tuple);
	return owner;
}

void check_may_execute(Oid function)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));
	const FormData_pg_aggregate *aggregate;

	check_role_may_execute(GetUserId(), function, HeapTupleIsValid(tuple) ? OBJECT_AGGREGATE : OBJECT_FUNCTION);
	if (!HeapTupleIsValid(tuple))
		return;
	/* An aggregate's own functions run by its owner's right. */
	aggregate = (Form_pg_aggregate)GETSTRUCT(tuple);
	if (OidIsValid(aggregate->aggfinalfn))
		check_role_may_execute(owner_of(function), aggregate->aggfinalfn, OBJECT_FUNCTION);
	check_role_may_execute(owner_of(function), aggregate->aggtransfn, OBJECT_FUNCTION);
	ReleaseSysCache(tuple);
}

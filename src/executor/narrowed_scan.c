/* See narrowed_scan.h. */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "parser/parse_relation.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "executor/narrowed_scan.h"

enum {
	SCAN_TABLE,
	SCAN_HAS_CHILDREN,
	SCAN_HAS_ROW_SECURITY,
	SCAN_CONDITIONS,
};

List *describe_narrowed_scan(const RangeTblEntry *table, List *conditions)
{
	return list_make4(list_make1_oid(table->relid), makeBoolean(table->inh),
	                  makeBoolean(table->securityQuals != NIL), conditions);
}

static Node *with_values(Node *node, void *context)
{
	ExprContext *values = context;
	const Param *parameter = (Param *)node;
	Const *constant;

	if (!node || !IsA(node, Param))
		return expression_tree_mutator(node, with_values, context);
	constant = makeNullConst(parameter->paramtype, parameter->paramtypmod, parameter->paramcollid);
	constant->constvalue = ExecEvalExpr(ExecInitExprWithParams((Expr *)node, values->ecxt_param_list_info), values,
	                                    &constant->constisnull);
	if (!constant->constisnull && constant->constlen == -1)
		constant->constvalue = PointerGetDatum(PG_DETOAST_DATUM(constant->constvalue));
	return (Node *)constant;
}

static Query *query_of(const List *scan, ExprContext *context)
{
	Relation table = table_open(linitial_oid(list_nth(scan, SCAN_TABLE)), NoLock);
	ParseState *parser = make_parsestate(NULL);
	RangeTblRef *reference = makeNode(RangeTblRef);
	Query *query = makeNode(Query);
	RangeTblEntry *entry = addRangeTableEntryForRelation(parser, table, AccessShareLock, NULL,
	                                                     boolVal(list_nth(scan, SCAN_HAS_CHILDREN)), true)
	                           ->p_rte;

	table_close(table, NoLock);
	/* So that, as in the query itself, only leakproof functions are shown the statistics. */
	if (boolVal(list_nth(scan, SCAN_HAS_ROW_SECURITY)))
		entry->securityQuals = list_make1(makeBoolConst(true, false));
	reference->rtindex = 1;
	query->commandType = CMD_SELECT;
	take_range_table(query, parser);
	query->jointree = makeFromExpr(
	    list_make1(reference), with_values((Node *)make_ands_explicit(list_nth(scan, SCAN_CONDITIONS)), context));
	return query;
}

double estimate_narrowed_scan(const List *scan, ExprContext *context)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "gpucount estimate", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	double rows = standard_planner(query_of(scan, context), NULL, 0, NULL)->planTree->plan_rows;

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return rows;
}

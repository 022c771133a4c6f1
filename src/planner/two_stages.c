/* See two_stages.h. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_aggregate.h"
#include "commands/extension.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_coerce.h"
#include "parser/parse_func.h"
#include "parser/parse_oper.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "rewrite/rewriteManip.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "planner/compiler.h"
#include "planner/two_stages.h"

/* The place of the first stage in the range table of the second. */
#define FIRST_STAGE 1

typedef struct Stages {
	Query *first;
	List *keys;
	bool failed;
} Stages;

/* Of the aggregates that need every value, the ones that take values with their counts instead. */
static const char *const merging_names[] = {
    [FUNCTION_DISTINCT_COUNT] = "gpucount_merge_count_distinct", [FUNCTION_MODE] = "gpucount_merge_mode",
    [FUNCTION_MODE_COUNT] = "gpucount_merge_mode_count",         [FUNCTION_MODES] = "gpucount_merge_modes",
    [FUNCTION_DISTINCT_VALUES] = "gpucount_merge_distinct",
};

static bool needs_counts(const QueryAggregate *aggregate)
{
	return aggregate && (aggregate->ours || (aggregate->function == FUNCTION_MODE && !aggregate->descending));
}

static bool has_aggregate_that_needs_counts(Node *node, void *unused)
{
	if (node && IsA(node, Aggref))
		return needs_counts(match_aggregate((Aggref *)node));
	return node && expression_tree_walker(node, has_aggregate_that_needs_counts, unused);
}

/* In whichever schema. InvalidOid if the database has an older gpucount, or none. */
static Oid own_aggregate(const char *name)
{
	Oid extension = get_extension_oid("gpucount", true);
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid found = InvalidOid;

	for (int i = 0; OidIsValid(extension) && i < namesakes->n_members; i++) {
		Oid function = ((Form_pg_proc)GETSTRUCT(&namesakes->members[i]->tuple))->oid;

		if (getExtensionOfObject(ProcedureRelationId, function) == extension)
			found = function;
	}
	ReleaseSysCacheList(namesakes);
	return found;
}

/* The executor checks only the calls that are left, and a plan can serve several roles. */
static bool anyone_may_call(Oid function)
{
	return OidIsValid(function) && function_aclcheck(function, ACL_ID_PUBLIC) == ACLCHECK_OK;
}

static Expr *as_type(Expr *value, Oid type)
{
	return (Expr *)coerce_to_target_type(NULL, (Node *)value, exprType((Node *)value), type, -1, COERCION_EXPLICIT,
	                                     COERCE_EXPLICIT_CAST, -1);
}

static Expr *apply_operator(const char *name, Expr *left, Expr *right)
{
	return make_op(NULL, SystemFuncName(pstrdup(name)), (Node *)left, (Node *)right, NULL, -1);
}

static Expr *zero(void)
{
	return (Expr *)makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(0), false, true);
}

static Expr *make_call(Oid function, Oid type, List *arguments, Expr *filter)
{
	Aggref *call = makeNode(Aggref);
	ListCell *cell;

	foreach (cell, arguments) {
		call->aggargtypes = lappend_oid(call->aggargtypes, exprType(lfirst(cell)));
		call->args = lappend(call->args, makeTargetEntry(lfirst(cell), list_length(call->args) + 1, NULL, false));
	}
	call->aggfnoid = function;
	call->aggtype = type;
	call->inputcollid = arguments ? exprCollation(linitial(arguments)) : InvalidOid;
	call->aggcollid = type_is_collatable(type) ? call->inputcollid : InvalidOid;
	call->aggfilter = filter;
	call->aggstar = !arguments;
	call->aggkind = AGGKIND_NORMAL;
	call->aggno = call->aggtransno = call->location = -1;
	return (Expr *)call;
}

static Expr *sum_of(Expr *value, Expr *filter)
{
	Oid sum = LookupFuncName(SystemFuncName("sum"), 1, (Oid[]){exprType((Node *)value)}, false);

	return make_call(sum, get_func_rettype(sum), list_make1(value), filter);
}

static TargetEntry *add_column(const Stages *stages, Expr *expression)
{
	List **columns = &stages->first->targetList;
	int number = list_length(*columns) + 1;
	ListCell *cell;

	foreach (cell, *columns)
		if (equal(lfirst_node(TargetEntry, cell)->expr, expression))
			return lfirst(cell);
	*columns = lappend(*columns, makeTargetEntry(copyObject(expression), number, psprintf("c%d", number), false));
	return llast(*columns);
}

/* These two return the column as the second stage reads it. */
static Expr *computed(const Stages *stages, Expr *expression)
{
	return (Expr *)makeVarFromTargetEntry(FIRST_STAGE, add_column(stages, expression));
}

static Expr *grouped_by(const Stages *stages, Expr *expression)
{
	TargetEntry *column = add_column(stages, expression);

	if (!column->ressortgroupref) {
		SortGroupClause *clause = makeNode(SortGroupClause);

		clause->tleSortGroupRef = assignSortGroupRef(column, stages->first->targetList);
		get_sort_group_operators(exprType((Node *)expression), false, true, false, &clause->sortop, &clause->eqop,
		                         NULL, &clause->hashable);
		stages->first->groupClause = lappend(stages->first->groupClause, clause);
	}
	return computed(stages, expression);
}

/* The distinct values of an argument. An expression might fail for the rows that FILTER rejects. */
static Expr *values_of(const Stages *stages, Expr *value, Expr *filter)
{
	return grouped_by(stages, filter && !plain_column(value) ? null_unless(filter, value) : value);
}

static Expr *rows_passing(const Stages *stages, Expr *filter)
{
	return computed(stages, make_call(F_COUNT_, INT8OID, NIL, filter));
}

static Expr *merge_counted_values(const Stages *stages, const QueryAggregate *aggregate)
{
	Oid function = own_aggregate(merging_names[aggregate->function]);
	Expr *filter = aggregate->call->aggfilter;
	Oid type = exprType((Node *)aggregate->value);

	if (!anyone_may_call(function))
		return NULL;
	type = returns_array(aggregate) ? get_array_type(type) : aggregate->function == FUNCTION_MODE ? type : INT8OID;
	return make_call(function, type,
	                 list_make2(values_of(stages, aggregate->value, filter), rows_passing(stages, filter)), NULL);
}

static Expr *with_argument(const Aggref *call, Expr *argument, Expr *filter)
{
	Aggref *copy = copyObject((Aggref *)call);

	linitial_node(TargetEntry, copy->args)->expr = argument;
	copy->aggfilter = filter;
	return (Expr *)copy;
}

static Expr *merge_distinct_values(const Stages *stages, const Aggref *call)
{
	Expr *filter = call->aggfilter;

	return with_argument(call, values_of(stages, linitial_node(TargetEntry, call->args)->expr, filter),
	                     filter ? apply_operator(">", rows_passing(stages, filter), zero()) : NULL);
}

static Expr *merge_counts(const Stages *stages, Expr *count)
{
	CoalesceExpr *total = makeNode(CoalesceExpr);

	total->coalescetype = INT8OID;
	total->args = list_make2(as_type(sum_of(computed(stages, count), NULL), INT8OID), zero());
	total->location = -1;
	return (Expr *)total;
}

/* The sum is NULL where the count is 0. */
static Expr *merge_averages(const Stages *stages, const Aggref *call)
{
	Expr *value = linitial_node(TargetEntry, call->args)->expr;
	Expr *sum = sum_of(call->aggtype == FLOAT8OID ? as_type(value, FLOAT8OID) : value, call->aggfilter);
	Expr *count = make_call(F_COUNT_ANY, INT8OID, list_make1(value), call->aggfilter);

	return apply_operator("/", sum_of(computed(stages, sum), NULL), sum_of(computed(stages, count), NULL));
}

/* What stands for the call in the second stage, perhaps of another type. NULL if nothing can. */
static Expr *merge_aggregate(const Stages *stages, Aggref *call)
{
	const QueryAggregate *aggregate = match_aggregate(call);
	const char *name = call->aggfnoid < FirstGenbkiObjectId ? get_func_name(call->aggfnoid) : "";

	if (!anyone_may_call(call->aggfnoid))
		return NULL;
	if (needs_counts(aggregate))
		return merge_counted_values(stages, aggregate);
	if (call->aggdistinct)
		return aggregate && aggregate->function != FUNCTION_DISTINCT_ROWS ? merge_distinct_values(stages, call)
		                                                                  : NULL;
	if (call->aggorder)
		return NULL;
	if (aggregate && (aggregate->function == FUNCTION_MIN || aggregate->function == FUNCTION_MAX))
		return with_argument(call, computed(stages, (Expr *)call), NULL);
	if (strcmp(name, "count") == 0)
		return merge_counts(stages, (Expr *)call);
	if (strcmp(name, "sum") == 0)
		return sum_of(computed(stages, (Expr *)call), NULL);
	return strcmp(name, "avg") == 0 ? merge_averages(stages, call) : NULL;
}

static Node *in_second_stage(Node *node, void *context)
{
	Stages *stages = context;
	Expr *merged;

	if (!node)
		return NULL;
	if (list_member(stages->keys, node))
		return (Node *)grouped_by(stages, (Expr *)node);
	/* Such as a column that depends on a primary key. */
	stages->failed |= IsA(node, Var);
	if (!IsA(node, Aggref))
		return expression_tree_mutator(node, in_second_stage, context);
	merged = merge_aggregate(stages, (Aggref *)node);
	merged = merged ? as_type(merged, exprType(node)) : NULL;
	stages->failed |= !merged;
	return (Node *)merged;
}

/* ORDER BY ... USING can give a key another one. */
static bool groups_by_own_equality(const Query *query)
{
	ListCell *cell;

	foreach (cell, query->groupClause)
		if (!is_own_equality(base_type_of((Expr *)get_sortgroupclause_expr(lfirst(cell), query->targetList)),
		                     lfirst_node(SortGroupClause, cell)->eqop))
			return false;
	return true;
}

/* Moves FROM and WHERE, and all that they can refer to, into a new query. */
static Query *take_source(Query *query)
{
	Query *source = makeNode(Query);

	source->commandType = CMD_SELECT;
	source->canSetTag = source->hasAggs = true;
	source->hasSubLinks = query->hasSubLinks;
	source->hasRecursive = query->hasRecursive;
	source->hasRowSecurity = query->hasRowSecurity;
	source->cteList = query->cteList;
	source->jointree = query->jointree;
	move_range_table(source, query);
	query->hasRecursive = false;
	query->cteList = NIL;
	query->jointree = makeFromExpr(NIL, NULL);
	return source;
}

static void read_from(Query *query, Query *source)
{
	ParseState *parser = make_parsestate(NULL);
	RangeTblRef *reference = makeNode(RangeTblRef);

	addRangeTableEntryForSubquery(parser, source, makeAlias("counts", NIL), false, true);
	take_range_table(query, parser);
	reference->rtindex = FIRST_STAGE;
	query->jointree->fromlist = list_make1(reference);
	query->hasSubLinks = false;
}

Query *count_in_two_stages(Query *query)
{
	Stages stages = {0};

	if (query->groupingSets || query->hasTargetSRFs || query->hasModifyingCTE ||
	    !has_aggregate_that_needs_counts((Node *)list_make2(query->targetList, query->havingQual), NULL))
		return NULL;
	query = copyObject(query);
	if (!remove_group_entry(query) || !groups_by_own_equality(query))
		return NULL;
	stages.first = take_source(query);
	if (checkExprHasSubLink((Node *)query) || contain_volatile_functions((Node *)query))
		return NULL;
	stages.keys = get_sortgrouplist_exprs(query->groupClause, query->targetList);
	query->targetList = (List *)in_second_stage((Node *)query->targetList, &stages);
	query->havingQual = in_second_stage(query->havingQual, &stages);
	if (stages.failed || list_length(stages.first->targetList) > MaxHeapAttributeNumber)
		return NULL;
	read_from(query, stages.first);
	return query;
}

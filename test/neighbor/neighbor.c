/*
 * A stand-in for the extensions that gpucount must get along with. Its settings make it change a query's rows in
 * each of the ways that the planner's hooks allow, so that a plan which goes around it gives another answer.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

typedef enum Change {
	CHANGE_NONE,
	CHANGE_CUSTOM, /* a custom path returns every row twice */
	CHANGE_APPEND, /* an Append scans the table twice */
	CHANGE_LIMIT,  /* a Limit keeps three rows */
	CHANGE_MASK,   /* a projection turns every value into NULL */
	CHANGE_FILTER, /* an added condition keeps the rows whose first column, an integer, is under 10 */
	CHANGE_HIDE,   /* the Append of a parent loses its last child */
	CHANGE_GATHER, /* a custom path with the name of Citus's returns every row once */
} Change;

static const struct config_enum_entry changes[] = {
    {"none", CHANGE_NONE, false},   {"custom", CHANGE_CUSTOM, false}, {"append", CHANGE_APPEND, false},
    {"limit", CHANGE_LIMIT, false}, {"mask", CHANGE_MASK, false},     {"filter", CHANGE_FILTER, false},
    {"hide", CHANGE_HIDE, false},   {"gather", CHANGE_GATHER, false}, {NULL, 0, false},
};

static char *changed_table;
static int scan_change;
static int grouping_change;
static bool goes_first;
static bool skips_planner_hooks;
static bool plans_as_subquery;
static char *forbidden_function;

static set_rel_pathlist_hook_type next_rel_pathlist_hook;
static create_upper_paths_hook_type next_upper_paths_hook;
static planner_hook_type next_planner_hook;
static object_access_hook_type next_object_access_hook;

static Node *create_twice_state(CustomScan *scan);

static const CustomScanMethods twice_scan_methods = {"Twice", create_twice_state};
static const CustomScanMethods gather_scan_methods = {"Citus Adaptive", create_twice_state};

typedef struct TwiceState {
	CustomScanState node;
	TupleTableSlot *repeated;
} TwiceState;

static void begin_twice(CustomScanState *node, EState *estate, int flags)
{
	outerPlanState(node) = ExecInitNode(outerPlan(node->ss.ps.plan), estate, flags);
}

static TupleTableSlot *exec_twice(CustomScanState *node)
{
	TwiceState *state = (TwiceState *)node;
	TupleTableSlot *row = state->repeated ? state->repeated : ExecProcNode(outerPlanState(node));

	if (TupIsNull(row))
		return NULL;
	if (((CustomScan *)node->ss.ps.plan)->methods == &twice_scan_methods)
		state->repeated = state->repeated ? NULL : row;
	return ExecCopySlot(node->ss.ps.ps_ResultTupleSlot, row);
}

static void end_twice(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

static void rescan_twice(CustomScanState *node)
{
	((TwiceState *)node)->repeated = NULL;
	ExecReScan(outerPlanState(node));
}

static Node *create_twice_state(CustomScan *scan)
{
	static const CustomExecMethods methods = {"Twice", begin_twice, exec_twice, end_twice, rescan_twice};
	TwiceState *state = (TwiceState *)newNode(sizeof(TwiceState), T_CustomScanState);

	state->node.methods = &methods;
	return (Node *)state;
}

static Plan *plan_twice(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                        List *children)
{
	CustomScan *scan = makeNode(CustomScan);

	scan->methods = scan_change == CHANGE_GATHER ? &gather_scan_methods : &twice_scan_methods;
	scan->scan.plan.targetlist = tlist;
	scan->scan.plan.lefttree = linitial(children);
	scan->custom_scan_tlist = copyObject(scan->scan.plan.lefttree->targetlist);
	return &scan->scan.plan;
}

static Path *twice_path(Path *child)
{
	static const CustomPathMethods methods = {"Twice", plan_twice};
	static const CustomPathMethods gather_methods = {"CitusCustomScanPath", plan_twice};
	CustomPath *path = makeNode(CustomPath);

	path->path = *child;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parallel_aware = false;
	path->path.total_cost *= 2;
	path->methods = scan_change == CHANGE_GATHER ? &gather_methods : &methods;
	path->custom_paths = list_make1(child);
	return &path->path;
}

static Path *appended_to_itself(PlannerInfo *root, RelOptInfo *rel, Path *child)
{
	AppendPath *append = create_append_path(root, rel, list_make2(child, child), NIL, NIL, NULL, 0, false, -1);

	append->path.pathtarget = child->pathtarget;
	return &append->path;
}

static Path *masked_path(PlannerInfo *root, RelOptInfo *rel, Path *child)
{
	PathTarget *target = copy_pathtarget(child->pathtarget);
	ListCell *cell;

	foreach (cell, target->exprs)
		lfirst(cell) = makeNullConst(exprType(lfirst(cell)), -1, InvalidOid);
	return &create_projection_path(root, rel, child, target)->path;
}

static Path *changed_path(PlannerInfo *root, RelOptInfo *rel, Path *path, Change change)
{
	Const *three = makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(3), false, true);

	switch (change) {
	case CHANGE_CUSTOM:
	case CHANGE_GATHER:
		return twice_path(path);
	case CHANGE_APPEND:
		return appended_to_itself(root, rel, path);
	case CHANGE_LIMIT:
		return &create_limit_path(root, rel, path, NULL, (Node *)three, LIMIT_OPTION_COUNT, 0, 3)->path;
	case CHANGE_MASK:
		return masked_path(root, rel, path);
	case CHANGE_HIDE:
		castNode(AppendPath, path)->subpaths = list_delete_last(castNode(AppendPath, path)->subpaths);
		return path;
	default:
		return path;
	}
}

static void change_paths(PlannerInfo *root, RelOptInfo *rel, Change change)
{
	ListCell *cell;

	foreach (cell, rel->pathlist)
		lfirst(cell) = changed_path(root, rel, lfirst(cell), change);
	if (change != CHANGE_CUSTOM && change != CHANGE_NONE)
		rel->partial_pathlist = NIL;
	foreach (cell, rel->partial_pathlist)
		lfirst(cell) = changed_path(root, rel, lfirst(cell), change);
}

static void add_filter(PlannerInfo *root, RelOptInfo *rel)
{
	Var *column = makeVar((int)rel->relid, 1, INT4OID, -1, InvalidOid, 0);
	Const *ten = makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(10), false, true);
	Expr *test =
	    make_opclause(Int4LessOperator, BOOLOID, false, (Expr *)column, (Expr *)ten, InvalidOid, InvalidOid);

	rel->baserestrictinfo = lappend(rel->baserestrictinfo, make_simple_restrictinfo(root, test));
}

static void rel_pathlist_hook(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
	if (next_rel_pathlist_hook)
		next_rel_pathlist_hook(root, rel, index, entry);
	/* An inheritance parent is also its own first child, which is left alone. */
	if (entry->rtekind != RTE_RELATION || IS_DUMMY_REL(rel) ||
	    strcmp(get_rel_name(entry->relid), changed_table) != 0 ||
	    (rel->reloptkind == RELOPT_OTHER_MEMBER_REL &&
	     root->append_rel_array[index]->parent_reloid == entry->relid))
		return;
	if (scan_change == CHANGE_FILTER)
		add_filter(root, rel);
	change_paths(root, rel, scan_change);
}

static void upper_paths_hook(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
                             void *extra)
{
	/* Only where there are keys, which spares the queries that the tests compare with. */
	bool applies = grouping_change != CHANGE_NONE &&
	               (stage == UPPERREL_DISTINCT || (stage == UPPERREL_GROUP_AGG && root->parse->groupClause));

	if (applies && goes_first)
		change_paths(root, output, grouping_change);
	if (next_upper_paths_hook)
		next_upper_paths_hook(root, stage, input, output, extra);
	if (applies && !goes_first)
		change_paths(root, output, grouping_change);
}

static PlannedStmt *plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	planner_hook_type plan = next_planner_hook && !skips_planner_hooks ? next_planner_hook : standard_planner;

	/* Citus relies on this. */
	if (parameters && !copyParamList(parameters))
		elog(ERROR, "a parameter list is empty");
	if (plans_as_subquery && text)
		return planner(query, NULL, options, parameters);
	return plan(query, text, options, parameters);
}

static void check_access(ObjectAccessType access, Oid catalog, Oid object, int part, void *argument)
{
	if (next_object_access_hook)
		next_object_access_hook(access, catalog, object, part, argument);
	if (access == OAT_FUNCTION_EXECUTE && strcmp(get_func_name(object), forbidden_function) == 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE), errmsg("neighbor forbids %s", forbidden_function));
}

/* The state of an aggregate that runs another's functions as Citus does: with no expression for the call. */
typedef struct Delegation {
	NullableDatum state;
	Oid final_function;
} Delegation;

static NullableDatum call_bare(Oid function, FunctionCallInfo outer, NullableDatum state, NullableDatum value)
{
	LOCAL_FCINFO(call, 2);
	FmgrInfo info;
	Datum result;

	fmgr_info(function, &info);
	InitFunctionCallInfoData(*call, &info, 2, outer->fncollation, outer->context, NULL);
	call->args[0] = state;
	call->args[1] = value;
	result = FunctionCallInvoke(call);
	return (NullableDatum){result, call->isnull};
}

/* Takes the state, the transition function, the final function and a value. */
PG_FUNCTION_INFO_V1(neighbor_step);
Datum neighbor_step(PG_FUNCTION_ARGS)
{
	Delegation *delegation = PG_ARGISNULL(0) ? NULL : (Delegation *)PG_GETARG_POINTER(0);
	MemoryContext context;

	AggCheckCallContext(fcinfo, &context);
	if (!delegation) {
		delegation = MemoryContextAlloc(context, sizeof(Delegation));
		*delegation = (Delegation){{0, true}, PG_GETARG_OID(2)};
	}
	delegation->state = call_bare(PG_GETARG_OID(1), fcinfo, delegation->state, fcinfo->args[3]);
	PG_RETURN_POINTER(delegation);
}

/* Returns the result as text. */
PG_FUNCTION_INFO_V1(neighbor_final);
Datum neighbor_final(PG_FUNCTION_ARGS)
{
	const Delegation *delegation = (Delegation *)PG_GETARG_POINTER(0);
	NullableDatum result =
	    call_bare(delegation->final_function, fcinfo, delegation->state, (NullableDatum){0, true});
	Oid output;
	bool is_varlena;

	if (result.isnull)
		PG_RETURN_NULL();
	getTypeOutputInfo(get_func_rettype(delegation->final_function), &output, &is_varlena);
	PG_RETURN_TEXT_P(cstring_to_text(OidOutputFunctionCall(output, result.value)));
}

void _PG_init(void)
{
	DefineCustomStringVariable("neighbor.relation", "The table whose scan is changed.", NULL, &changed_table, "",
	                           PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomEnumVariable("neighbor.scan", "How that scan is changed.", NULL, &scan_change, CHANGE_NONE, changes,
	                         PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomEnumVariable("neighbor.groups", "How GROUP BY and DISTINCT are changed.", NULL, &grouping_change,
	                         CHANGE_NONE, changes, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("neighbor.goes_first", "Changes those before calling the next hook.", NULL,
	                         &goes_first, false, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("neighbor.skips_planner_hooks", "Calls the standard planner directly.", NULL,
	                         &skips_planner_hooks, false, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("neighbor.plans_as_subquery", "Starts planning anew, as Citus does for a subquery.",
	                         NULL, &plans_as_subquery, false, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomStringVariable("neighbor.forbids", "A function that the object access hook refuses.", NULL,
	                           &forbidden_function, "", PGC_USERSET, 0, NULL, NULL, NULL);
	RegisterCustomScanMethods(&twice_scan_methods);
	RegisterCustomScanMethods(&gather_scan_methods);
	next_rel_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = rel_pathlist_hook;
	next_upper_paths_hook = create_upper_paths_hook;
	create_upper_paths_hook = upper_paths_hook;
	next_planner_hook = planner_hook;
	planner_hook = plan_query;
	next_object_access_hook = object_access_hook;
	object_access_hook = check_access;
}

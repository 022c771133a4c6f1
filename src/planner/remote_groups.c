/* See remote_groups.h. */
#include "postgres.h"

#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/selfuncs.h"

#include "planner/remote_groups.h"

/* The share of a scan's cost that is left where its rows are neither read from the heap nor sent. */
#define GROUPED_SCAN_SHARE 0.25

/* Places in the fdw_private of the wrapper's scans, as in its FdwScanPrivateIndex. */
enum {
	FDW_SQL,
	FDW_COLUMNS,
	FDW_FETCH_SIZE,
};

/* What the server groups by. */
typedef struct GroupItems {
	RemoteSql sql;
	List *expressions;
	List *by_spelling; /* some of those */
} GroupItems;

static RemoteSql sql_for(PlannerInfo *root, const Shard *shard, bool must_not_fail)
{
	return (RemoteSql){planner_rt_fetch(shard->table->relid, root)->eref->colnames,
	                   list_copy(shard->rows->fdw_exprs), must_not_fail};
}

/* One that might fail must not overtake one that is kept, nor meet rows that a policy hides. */
static void sort_conditions(PlannerInfo *root, Shard *shard)
{
	ListCell *cell;

	foreach (cell, shard->table->baserestrictinfo) {
		RestrictInfo *condition = lfirst(cell);
		bool may_fail = !shard->keeps_rows && restriction_is_securely_promotable(condition, shard->table);

		if (!condition->pseudoconstant && !list_member_ptr(shard->rows->scan.plan.qual, condition->clause))
			continue;
		if (!condition->pseudoconstant && is_shippable(sql_for(root, shard, !may_fail), condition->clause))
			shard->shipped = lappend(shard->shipped, condition->clause);
		else {
			shard->kept = lappend(shard->kept, condition);
			shard->keeps_rows |= !condition->pseudoconstant;
		}
	}
}

Shard *shard_of(PlannerInfo *root, Path *scan)
{
	RelOptInfo *table = scan->parent;
	Shard *shard;

	if (!IsA(scan, ForeignPath) ||
	    strcmp(c_symbol_of(GetForeignDataWrapper(GetForeignServer(table->serverid)->fdwid)->fdwhandler),
	           "postgres_fdw_handler") != 0)
		return NULL;
	shard = palloc(sizeof(Shard));
	*shard = (Shard){table, scan,
	                 table->fdwroutine->GetForeignPlan(root, table, planner_rt_fetch(table->relid, root)->relid,
	                                                   makeNode(ForeignPath), NIL, table->baserestrictinfo, NULL)};
	sort_conditions(root, shard);
	return shard;
}

/* The operands that are evaluated whenever the expression is; of any other kind, its columns. */
static List *operands_of(Expr *expression)
{
	switch (nodeTag(expression)) {
	case T_FuncExpr:
		return ((FuncExpr *)expression)->args;
	case T_OpExpr:
		return ((OpExpr *)expression)->args;
	case T_RelabelType:
		return list_make1(((RelabelType *)expression)->arg);
	case T_CoerceViaIO:
		return list_make1(((CoerceViaIO *)expression)->arg);
	default:
		return pull_var_clause((Node *)expression, PVC_RECURSE_PLACEHOLDERS);
	}
}

/* Adds each expression if it can be shipped, and else what it is computed from. */
static void add_group_items(GroupItems *items, List *expressions, bool by_spelling)
{
	ListCell *cell;

	foreach (cell, expressions) {
		Expr *expression = lfirst(cell);

		if (!contain_var_clause((Node *)expression))
			continue;
		if (IsA(expression, Var) || is_shippable(items->sql, expression)) {
			items->expressions = list_append_unique(items->expressions, expression);
			items->by_spelling = by_spelling ? lappend(items->by_spelling, expression) : items->by_spelling;
		} else
			add_group_items(items, operands_of(expression), true);
	}
}

static void write_source(StringInfo text, const Shard *shard, RemoteSql *sql)
{
	List *columns = list_nth(shard->rows->fdw_private, FDW_COLUMNS);
	bool must_not_fail = sql->must_not_fail;
	ListCell *cell;

	appendStringInfo(text, " FROM (%s) shard", strVal(list_nth(shard->rows->fdw_private, FDW_SQL)));
	foreach (cell, columns)
		appendStringInfo(text, "%s%s", foreach_current_index(cell) > 0 ? ", " : "(",
		                 quote_identifier(strVal(list_nth(sql->column_names, lfirst_int(cell) - 1))));
	appendStringInfoString(text, columns ? ")" : "");
	sql->must_not_fail = false;
	foreach (cell, shard->shipped)
		appendStringInfo(text, " %s %s", foreach_current_index(cell) > 0 ? "AND" : "WHERE",
		                 remote_expression(sql, lfirst(cell)));
	sql->must_not_fail = must_not_fail;
}

static char *write_query(const Shard *shard, GroupItems *items, List *aggregates)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	appendStringInfoString(&text, "SELECT ");
	foreach (cell, items->expressions)
		appendStringInfo(
		    &text, "%s, ",
		    remote_group_item(&items->sql, lfirst(cell), list_member(items->by_spelling, lfirst(cell))));
	foreach (cell, aggregates)
		appendStringInfo(&text, "%s%s", foreach_current_index(cell) > 0 ? ", " : "",
		                 remote_expression(&items->sql, lfirst(cell)));
	write_source(&text, shard, &items->sql);
	for (int item = 1; item <= list_length(items->expressions); item++)
		appendStringInfo(&text, "%s%d", item > 1 ? ", " : " GROUP BY ", item);
	if (linitial_node(Aggref, aggregates)->aggfilter)
		appendStringInfo(&text, " HAVING %s > 0", remote_expression(&items->sql, linitial(aggregates)));
	return text.data;
}

/* The path's fdw_private is the plan's, then its parameters, then the columns that the server sends. */
static ForeignScan *plan_remote_groups(PlannerInfo *root, RelOptInfo *table, Oid relation, ForeignPath *path,
                                       List *tlist, List *conditions, Plan *outer)
{
	return make_foreignscan(tlist, extract_actual_clauses(conditions, false), 0, lsecond(path->fdw_private),
	                        linitial(path->fdw_private), add_to_flat_tlist(NIL, lthird(path->fdw_private)), NIL,
	                        NULL);
}

/* The same table to the planner, but with only the conditions that are kept, and with our way to make its plan. */
static RelOptInfo *grouped_table(const Shard *shard)
{
	RelOptInfo *table = memcpy(palloc(sizeof(RelOptInfo)), shard->table, sizeof(RelOptInfo));

	table->baserestrictinfo = shard->kept;
	table->fdwroutine = memcpy(palloc(sizeof(FdwRoutine)), table->fdwroutine, sizeof(FdwRoutine));
	table->fdwroutine->GetForeignPlan = plan_remote_groups;
	return table;
}

Path *remote_groups_path(PlannerInfo *root, const Shard *shard, List *keys, const ShardQuery *query,
                         bool must_not_fail)
{
	GroupItems items = {sql_for(root, shard, must_not_fail)};
	ForeignPath *path = makeNode(ForeignPath);
	List *positions = NIL;
	List *sent;
	char *text;

	add_group_items(&items, keys, false);
	add_group_items(&items, query->values, query->by_spelling);
	add_group_items(&items,
	                pull_var_clause((Node *)extract_actual_clauses(shard->kept, false), PVC_RECURSE_PLACEHOLDERS),
	                true);
	text = write_query(shard, &items, query->aggregates);
	sent = list_concat_copy(items.expressions, query->aggregates);
	while (list_length(positions) < list_length(sent))
		positions = lappend_int(positions, list_length(positions) + 1);
	path->fdw_private =
	    list_make3(list_make4(makeString(text), positions, list_nth(shard->rows->fdw_private, FDW_FETCH_SIZE),
	                          makeString(psprintf("Aggregate on (%u)", shard->table->relid))),
	               items.sql.parameters, sent);
	path->path.pathtype = T_ForeignScan;
	path->path.parent = grouped_table(shard);
	path->path.pathtarget = create_empty_pathtarget();
	path->path.pathtarget->exprs = list_concat(list_concat_copy(keys, query->values), query->aggregates);
	path->path.rows = estimate_num_groups(root, items.expressions, shard->scan->rows, NULL, NULL);
	path->path.startup_cost = shard->scan->total_cost * GROUPED_SCAN_SHARE;
	path->path.total_cost =
	    Max(path->path.startup_cost, shard->scan->total_cost * path->path.rows / clamp_row_est(shard->scan->rows));
	return &path->path;
}

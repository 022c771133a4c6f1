/* See shards.h. */
#include "postgres.h"

#include "access/attmap.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "foreign/fdwapi.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "compat.h"
#include "executor/count_call.h"
#include "planner/shards.h"
#include "planner/stock_paths.h"

/* Lists the tables that a plan scans. False if it does anything but pass on the columns of all their rows. */
static bool list_scanned_tables(const Plan *plan, const List *range_table, List **tables)
{
	ListCell *cell;

	foreach (cell, plan->targetlist)
		if (!IsA(lfirst_node(TargetEntry, cell)->expr, Var))
			return false;
	if (IsA(plan, Append)) {
		foreach (cell, ((Append *)plan)->appendplans)
			if (!list_scanned_tables(lfirst(cell), range_table, tables))
				return false;
		return true;
	}
	if (plan->qual || !(IsA(plan, SeqScan) || IsA(plan, IndexOnlyScan) || IsA(plan, ForeignScan)) ||
	    ((Scan *)plan)->scanrelid == 0)
		return false;
	*tables = lappend_oid(*tables, rt_fetch(((Scan *)plan)->scanrelid, range_table)->relid);
	return true;
}

/* The arms go around the parent, and so around whatever another extension would plan for it or its children. */
static bool is_sum_of_parts(const char *scan, const List *parts)
{
	PlannedStmt *planned = pg_plan_query(analyze_own_query(scan), scan, 0, NULL);
	List *expected = list_copy_tail(parts, get_rel_relkind(linitial_oid(parts)) == RELKIND_PARTITIONED_TABLE);
	List *scanned = NIL;

	if (!list_scanned_tables(planned->planTree, planned->rtable, &scanned))
		return false;
	list_sort(expected, list_oid_cmp);
	list_sort(scanned, list_oid_cmp);
	return equal(expected, scanned);
}

List *parts_to_count_apart(Oid source, const char *scan)
{
	List *parts = NIL;
	bool any_foreign = false;
	ListCell *cell;

	if (check_enable_rls(source, InvalidOid, true) == RLS_ENABLED)
		return NIL;
	foreach (cell, find_all_inheritors(source, AccessShareLock, NULL)) {
		Oid table = lfirst_oid(cell);
		char kind = get_rel_relkind(table);

		if (table == source ||
		    (kind != RELKIND_PARTITIONED_TABLE && !isOtherTempNamespace(get_rel_namespace(table))))
			parts = lappend_oid(parts, table);
		any_foreign |= kind == RELKIND_FOREIGN_TABLE;
	}
	return any_foreign && is_sum_of_parts(scan, parts) ? parts : NIL;
}

/* A part has the source's columns by name, in any order. */
static Query *turn_arm(Query *arm, Oid part)
{
	RangeTblEntry *table = linitial(arm->rtable);
	AttrMap *columns = make_attrmap(list_length(table->eref->colnames));
	bool whole_row;

	if (table->relid == part)
		return arm;
	for (int c = 0; c < columns->maplen; c++)
		columns->attnums[c] = get_attnum(part, strVal(list_nth(table->eref->colnames, c)));
	table->relid = part;
	table->relkind = get_rel_relkind(part);
	waive_privileges(arm, table);
	return (Query *)map_variable_attnos((Node *)arm, 1, 0, columns, InvalidOid, &whole_row);
}

/* Returns how many of the parts have their arm now, given that `done` had before. */
static int turn_arms(Query *query, const List *parts, int done)
{
	ListCell *cell;

	foreach (cell, query->rtable) {
		RangeTblEntry *entry = lfirst(cell);

		if (entry->subquery->hasAggs)
			entry->subquery = turn_arm(entry->subquery, list_nth_oid(parts, done++));
		else
			done = turn_arms(entry->subquery, parts, done);
	}
	return done;
}

PlannedStmt *plan_over_parts(Query *query, const char *text, ParamListInfo parameters, const List *parts)
{
	PlannedStmt *planned;

	if (turn_arms(query, parts, 0) != list_length(parts))
		elog(ERROR, "a gpucount query lacks an arm");
	planned = pg_plan_query(query, text, CURSOR_OPT_PARALLEL_OK, parameters);
	drop_waived_checks(planned);
	return planned;
}

/*
 * Counts are never more than the rows that they stand for, but stale statistics make the planner prefer to fetch
 * the rows. By now it has discarded the wrapper's path, so ask for that again, with no rival.
 */
void insist_on_pushdown(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output, void *extra)
{
	const CountCall *call = count_call_of(root->glob->boundParams);
	List *local_paths = output->pathlist;

	if (!call || !call->parts || !output->fdwroutine || !output->fdwroutine->GetForeignUpperPaths ||
	    !has_only_stock_grouping(root, output))
		return;
	output->pathlist = NIL;
	output->fdw_private = NULL;
	output->fdwroutine->GetForeignUpperPaths(root, UPPERREL_GROUP_AGG, input, output, extra);
	if (!output->pathlist)
		output->pathlist = local_paths;
}

bool foreign_servers_group(const PlannerInfo *root)
{
	ListCell *grouping;
	ListCell *path;

	foreach (grouping, root->upper_rels[UPPERREL_GROUP_AGG])
		foreach (path, lfirst_node(RelOptInfo, grouping)->pathlist)
			if (IsA(lfirst(path), ForeignPath))
				return true;
	return false;
}

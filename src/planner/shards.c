#include "postgres.h"

#include "access/attmap.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "foreign/fdwapi.h"
#include "optimizer/planner.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "compat.h"
#include "executor/count_call.h"
#include "planner/shards.h"

static create_upper_paths_hook_type next_upper_paths_hook;
static planner_hook_type next_planner_hook;

List *parts_to_count_apart(Oid source)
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
	return any_foreign ? parts : NIL;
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

static const List *parts_of(ParamListInfo parameters)
{
	const CountCall *call = count_call_of(parameters);

	return call ? call->parts : NIL;
}

static PlannedStmt *plan_over_parts(Query *parse, const char *text, int options, ParamListInfo parameters)
{
	const List *parts = parts_of(parameters);
	PlannedStmt *planned;

	if (parts && turn_arms(parse, parts, 0) != list_length(parts))
		elog(ERROR, "a gpucount query lacks an arm");
	planned = (next_planner_hook ? next_planner_hook : standard_planner)(parse, text, options, parameters);
	if (parts)
		drop_waived_checks(planned);
	return planned;
}

/*
 * Counts are never more than the rows that they stand for, but stale statistics make the planner prefer to fetch
 * the rows. By now it has discarded the wrapper's path, so ask for that again, with no rival.
 */
static void insist_on_pushdown(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output, void *extra)
{
	List *local_paths = output->pathlist;

	output->pathlist = NIL;
	output->fdw_private = NULL;
	output->fdwroutine->GetForeignUpperPaths(root, UPPERREL_GROUP_AGG, input, output, extra);
	if (!output->pathlist)
		output->pathlist = local_paths;
}

static void upper_paths_hook(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
                             void *extra)
{
	if (next_upper_paths_hook)
		next_upper_paths_hook(root, stage, input, output, extra);
	if (stage == UPPERREL_GROUP_AGG && parts_of(root->glob->boundParams) && output->fdwroutine &&
	    output->fdwroutine->GetForeignUpperPaths)
		insist_on_pushdown(root, input, output, extra);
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

void install_shard_hooks(void)
{
	next_upper_paths_hook = create_upper_paths_hook;
	create_upper_paths_hook = upper_paths_hook;
	next_planner_hook = planner_hook;
	planner_hook = plan_over_parts;
}

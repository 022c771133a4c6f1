#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "plan/heap_source.h"
#include "protocol/messages.h"

const char *describe_obstacle(HeapObstacle obstacle)
{
	static const char *const reasons[] = {
	    [OBSTACLE_NOT_ONE_TABLE] =
	        "the rows come from a join, a subquery or a function; only a table's columns are cached",
	    [OBSTACLE_STORAGE] = "the rows come from a foreign table, a sample or an access method other than heap",
	    [OBSTACLE_ROW_SECURITY] = "row security or a security barrier applies, so PostgreSQL reads the rows",
	    [OBSTACLE_FILTER] = "the engine cannot evaluate the WHERE clause, so PostgreSQL reads the rows",
	    [OBSTACLE_EXPRESSION] = "an expression is counted; store it as a generated column to have it cached",
	    [OBSTACLE_COST] = "the planner expects another scan to cost less than reading the whole table",
	};

	return reasons[obstacle];
}

static bool is_heap(Oid relation_id)
{
	Relation relation = table_open(relation_id, NoLock);
	bool heap = relation->rd_tableam == GetHeapamTableAmRoutine();

	table_close(relation, NoLock);
	return heap;
}

/* Adds the table, or those of its partitions and children that the planner has not pruned. */
static bool add_tables(PlannerInfo *root, RelOptInfo *rel, PlannedTable table, int columns, HeapSource *source)
{
	RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);
	ListCell *cell;

	if (IS_DUMMY_REL(rel))
		return true;
	if (!entry->inh) {
		if (!is_heap(entry->relid))
			return false;
		table.relation = entry->relid;
		appendBinaryStringInfo(&source->tables, (char *)&table, sizeof(table));
		source->blocks += rel->pages;
		source->all_visible_blocks += rel->pages * rel->allvisfrac;
		source->rows += rel->tuples;
		source->parallel_safe &= rel->consider_parallel;
		return true;
	}
	foreach (cell, root->append_rel_list) {
		AppendRelInfo *link = lfirst_node(AppendRelInfo, cell);
		PlannedTable child = {0};

		if (link->parent_relid != rel->relid)
			continue;
		for (int c = 0; c < columns; c++)
			child.attnums[c] = list_nth_node(Var, link->translated_vars, table.attnums[c] - 1)->varattno;
		if (!add_tables(root, find_base_rel(root, (int)link->child_relid), child, columns, source))
			return false;
	}
	return true;
}

HeapObstacle find_heap_source(PlannerInfo *root, RelOptInfo *input, List *columns, HeapSource *source)
{
	PlannedTable table = {0};
	RangeTblEntry *entry;
	ListCell *cell;

	if (input->reloptkind != RELOPT_BASEREL || input->rtekind != RTE_RELATION || input->lateral_relids)
		return OBSTACLE_NOT_ONE_TABLE;
	entry = planner_rt_fetch(input->relid, root);
	if (entry->securityQuals)
		return OBSTACLE_ROW_SECURITY;
	if (input->baserestrictinfo)
		return OBSTACLE_FILTER;
	foreach (cell, columns) {
		const Var *column = lfirst(cell);

		if (!IsA(column, Var) || column->varattno <= 0)
			return OBSTACLE_EXPRESSION;
		table.attnums[foreach_current_index(cell)] = column->varattno;
	}

	*source = (HeapSource){.parallel_safe = input->consider_parallel};
	initStringInfo(&source->tables);
	if (entry->tablesample || !add_tables(root, input, table, list_length(columns), source) ||
	    source->tables.len / sizeof(PlannedTable) > MAX_JOB_TABLES)
		return OBSTACLE_STORAGE;
	return NO_OBSTACLE;
}

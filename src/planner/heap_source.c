/* Walks a table and its children, and lists those whose scans the heap reader may replace. */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_opfamily.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "feed/page_columns.h"
#include "types/integer_types.h"
#include "planner/heap_source.h"
#include "planner/conjuncts.h"
#include "planner/other_children.h"
#include "planner/placeholders.h"
#include "protocol/messages.h"

bool is_heap(Oid relation_id)
{
	Relation relation = table_open(relation_id, NoLock);
	bool heap = relation->rd_tableam == GetHeapamTableAmRoutine();

	table_close(relation, NoLock);
	return heap;
}

/* NULL if the partition was detached while the planner waited for its lock. */
static PartitionBoundSpec *bounds_of(Oid partition)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(partition));
	PartitionBoundSpec *bounds;
	Datum stored;
	bool is_null;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", partition);
	stored = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relpartbound, &is_null);
	bounds = is_null ? NULL : stringToNode(TextDatumGetCString(stored));
	ReleaseSysCache(tuple);
	return bounds;
}

/* MINVALUE and MAXVALUE give `unbounded`. */
static int64 bound_value(const PartitionRangeDatum *bound, int width, int64 unbounded)
{
	return bound->kind == PARTITION_RANGE_DATUM_VALUE ? datum_to_integer(((Const *)bound->value)->constvalue, width)
	                                                  : unbounded;
}

bool node_can_prune(PartitionScheme scheme)
{
	return scheme->strategy != PARTITION_STRATEGY_HASH &&
	       (scheme->partopfamily[0] == INTEGER_BTREE_FAM_OID || scheme->partopfamily[0] == DATETIME_BTREE_FAMILY);
}

/* What the bounds of a range or list partition say about the first column of its key, if it is this column. */
static ValueRange narrow_to_partition(const RelOptInfo *parent, Oid partition, AttrNumber attnum, ValueRange range)
{
	PartitionScheme scheme = parent->part_scheme;
	const Var *key = scheme && parent->partexprs && parent->partexprs[0] ? linitial(parent->partexprs[0]) : NULL;
	const PartitionBoundSpec *bounds;
	ValueRange allowed = empty_range();
	ListCell *cell;

	if (!key || !IsA(key, Var) || key->varattno != attnum || !node_can_prune(scheme))
		return range;
	bounds = bounds_of(partition);
	if (!bounds || bounds->is_default)
		return range;
	if (scheme->strategy == PARTITION_STRATEGY_RANGE) {
		allowed.min = bound_value(linitial(bounds->lowerdatums), scheme->parttyplen[0], PG_INT64_MIN);
		allowed.max = bound_value(linitial(bounds->upperdatums), scheme->parttyplen[0], PG_INT64_MAX);
		/* The upper bound is exclusive, unless further key columns decide. */
		allowed.max -= scheme->partnatts == 1 && allowed.max != PG_INT64_MAX;
	}
	foreach (cell, bounds->listdatums)
		if (lfirst_node(Const, cell)->constisnull)
			return range;
		else
			widen_range(&allowed, datum_to_integer(lfirst_node(Const, cell)->constvalue, scheme->parttyplen[0]));
	return (ValueRange){Max(range.min, allowed.min), Min(range.max, allowed.max), false};
}

/* The job's columns in one table of the hierarchy. */
typedef struct TableColumns {
	AttrNumber *attnums;
	ValueRange *ranges;
} TableColumns;

static TableColumns allocate_columns(int columns)
{
	return (TableColumns){palloc(columns * sizeof(AttrNumber)), palloc(columns * sizeof(ValueRange))};
}

typedef struct TableWalk {
	PlannerInfo *root;
	Relids plainly_scanned;
	int columns;
	HeapSource *source;
} TableWalk;

static List *conditions_of(const RelOptInfo *rel)
{
	return list_concat(extract_actual_clauses(rel->baserestrictinfo, true),
	                   extract_actual_clauses(rel->baserestrictinfo, false));
}

static void add_table(const TableWalk *walk, const RelOptInfo *rel, Oid relation, TableColumns table)
{
	HeapSource *source = walk->source;

	append_item(&source->relations, relation);
	appendBinaryStringInfo(&source->attnums, (char *)table.attnums, walk->columns * (int)sizeof(AttrNumber));
	appendBinaryStringInfo(&source->ranges, (char *)table.ranges, walk->columns * (int)sizeof(ValueRange));
	source->relids = bms_add_member(source->relids, (int)rel->relid);
	source->blocks += rel->pages;
	source->cacheable_blocks += get_rel_persistence(relation) == RELPERSISTENCE_PERMANENT ? rel->pages : 0;
	source->rows += rel->tuples;
	source->parallel_safe &= rel->consider_parallel;
}

/* Finds the parent's columns in a child. False if one of them is not stored there. */
static bool translate_table(const TableWalk *walk, const RelOptInfo *parent, const AppendRelInfo *link,
                            const TableColumns *table, TableColumns *child)
{
	for (int c = 0; c < walk->columns; c++) {
		const Var *column = table->attnums[c] == ABSENT_ATTNUM
		                        ? makeVar(1, ABSENT_ATTNUM, INT4OID, -1, InvalidOid, 0)
		                        : list_nth(link->translated_vars, table->attnums[c] - 1);

		if (!column || !IsA(column, Var))
			return false;
		child->attnums[c] = column->varattno;
		child->ranges[c] = narrow_to_partition(parent, planner_rt_fetch(link->child_relid, walk->root)->relid,
		                                       table->attnums[c], table->ranges[c]);
	}
	return true;
}

/*
 * Adds the table, or those of its partitions and children that the reader can take. `where` is what the engine will
 * evaluate, in this table's columns: a child whose scan has a condition beyond those must keep its scan.
 */
static void add_tables(const TableWalk *walk, const RelOptInfo *rel, TableColumns table, List *where)
{
	RangeTblEntry *entry = planner_rt_fetch(rel->relid, walk->root);
	ListCell *cell;

	if (bms_is_member((int)rel->relid, walk->plainly_scanned)) {
		if (is_heap(entry->relid) && !list_difference(conditions_of(rel), where))
			add_table(walk, rel, entry->relid, table);
		return;
	}
	foreach (cell, entry->inh ? walk->root->append_rel_list : NIL) {
		AppendRelInfo *link = lfirst_node(AppendRelInfo, cell);
		TableColumns child = allocate_columns(walk->columns);

		if (link->parent_relid == rel->relid && translate_table(walk, rel, link, &table, &child))
			add_tables(walk, find_base_rel(walk->root, (int)link->child_relid), child,
			           (List *)adjust_appendrel_attrs(walk->root, (Node *)where, 1, &link));
	}
}

/* Sets source->others to the rest of the cheapest path. False if there is a rest, and the job cannot take it. */
static bool plan_other_children(PlannerInfo *root, RelOptInfo *input, List *columns, bool has_stand_ins,
                                HeapSource *source)
{
	PathMembers members = members_beside(input->cheapest_total_path, source->relids);
	Path *parallel;

	if (!members.whole && !members.partial)
		return true;
	if (source->blocks == 0 || has_stand_ins)
		return false;
	source->others = append_members(root, input, members, columns);
	if (!source->others || source->others->parallel_workers > 0 || !input->partial_pathlist)
		return source->others != NULL;
	/* Workers would send no rows to the leader here, so they may pay where the planner's Gather did not. */
	parallel =
	    append_members(root, input, members_beside(linitial(input->partial_pathlist), source->relids), columns);
	if (parallel && parallel->total_cost + parallel_setup_cost < source->others->total_cost)
		source->others = parallel;
	return true;
}

/* The first, if it has several; InvalidOid if it has none. */
static Oid parent_of(Oid table)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	Oid parent;

	ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	parent = HeapTupleIsValid(tuple) ? ((Form_pg_inherits)GETSTRUCT(tuple))->inhparent : InvalidOid;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return parent;
}

/* It names the topmost parent that has the column. That only lets queries share a dictionary, so it takes no lock.
 */
DictionaryKey dictionary_key(Oid table, const Var *column, int input)
{
	DictionaryKey key = {{MyDatabaseId, table}, getBaseType(column->vartype), column->varattno, input};
	const char *name;

	if (stored_type(column->vartype).encoding != ENCODING_DICTIONARY)
		return key;
	name = get_attname(table, column->varattno, false);
	while (OidIsValid(table = parent_of(table)) && get_attnum(table, name) != InvalidAttrNumber) {
		key.table.relation = table;
		key.attnum = get_attnum(table, name);
	}
	return key;
}

HeapObstacle find_heap_source(PlannerInfo *root, RelOptInfo *input, const CountQuery *query,
                              CompiledQuery *compiled, HeapSource *source)
{
	Star *star = query->call || query->side ? NULL : find_star(root, input);
	TableColumns table;
	HeapObstacle obstacle;
	RangeTblEntry *entry;
	List *where;
	ListCell *cell;

	input = star ? star->table : input;
	if (!IS_SIMPLE_REL(input) || input->rtekind != RTE_RELATION || input->lateral_relids)
		return OBSTACLE_NOT_ONE_TABLE;
	entry = planner_rt_fetch(input->relid, root);
	if (entry->securityQuals && query->call && query->call->cache_only)
		return OBSTACLE_ROW_SECURITY;
	where = (List *)without_placeholders((Node *)in_stock_order(root, input->baserestrictinfo), NIL, NULL);
	obstacle = compile_for_heap(root, query, where, star, compiled);
	if (obstacle != NO_OBSTACLE)
		return obstacle;
	*source = (HeapSource){.dictionaries = palloc(list_length(compiled->inputs) * sizeof(DictionaryKey)),
	                       .parallel_safe = input->consider_parallel};
	table = allocate_columns(list_length(compiled->inputs));
	foreach (cell, compiled->inputs) {
		source->dictionaries[foreach_current_index(cell)] =
		    dictionary_key(entry->relid, lfirst(cell), foreach_current_index(cell));
		table.attnums[foreach_current_index(cell)] = lfirst_node(Var, cell)->varattno;
		table.ranges[foreach_current_index(cell)] = lfirst_node(Var, cell)->varattno == ABSENT_ATTNUM
		                                                ? (ValueRange){0, -1, true}
		                                                : (ValueRange){PG_INT64_MIN, PG_INT64_MAX, true};
	}

	initStringInfo(&source->relations);
	initStringInfo(&source->attnums);
	initStringInfo(&source->ranges);
	add_tables(&(TableWalk){root, plainly_scanned_tables(input), list_length(compiled->inputs), source}, input,
	           table, conditions_of(input));
	if (item_count(&source->relations, Oid) > MAX_JOB_TABLES ||
	    !plan_other_children(root, input, compiled->inputs,
	                         star && ((Side *)linitial(star->sides))->type == JOIN_RIGHT, source))
		return OBSTACLE_STORAGE;
	return NO_OBSTACLE;
}

/* See match.h. */
#include "postgres.h"

#include "catalog/pg_constraint.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"

#include "planner/grouping_sets.h"
#include "planner/star.h"

int find_key(const CountQuery *query, const Node *expression)
{
	ListCell *cell;

	foreach (cell, query->keys)
		if (equal(((QueryOrder *)lfirst(cell))->expression, expression))
			return foreach_current_index(cell);
	return -1;
}

int find_aggregate(const CountQuery *query, const Node *expression)
{
	ListCell *cell;

	foreach (cell, IsA(expression, Aggref) ? query->aggregates : NIL)
		if (equal(((QueryAggregate *)lfirst(cell))->call, expression))
			return foreach_current_index(cell);
	return -1;
}

static QueryOrder *make_order(Node *expression, bool descending, bool nulls_first)
{
	QueryOrder *order = palloc(sizeof(QueryOrder));

	*order = (QueryOrder){(Expr *)expression, descending, nulls_first};
	return order;
}

static bool match_keys(PlannerInfo *root, List *clauses, CountQuery *query)
{
	ListCell *cell;

	foreach (cell, clauses) {
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		Node *key = get_sortgroupclause_expr(clause, root->processed_tlist);

		/* Keys are later told apart by their expressions, which two equal volatile ones would defeat. */
		if (!can_equate(base_type_of((Expr *)key), exprCollation(key)) ||
		    !is_own_equality(base_type_of((Expr *)key), clause->eqop) || find_key(query, key) >= 0)
			return false;
		query->keys = lappend(query->keys, make_order(key, false, false));
	}
	return true;
}

static bool contains_key(Node *node, void *query)
{
	return node && (find_key(query, node) >= 0 || expression_tree_walker(node, contains_key, query));
}

/* Whether its table's primary key is grouped by. That of a parent says nothing about its inheritors' rows. */
static bool depends_on_keys(const CountQuery *query, const Var *column)
{
	PlannerInfo *root = query->root;
	const RangeTblEntry *table = planner_rt_fetch(column->varno, root);
	List *constraints = NIL;

	return !query->sets && table->rtekind == RTE_RELATION &&
	       (!table->inh || table->relkind == RELKIND_PARTITIONED_TABLE) && plain_column((Expr *)column) &&
	       check_functional_grouping(table->relid, column->varno, 0,
	                                 get_sortgrouplist_exprs(root->parse->groupClause, root->processed_tlist),
	                                 &constraints);
}

/* Collects the aggregates. True if the expression needs more from the input rows than them and the keys. */
static bool needs_more_than_groups(Node *node, void *context)
{
	CountQuery *query = context;

	if (!node || find_key(query, node) >= 0 || find_aggregate(query, node) >= 0)
		return false;
	if (IsA(node, Aggref)) {
		query->aggregates = lappend(query->aggregates, match_aggregate((Aggref *)node));
		/* The planner would have the node read a constant key in a fraction from a group's row. */
		return llast(query->aggregates) == NULL || contains_key((Node *)((Aggref *)node)->aggdirectargs, query);
	}
	if (IsA(node, GroupingFunc) ? query->sets != NIL : IsA(node, Var) && depends_on_keys(query, (Var *)node)) {
		query->keys = lappend(query->keys, make_order(node, false, false));
		return false;
	}
	if (IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, GroupingFunc))
		return true;
	return expression_tree_walker(node, needs_more_than_groups, context);
}

/*
 * Of two equal extremes, the engine would put one first by its spelling. And it orders modes as their argument's
 * type does, which is not text if it only came to gpu_mode(text) by a cast.
 */
static bool engine_can_order(const QueryAggregate *aggregate, Oid sort_operator)
{
	bool descending;

	if (aggregate->function == FUNCTION_TOTAL)
		return aggregate->call->aggfnoid == F_SUM_NUMERIC || aggregate->call->aggfnoid == F_SUM_MONEY;
	return !is_listed(aggregate) && !aggregate->has_spellings &&
	       (aggregate->function != FUNCTION_MODE ||
	        is_own_order(base_type_of(aggregate->value), sort_operator, &descending));
}

/* Arranges the keys as ORDER BY lists them: the engine sorts in any order of them at no cost. */
static bool match_order(PlannerInfo *root, List *clauses, CountQuery *query)
{
	List *entries = NIL;
	int needed = 0;
	int placed = 0;
	ListCell *cell;

	foreach (cell, clauses) {
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		Node *expression = get_sortgroupclause_expr(clause, root->processed_tlist);
		int aggregate = find_aggregate(query, expression);
		int key = find_key(query, expression);
		const QueryAggregate *call = aggregate >= 0 ? list_nth(query->aggregates, aggregate) : NULL;
		bool descending;

		if (placed == list_length(query->keys))
			break; /* no two rows tie any more */
		if ((aggregate < 0 && key < placed) || (call && !engine_can_order(call, clause->sortop)) ||
		    !is_own_order(base_type_of((Expr *)expression), clause->sortop, &descending))
			return false;
		entries = lappend(entries, make_order(expression, descending, clause->nulls_first));
		if (call || is_grouped_by_id((Expr *)expression))
			needed = list_length(entries);
		if (!call) {
			lfirst(list_nth_cell(query->keys, key)) = list_nth(query->keys, placed);
			lfirst(list_nth_cell(query->keys, placed++)) = llast(entries);
		}
	}
	query->order = list_truncate(entries, needed);
	return true;
}

bool reorder_query(PlannerInfo *root, List *clauses, CountQuery *query)
{
	query->keys = list_copy(query->keys);
	query->sortable = match_order(root, clauses, query);
	return query->sortable;
}

static bool constant_count(Node *expression, uint64 if_absent, uint64 *count)
{
	Const *constant = (Const *)expression;

	if (expression && !IsA(expression, Const))
		return false;
	*count = !expression || constant->constisnull ? if_absent : (uint64)DatumGetInt64(constant->constvalue);
	return *count <= PG_INT64_MAX;
}

static uint64 rows_that_limit_reads(const Query *parse)
{
	uint64 count;
	uint64 offset;

	if (parse->limitOption == LIMIT_OPTION_WITH_TIES || !constant_count(parse->limitCount, UINT64_MAX, &count) ||
	    !constant_count(parse->limitOffset, 0, &offset))
		return UINT64_MAX;
	return count + offset;
}

/* `last_step`: nothing but ORDER BY and LIMIT follows. */
static bool match_rest(PlannerInfo *root, bool last_step, CountQuery *query)
{
	if (needs_more_than_groups((Node *)query->target->exprs, query) ||
	    needs_more_than_groups((Node *)query->having, query))
		return false;
	query->limit = UINT64_MAX;
	if (last_step && query->keys) {
		query->sortable = match_order(root, root->parse->sortClause, query);
		query->limit = rows_that_limit_reads(root->parse);
	}
	return true;
}

bool match_grouping(PlannerInfo *root, PathTarget *target, List *having, CountQuery *query)
{
	Query *parse = root->parse;

	*query = (CountQuery){.target = target, .having = having, .root = root};
	return match_keys(root, parse->groupClause, query) && match_grouping_sets(query) &&
	       match_rest(root, !parse->hasWindowFuncs && !parse->distinctClause && !parse->hasTargetSRFs, query);
}

bool match_distinct(PlannerInfo *root, PathTarget *target, CountQuery *query)
{
	Query *parse = root->parse;

	*query = (CountQuery){.target = target, .root = root};
	return !parse->hasDistinctOn && !parse->hasAggs && !parse->groupClause && !parse->groupingSets &&
	       !root->hasHavingQual && !parse->hasWindowFuncs && match_keys(root, parse->distinctClause, query) &&
	       match_rest(root, true, query);
}

CountQuery query_for_side(PlannerInfo *root, const Side *side)
{
	CountQuery query = {.aggregates = list_make1(count_of_rows()),
	                    create_empty_pathtarget(),
	                    .root = root,
	                    .limit = PG_UINT64_MAX,
	                    .side = side};
	ListCell *cell;

	foreach (cell, side->columns)
		query.keys = lappend(query.keys, make_order(lfirst(cell), false, false));
	return query;
}

#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "planner/match.h"

static int find_key(const CountQuery *query, const Node *expression)
{
	for (int k = 0; k < query->key_count; k++)
		if (equal(query->keys[k].expression, expression))
			return k;
	return -1;
}

static const Aggregate *find_aggregate(const CountQuery *query, const Node *expression)
{
	for (int a = 0; a < query->aggregate_count; a++)
		if (equal(query->aggregates[a].call, expression))
			return &query->aggregates[a];
	return NULL;
}

static bool match_keys(PlannerInfo *root, List *clauses, CountQuery *query)
{
	ListCell *cell;

	foreach (cell, clauses) {
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		Node *key = get_sortgroupclause_expr(clause, root->processed_tlist);

		/* Keys are later told apart by their expressions, which two equal volatile ones would defeat. */
		if (query->key_count == MAX_GROUP_COLUMNS ||
		    !equates_as_integers(base_type_of((Expr *)key), clause->eqop) || find_key(query, key) >= 0)
			return false;
		query->keys[query->key_count++].expression = (Expr *)key;
	}
	return true;
}

/* Collects the aggregates. True if the expression needs more from the input rows than them and the keys. */
static bool needs_more_than_groups(Node *node, void *context)
{
	CountQuery *query = context;

	if (!node || find_key(query, node) >= 0 || find_aggregate(query, node))
		return false;
	if (IsA(node, Aggref))
		return query->aggregate_count == MAX_OUTPUTS ||
		       !match_aggregate((Aggref *)node, &query->aggregates[query->aggregate_count++]);
	if (IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, GroupingFunc))
		return true;
	return expression_tree_walker(node, needs_more_than_groups, context);
}

static bool engine_ranks_by(const Aggregate *aggregate)
{
	return aggregate->question != ASKS_AVERAGE && aggregate->question != ASKS_MODE &&
	       aggregate->question != ASKS_MODES && aggregate->question != ASKS_DISTINCT_VALUES;
}

/* Arranges the keys as ORDER BY lists them: the engine sorts in any order of them at no cost. */
static bool match_order(PlannerInfo *root, CountQuery *query)
{
	int placed = 0;
	ListCell *cell;

	foreach (cell, root->parse->sortClause) {
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		Node *expression = get_sortgroupclause_expr(clause, root->processed_tlist);
		const Aggregate *aggregate = find_aggregate(query, expression);
		int key = find_key(query, expression);
		bool descending;

		if (placed == query->key_count)
			break; /* no two rows tie any more */
		if ((!aggregate && key < 0) ||
		    !orders_as_integers(base_type_of((Expr *)expression), clause->sortop, &descending))
			return false;
		if (key >= placed) {
			query->keys[key] = query->keys[placed];
			query->keys[placed++] = (GroupKey){(Expr *)expression, descending, clause->nulls_first};
		} else if (aggregate && foreach_current_index(cell) == 0 && engine_ranks_by(aggregate)) {
			query->ranked_by = aggregate;
			query->ranking =
			    (Ranking){.active = true, .ascending = !descending, .nulls_first = clause->nulls_first};
		} else
			return false;
	}
	return true;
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
	if (last_step && query->key_count > 0) {
		query->sorted_by_keys = match_order(root, query);
		if (!query->having)
			query->limit = rows_that_limit_reads(root->parse);
	}
	return true;
}

bool match_grouping(PlannerInfo *root, PathTarget *target, List *having, CountQuery *query)
{
	Query *parse = root->parse;

	*query = (CountQuery){.target = target, .having = having};
	return !parse->groupingSets && match_keys(root, parse->groupClause, query) &&
	       match_rest(root, !parse->hasWindowFuncs && !parse->distinctClause && !parse->hasTargetSRFs, query);
}

bool match_distinct(PlannerInfo *root, PathTarget *target, CountQuery *query)
{
	Query *parse = root->parse;

	*query = (CountQuery){.target = target};
	return !parse->hasDistinctOn && !parse->hasAggs && !parse->groupClause && !parse->groupingSets &&
	       !root->hasHavingQual && !parse->hasWindowFuncs && !parse->hasTargetSRFs &&
	       match_keys(root, parse->distinctClause, query) && match_rest(root, true, query);
}

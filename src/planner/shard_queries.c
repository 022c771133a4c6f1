/* See shard_queries.h. */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "executor/shards_node.h"
#include "planner/compiler.h"
#include "planner/shard_queries.h"
#include "planner/weighted_rows.h"

/* The sign of the scale in the modifier of a numeric, after VARHDRSZ is taken off. */
#define NEGATIVE_SCALE 0x400

typedef struct Splitter {
	PlannerInfo *root;
	RemoteSql sql;
	SplitQuery *split;
} Splitter;

/* Returns the first of its columns in the weighted rows. Adds none if the query has such a share already. */
static int add_share(const Splitter *splitter, ShardQuery *query, int source, List *columns, int weight,
                     bool is_sum)
{
	int target = list_length(splitter->split->columns);
	ListCell *cell;

	foreach (cell, query->shares)
		if (list_nth_int(lfirst(cell), SHARE_SOURCE) == source)
			return list_nth_int(lfirst(cell), SHARE_TARGET);
	query->shares = lappend(query->shares, list_make5_int(source, target, list_length(columns), weight, is_sum));
	foreach (cell, columns)
		splitter->split->columns = lappend(splitter->split->columns, unique_column(splitter->root, lfirst(cell)));
	return target;
}

/* Returns its column in the query's rows. They are numbered for a stock Agg node. */
static int add_aggregate(const Splitter *splitter, ShardQuery *query, Aggref *call)
{
	int first = list_length(splitter->split->keys) + list_length(query->values);

	for (call->aggno = 0;; call->aggno++) {
		call->aggtransno = call->aggno;
		if (call->aggno == list_length(query->aggregates))
			query->aggregates = lappend(query->aggregates, call);
		if (equal(call, list_nth(query->aggregates, call->aggno)))
			return first + call->aggno;
	}
}

static Expr *filter_of(const ShardQuery *query)
{
	return linitial_node(Aggref, query->aggregates)->aggfilter;
}

/* Its first share has the values, and then their count. */
static ShardQuery *query_for(const Splitter *splitter, List *values, Expr *filter)
{
	Aggref *count = make_aggregate(F_COUNT_, NULL, filter);
	ShardQuery *query;
	ListCell *cell;

	foreach (cell, splitter->split->queries)
		if (equal(((ShardQuery *)lfirst(cell))->values, values) && equal(filter_of(lfirst(cell)), filter))
			return lfirst(cell);
	query = palloc(sizeof(ShardQuery));
	*query = (ShardQuery){values};
	add_share(splitter, query, list_length(splitter->split->keys), lappend(list_copy(values), count),
	          add_aggregate(splitter, query, count), false);
	splitter->split->queries = lappend(splitter->split->queries, query);
	return query;
}

static int first_value_column(const ShardQuery *query)
{
	return list_nth_int(linitial(query->shares), SHARE_TARGET);
}

/* The sum that a sum or an average is merged from. Those of floats are left out: each part would round its own. */
static Oid exact_sum_for(const QueryAggregate *aggregate)
{
	int32 modifier = exprTypmod((Node *)aggregate->value);

	switch (aggregate->call->aggfnoid) {
	case F_SUM_INT2:
	case F_AVG_INT2:
		return F_SUM_INT2;
	case F_SUM_INT4:
	case F_AVG_INT4:
		return F_SUM_INT4;
	case F_SUM_INT8:
	case F_AVG_INT8:
		return F_SUM_INT8;
	case F_SUM_NUMERIC:
	case F_AVG_NUMERIC:
		/* The mean of some hundreds is not a value of numeric(5, -2). */
		return modifier >= 0 && ((modifier - VARHDRSZ) & NEGATIVE_SCALE) ? InvalidOid : F_SUM_NUMERIC;
	default:
		return InvalidOid;
	}
}

/* NULL if the aggregate has no state that merges. */
static Aggref *state_of(const QueryAggregate *aggregate)
{
	Aggref *call = aggregate->call;
	Oid sum = exact_sum_for(aggregate);

	if (call->aggdistinct || call->aggorder)
		return NULL;
	if (sum)
		return make_aggregate(sum, aggregate->value, call->aggfilter);
	if (call->aggfnoid == F_COUNT_ || call->aggfnoid == F_COUNT_ANY)
		return make_aggregate(call->aggfnoid, aggregate->value, call->aggfilter);
	return aggregate->function == FUNCTION_MIN || aggregate->function == FUNCTION_MAX ? copyObject(call) : NULL;
}

/* Returns the column that the aggregate is to read. A count of n is any value, with a weight of n. */
static int ship_state(const Splitter *splitter, const QueryAggregate *aggregate, Aggref *state)
{
	ShardQuery *query = query_for(splitter, NIL, NULL);
	int source = add_aggregate(splitter, query, state);

	if (exact_sum_for(aggregate))
		return add_share(
		    splitter, query, source, list_make1(aggregate->value),
		    add_aggregate(splitter, query, make_aggregate(F_COUNT_ANY, aggregate->value, state->aggfilter)), true);
	return add_share(splitter, query, source, list_make1(state),
	                 aggregate->function == FUNCTION_COUNT ? source : list_length(splitter->split->keys), false);
}

/* Where the call has each value that is counted: an argument, what a cast is of, or a field of a distinct row. */
static List *value_places(const QueryAggregate *aggregate, Aggref *call)
{
	List *places = NIL;
	ListCell *cell;

	if (aggregate->function == FUNCTION_DISTINCT_ROWS) {
		foreach (cell, castNode(RowExpr, linitial_node(TargetEntry, call->args)->expr)->args)
			places = lappend(places, &lfirst(cell));
		return places;
	}
	foreach (cell, call->args) {
		Expr **place = &lfirst_node(TargetEntry, cell)->expr;

		if (IsA(*place, RelabelType) && equal(((RelabelType *)*place)->arg, aggregate->value))
			place = &((RelabelType *)*place)->arg;
		places = lappend(places, aggregate->cast ? &linitial(castNode(FuncExpr, *place)->args) : (void **)place);
	}
	return places;
}

/* Returns the first of the columns that the aggregate is to read. */
static int ship_tuples(const Splitter *splitter, const QueryAggregate *aggregate)
{
	Aggref *call = aggregate->call;
	List *values = NIL;
	bool filters_count = call->aggfilter && is_shippable(splitter->sql, call->aggfilter);
	ShardQuery *query;
	ListCell *cell;

	foreach (cell, value_places(aggregate, call)) {
		values = lappend(values, *(Expr **)lfirst(cell));
		/* An expression might fail for the rows that FILTER rejects. */
		filters_count &= plain_column(llast(values)) != NULL;
	}
	/* These count rows of NULLs too, so they need a value that tells their rows from another aggregate's. */
	if (!values || aggregate->function == FUNCTION_DISTINCT_ROWS)
		values = lappend(values, makeBoolConst(true, false));
	foreach (cell, call->aggfilter && !filters_count ? values : NIL)
		lfirst(cell) = null_unless(call->aggfilter, lfirst(cell));
	query = query_for(splitter, values, filters_count ? call->aggfilter : NULL);
	query->by_spelling |= !call->aggdistinct && !call->aggorder && !aggregate->ours &&
	                      aggregate->function != FUNCTION_MIN && aggregate->function != FUNCTION_MAX;
	return first_value_column(query);
}

/* Returns the column that count(*) is to read. Its query also brings the groups that no FILTER has rows of. */
static int ship_row_counts(const Splitter *splitter)
{
	ShardQuery *query = NULL;
	ListCell *cell;

	foreach (cell, splitter->split->queries)
		if (!filter_of(lfirst(cell)))
			query = lfirst(cell);
	query = query ? query : query_for(splitter, NIL, NULL);
	return first_value_column(query) + list_length(query->values);
}

static bool counts_all_rows(const QueryAggregate *aggregate)
{
	return aggregate->call->aggfnoid == F_COUNT_ && !aggregate->call->aggfilter;
}

static Aggref *merging_call(const Splitter *splitter, const QueryAggregate *aggregate, int column)
{
	List *columns = splitter->split->columns;
	Aggref *call = copyObject(aggregate->call);
	ListCell *cell;

	if (aggregate->function == FUNCTION_COUNT && !call->aggdistinct && list_length(call->args) <= 1) {
		call = make_aggregate(F_COUNT_ANY, list_nth(columns, column), NULL);
		call->aggno = aggregate->call->aggno;
		return call;
	}
	foreach (cell, value_places(aggregate, call))
		*(Expr **)lfirst(cell) = list_nth(columns, column++);
	call->aggfilter = aggregate->function == FUNCTION_DISTINCT_ROWS ? list_nth(columns, column) : NULL;
	return call;
}

/* Their merging calls, in the same order. */
static List *ship_aggregates(const Splitter *splitter, List *aggregates)
{
	int *columns = palloc(list_length(aggregates) * sizeof(int));
	List *calls = NIL;
	int rows;
	ListCell *cell;

	foreach (cell, aggregates) {
		Aggref *state = state_of(lfirst(cell));

		if (!counts_all_rows(lfirst(cell)))
			columns[foreach_current_index(cell)] = state && is_shippable(splitter->sql, (Expr *)state)
			                                           ? ship_state(splitter, lfirst(cell), state)
			                                           : ship_tuples(splitter, lfirst(cell));
	}
	rows = ship_row_counts(splitter);
	foreach (cell, aggregates)
		calls = lappend(calls,
		                merging_call(splitter, lfirst(cell),
		                             counts_all_rows(lfirst(cell)) ? rows : columns[foreach_current_index(cell)]));
	return calls;
}

/* `calls` is two lists, of those to find and those to put in their place. */
static Node *replace_calls(Node *node, void *calls)
{
	ListCell *from;
	ListCell *to;

	if (node && IsA(node, Aggref))
		forboth (from, linitial((List *)calls), to, lsecond((List *)calls))
			if (equal(node, lfirst(from)))
				return lfirst(to);
	return expression_tree_mutator(node, replace_calls, calls);
}

static bool compile_merge(PlannerInfo *root, const CountQuery *query, List *merging_calls, CompiledQuery *compiled)
{
	CountQuery merge = *query;
	List *calls = NIL;
	ListCell *cell;

	merge.aggregates = merge.order = NIL;
	foreach (cell, query->aggregates) {
		calls = lappend(calls, ((QueryAggregate *)lfirst(cell))->call);
		merge.aggregates =
		    lappend(merge.aggregates, match_aggregate(list_nth(merging_calls, foreach_current_index(cell))));
		if (!llast(merge.aggregates))
			return false;
	}
	foreach (cell, query->order) {
		QueryOrder *entry = memcpy(palloc(sizeof(QueryOrder)), lfirst(cell), sizeof(QueryOrder));

		entry->expression = (Expr *)replace_calls((Node *)entry->expression, list_make2(calls, merging_calls));
		merge.order = lappend(merge.order, entry);
	}
	merge.having = (List *)replace_calls((Node *)query->having, list_make2(calls, merging_calls));
	if (!compile_for_child(root, &merge, compiled))
		return false;
	compiled->scan_list = (List *)replace_calls((Node *)compiled->scan_list, list_make2(merging_calls, calls));
	return true;
}

bool split_query(PlannerInfo *root, const CountQuery *query, RemoteSql sql, SplitQuery *split)
{
	Splitter splitter = {root, sql, split};
	ListCell *cell;

	*split = (SplitQuery){0};
	foreach (cell, query->keys) {
		Expr *key = ((QueryOrder *)lfirst(cell))->expression;

		if (!IsA(key, GroupingFunc))
			split->keys = lappend(split->keys, without_grouping_nulls(root, key));
	}
	for (int c = 0; query->call && c < query->call->columns; c++)
		split->keys = list_append_unique(split->keys, list_nth_node(TargetEntry, root->processed_tlist, c)->expr);
	split->columns = list_copy(split->keys);
	if (!compile_merge(root, query, ship_aggregates(&splitter, query->aggregates), &split->merge))
		return false;
	split->columns = lappend(split->columns, add_weight(root, &split->merge));
	return list_length(split->columns) <= MAX_INPUT_COLUMNS;
}

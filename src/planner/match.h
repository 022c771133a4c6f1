/* Recognizes the queries that the node can answer, and describes each as a CountQuery. */
#ifndef GPUCOUNT_PLANNER_MATCH_H
#define GPUCOUNT_PLANNER_MATCH_H

#include "nodes/pathnodes.h"

#include "executor/count_call.h"
#include "executor/count_plan.h"
#include "types/expressions.h"

typedef enum AggregateFunction {
	FUNCTION_COUNT,
	FUNCTION_DISTINCT_COUNT,
	FUNCTION_MODE,
	FUNCTION_MODE_COUNT,
	FUNCTION_MODES,
	FUNCTION_DISTINCT_VALUES,
	FUNCTION_MIN,
	FUNCTION_MAX,
	FUNCTION_SUM,
	FUNCTION_AVERAGE,
} AggregateFunction;

typedef struct QueryAggregate {
	Aggref *call;
	AggregateFunction function;
	Expr *value; /* NULL for count(*) */
	bool descending;
	bool ours;
} QueryAggregate;

/* A key, or an entry of ORDER BY. */
typedef struct QueryOrder {
	Expr *expression;
	bool descending;
	bool nulls_first;
} QueryOrder;

typedef struct CountQuery {
	List *keys; /* QueryOrders, in the order that breaks ties */
	List *aggregates;
	PathTarget *target;
	List *having;

	/* What the ORDER BY and LIMIT above would like. */
	bool sortable;
	List *order; /* the QueryOrders up to the last aggregate in ORDER BY; the keys' own order does the rest */
	uint64 limit;

	const CountCall *call;
} CountQuery;

bool match_grouping(PlannerInfo *root, PathTarget *target, List *having, CountQuery *query);
bool match_distinct(PlannerInfo *root, PathTarget *target, CountQuery *query);

/* The place of a key or an aggregate in its list; -1 if the expression is none. */
int find_key(const CountQuery *query, const Node *expression);
int find_aggregate(const CountQuery *query, const Node *expression);

/* NULL unless the engine can stand in for it. */
QueryAggregate *match_aggregate(Aggref *call);
/* Whether the operator is the type's own <, or its >. */
bool is_own_order(Oid type, Oid sort_operator, bool *descending);
/* The same, for a type that orders as its stored integers do. */
bool orders_as_integers(Oid type, Oid sort_operator, bool *descending);
bool equates_as_integers(Oid type, Oid equality_operator);

static inline bool returns_array(const QueryAggregate *aggregate)
{
	return aggregate->function == FUNCTION_MODES || aggregate->function == FUNCTION_DISTINCT_VALUES;
}

#endif

/* Recognizes the queries that the node can answer, and describes each as a CountQuery. */
#ifndef GPUCOUNT_PLANNER_MATCH_H
#define GPUCOUNT_PLANNER_MATCH_H

#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"

#include "executor/count_call.h"
#include "executor/count_plan.h"
#include "types/expressions.h"
#include "types/orders.h"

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
	FUNCTION_DISTINCT_ROWS, /* count(DISTINCT (a, b)) */
	FUNCTION_PERCENTILE_DISC,
	FUNCTION_PERCENTILE_CONT,
	FUNCTION_TOTAL,       /* see formulas/totals.h */
	FUNCTION_OF_DISTINCT, /* PostgreSQL's own functions run over the distinct values */
} AggregateFunction;

typedef struct QueryAggregate {
	Aggref *call;
	AggregateFunction function;
	Expr *value; /* NULL for count(*) */
	bool descending;
	bool ours;
	bool has_spellings; /* it returns values of its argument, and equal ones may differ */
	Oid cast;           /* of a percentile: the function that makes its argument from `value`, if any */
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
	List *sets; /* of each grouping set, its keys' expressions; then every grouping() is a key too */
	PlannerInfo *root;
	const struct CountQuery *inner; /* a subquery whose groups it reads in the same job; see inner_groups.h */

	/* What the ORDER BY and LIMIT above would like. */
	bool sortable;
	List *order; /* the QueryOrders of ORDER BY, up to where the keys' own order does the rest */
	uint64 limit;

	const CountCall *call;
	const struct Side *side; /* if its groups are the rows of a join's side, whose columns are its keys */
} CountQuery;

bool match_grouping(PlannerInfo *root, PathTarget *target, List *having, CountQuery *query);
bool match_distinct(PlannerInfo *root, PathTarget *target, CountQuery *query);
CountQuery query_for_side(PlannerInfo *root, const struct Side *side);
/* Asks for the order of these SortGroupClauses, in place of ORDER BY's. False if the engine cannot give it. */
bool reorder_query(PlannerInfo *root, List *clauses, CountQuery *query);

/* The place of a key or an aggregate in its list; -1 if the expression is none. */
int find_key(const CountQuery *query, const Node *expression);
int find_aggregate(const CountQuery *query, const Node *expression);

/* count(*) */
QueryAggregate *count_of_rows(void);
/* NULL unless the engine can stand in for it. */
QueryAggregate *match_aggregate(Aggref *call);
/* Empty unless the function is written in C. */
const char *c_symbol_of(Oid function);

static inline bool returns_array(const QueryAggregate *aggregate)
{
	return aggregate->function == FUNCTION_MODES || aggregate->function == FUNCTION_DISTINCT_VALUES;
}

static inline bool is_percentile(const QueryAggregate *aggregate)
{
	return aggregate->function == FUNCTION_PERCENTILE_DISC || aggregate->function == FUNCTION_PERCENTILE_CONT;
}

/* Whether it is read from a grouping of its own, by the keys and its value. A mode's spelling is found there. */
static inline bool is_listed(const QueryAggregate *aggregate)
{
	return returns_array(aggregate) || is_percentile(aggregate) || aggregate->function == FUNCTION_OF_DISTINCT ||
	       (aggregate->function == FUNCTION_MODE && aggregate->has_spellings);
}

static inline bool expression_has_spellings(const Expr *expression)
{
	return has_spellings(base_type_of(expression), exprCollation((const Node *)expression));
}

/* Whether it is grouped by a dictionary's ids as they are, which have no order. */
static inline bool is_grouped_by_id(const Expr *expression)
{
	return stored_type(base_type_of(expression)).encoding == ENCODING_DICTIONARY &&
	       !expression_has_spellings(expression);
}

#endif

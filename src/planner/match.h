/* Recognizes the queries that the node can answer, and describes each as a CountQuery. */
#ifndef GPUCOUNT_PLANNER_MATCH_H
#define GPUCOUNT_PLANNER_MATCH_H

#include "nodes/pathnodes.h"

#include "executor/count_call.h"
#include "executor/count_plan.h"

typedef enum Question {
	ASKS_ROWS,
	ASKS_VALUES,
	ASKS_DISTINCT_COUNT,
	ASKS_MODE,
	ASKS_MODE_COUNT,
	ASKS_MODES,
	ASKS_DISTINCT_VALUES,
	ASKS_MIN,
	ASKS_MAX,
	ASKS_SUM,
	ASKS_AVERAGE,
} Question;

typedef struct Aggregate {
	Aggref *call;
	Question question;
	Expr *value; /* NULL for count(*) */
	bool descending;
	bool ours;
} Aggregate;

typedef struct GroupKey {
	Expr *expression;
	bool descending;
	bool nulls_first;
} GroupKey;

typedef struct CountQuery {
	GroupKey keys[MAX_GROUP_COLUMNS]; /* in the order that the rows are sorted by */
	int key_count;
	Aggregate aggregates[MAX_OUTPUTS];
	int aggregate_count;
	PathTarget *target;
	List *having;

	/* What the ORDER BY and LIMIT above would like. */
	bool sorted_by_keys; /* after `ranked_by`, if that is set */
	const Aggregate *ranked_by;
	Ranking ranking; /* without its measure */
	uint64 limit;

	const CountCall *call;
} CountQuery;

bool match_grouping(PlannerInfo *root, PathTarget *target, List *having, CountQuery *query);
bool match_distinct(PlannerInfo *root, PathTarget *target, CountQuery *query);

bool match_aggregate(Aggref *call, Aggregate *aggregate);
/* Whether the operator is the type's own <, or its >, and so orders as the stored integers do. */
bool orders_as_integers(Oid type, Oid sort_operator, bool *descending);
bool equates_as_integers(Oid type, Oid equality_operator);
Oid base_type_of(const Expr *expression);

#endif

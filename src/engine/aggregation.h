/*
 * Divides a grouping's aggregates among scans of the rows. All counts, sums and extremes share one. Each expression
 * whose distinct values matter has its own, which counts the (keys, value) tuples; those are then summarized by
 * key. So has each `distinct_by`, whose tuples are then added up by key as if they were the rows.
 */
#ifndef GPUCOUNT_ENGINE_AGGREGATION_H
#define GPUCOUNT_ENGINE_AGGREGATION_H

#include "engine/arena.h"

typedef struct Aggregation {
	Summary summary;
	Expression value; /* of a summary */
	bool descending;

	State *states; /* of the scan; for a summary, only the count of rows */
	int state_count;
	int cells;

	/* The aggregates that it answers, by their numbers in the grouping. */
	Finisher *finishers;
	uint32_t *aggregates;
	int finisher_count;

	const OrderedValue *distinct_by;
	int distinct_count;
	struct Aggregation *of_tuples; /* if there are any: it has the states that the finishers read */
} Aggregation;

typedef struct GroupingPlan {
	const Grouping *grouping;
	const OrderedValue *keys;
	const Aggregate *aggregates;
	int key_count;
	int columns;
	Aggregation *aggregations;
	int aggregation_count;
	/* The grouping's order, and then the keys. It is over its columns, followed by these expressions of them. */
	SortKey *order;
	int order_count;
	Expression *sorted_by;
	int sorted_by_count;
	bool is_source; /* of a later grouping */
	bool may_be_unordered;
} GroupingPlan;

/* An array with a plan for each grouping. It borrows from the program. */
GroupingPlan *plan_groupings(Arena *arena, const Program *program);

/* Orders rows whose first columns are the keys. */
static inline const SortKey *key_order(const GroupingPlan *plan)
{
	return plan->order + plan->order_count - plan->key_count;
}

/* The columns that the scan groups by: the keys, and a summary's value or `distinct_by`. */
static inline int tuple_columns(const GroupingPlan *plan, const Aggregation *aggregation)
{
	return plan->key_count + (aggregation->summary != SUMMARY_NONE) + aggregation->distinct_count;
}

static inline Expression tuple_value(const GroupingPlan *plan, const Aggregation *aggregation, int column)
{
	return column < plan->key_count          ? plan->keys[column].value
	       : aggregation->distinct_count > 0 ? aggregation->distinct_by[column - plan->key_count].value
	                                         : aggregation->value;
}

/* Orders rows whose first columns are such a tuple. */
SortKey *tuple_order(Arena *arena, const GroupingPlan *plan, const Aggregation *aggregation);

/* Of a summary, over (value, count) rows. The value is the code's first instruction, and the count the weight. */
#define SUMMARY_STATES 3
void summary_states(bool descending, State states[SUMMARY_STATES]);

#endif

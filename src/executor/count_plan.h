/*
 * What the planner hands the executor. A plan is two nodes, with a Gather between them if workers may help:
 *
 *   GpuCount            opens the job, runs the feed, and turns the results into rows
 *     GpuCountFeed      sends rows to the job, from heap pages or from its child plan; it returns no tuples
 */
#ifndef GPUCOUNT_EXECUTOR_COUNT_PLAN_H
#define GPUCOUNT_EXECUTOR_COUNT_PLAN_H

#include "nodes/extensible.h"

#include "program/vector.h"

#define MAX_OUTPUTS 32

typedef enum OutputKind {
	OUTPUT_MEASURE,
	OUTPUT_MODE,
	OUTPUT_EXTREME,
	OUTPUT_SUM,
	OUTPUT_AVERAGE,
	OUTPUT_LIST, /* the values of a group's rows, as an array */
} OutputKind;

typedef struct Output {
	OutputKind kind;
	Measure measure;
	int pass;
	Oid value_type;
	Oid aggregate;
} Output;

typedef enum TestKind {
	TEST_CONSTANT, /* the operand is true */
	TEST_TRUE,     /* the column is true */
	TEST_NULL,
	TEST_COMPARE,
	TEST_ANY, /* the operand is an array */
	TEST_ALL,
} TestKind;

/* What a Test's boundaries are made from at run time, with its operand. */
typedef struct PlannedTest {
	TestKind kind;
	Oid function;
	Oid column_type;
	Oid operand_type; /* of an array's elements */
	bool column_first;
	bool negated; /* it passes when false; still not when NULL */
} PlannedTest;

typedef struct PlannedBuckets {
	int64 unit; /* the expression is constant within each local unit of this many stored steps */
	Oid column_type;
	Oid result_type;
} PlannedBuckets;

/* Why rows come from a child plan. */
typedef enum HeapObstacle {
	NO_OBSTACLE,
	OBSTACLE_NOT_ONE_TABLE,
	OBSTACLE_STORAGE,
	OBSTACLE_ROW_SECURITY,
	OBSTACLE_FILTER,
	OBSTACLE_EXPRESSION,
	OBSTACLE_COST,
	OBSTACLE_RUN_TIME_SCAN,
} HeapObstacle;

/* Free of pointers, so that both nodes can keep it as a bytea. The scan tuple is the keys, then the outputs. */
typedef struct CountPlan {
	JobSpec spec;
	int widths[MAX_INPUT_COLUMNS];
	int keys;
	int outputs;
	Output output[MAX_OUTPUTS];
	PlannedTest tests[MAX_TESTS];
	PlannedBuckets buckets[MAX_GROUP_COLUMNS]; /* one per probe */
	HeapObstacle obstacle;
	double expected_rows; /* per block, when reading the heap */
	bool serves_call;     /* see count_call.h */
} CountPlan;

typedef struct PlannedTable {
	Oid relation;
	AttrNumber attnums[MAX_INPUT_COLUMNS];
	ValueRange ranges[MAX_INPUT_COLUMNS]; /* what a partition's bounds allow */
} PlannedTable;

/* Places in custom_private. */
enum {
	PRIVATE_PLAN,
	PRIVATE_TABLES,                     /* of the feed: an array of PlannedTable */
	PRIVATE_SCAN_LIST = PRIVATE_TABLES, /* of GpuCount's path: the expressions of its scan tuple */
	PRIVATE_HAVING,
	PRIVATE_RUN_TIME,
};

Const *pack_private(const void *data, size_t bytes);
/* An aligned copy. `bytes` may be NULL. */
void *unpack_private(const List *custom_private, int place, size_t *bytes);

/* Otherwise it has a row per value in the group, for an OUTPUT_LIST. */
static inline bool pass_has_row_per_group(const CountPlan *plan, const CountRequest *request)
{
	return request->finisher == FINISH_SUMMARY || request->columns == plan->keys;
}

int plan_row_bytes(const CountPlan *plan);

/* Starting workers takes about as long as reading this many blocks alone. */
double blocks_worth_workers(void);

extern const CustomScanMethods count_scan_methods;
extern const CustomScanMethods feed_scan_methods;
extern const CustomScanMethods groups_scan_methods;

void install_planner_hooks(void);

#endif

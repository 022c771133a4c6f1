/* How GpuCount runs the GpuCountFeed nodes below it. */
#ifndef GPUCOUNT_EXECUTOR_FEED_NODE_H
#define GPUCOUNT_EXECUTOR_FEED_NODE_H

#include "executor/count_plan.h"

/* In words, with what would help. */
const char *describe_obstacle(HeapObstacle obstacle);

/* For a job with the columns of that plan, or of the feed below that node. */
JobClient *create_client(const FeedPlan *plan, const Program *program, double expected_rows);

/* Of the tables that a program's filter does not prune. */
typedef struct HeapSize {
	double blocks;
	double bypassed_blocks;
	const char *bypass; /* why the first of those bypass the cache */
} HeapSize;

/* Takes no predicate lock, and does not ask the service. */
HeapSize measure_heap(PlanState *count_node, const Program *program);

PlanState *feed_below(PlanState *count_node);
JobClient *create_feed_client(PlanState *count_node, const Program *program);
/* Returns the work that is left for the heap reader, in blocks. */
double open_feeds(PlanState *count_node, JobClient *client, bool cache_only);
/* Instead of running the feeds that it has opened: the ListedColumns of those that the cache can take. */
List *cacheable_columns(PlanState *count_node);
/* Feeds all the input: from the node's outer plan, and from its inner one if it has one. */
void run_feeds(PlanState *count_node, JobClient *client, double blocks, bool cache_only);

#endif

/* How GpuCount runs the GpuCountFeed nodes below it. */
#ifndef GPUCOUNT_EXECUTOR_FEED_NODE_H
#define GPUCOUNT_EXECUTOR_FEED_NODE_H

#include "executor/count_plan.h"

/* For a job with the columns of that plan, or of the feed below that node. */
JobClient *create_client(const FeedPlan *plan, const Program *program, double expected_rows);
JobClient *create_feed_client(PlanState *count_node, const Program *program);
/* Feeds all the input: from the node's outer plan, and from its inner one if it has one. */
void run_feeds(PlanState *count_node, JobClient *client, bool cache_only);

#endif

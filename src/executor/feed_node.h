/* How GpuCount runs the GpuCountFeed nodes below it. */
#ifndef GPUCOUNT_EXECUTOR_FEED_NODE_H
#define GPUCOUNT_EXECUTOR_FEED_NODE_H

#include "client/job_client.h"
#include "executor/count_plan.h"

/*
 * Feeds all the input, and returns the batches that workers sent. The node's outer plan is a feed, or a Gather
 * above one. So is its inner plan, if it has one, for the children that the heap reader cannot take.
 */
uint64 run_feeds(PlanState *count_node, JobClient *client, bool cache_only);

#endif

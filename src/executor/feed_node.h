#ifndef GPUCOUNT_EXECUTOR_FEED_NODE_H
#define GPUCOUNT_EXECUTOR_FEED_NODE_H

#include "client/job_client.h"
#include "executor/count_plan.h"

/* Feeds all the input. `below` is the feed, or the Gather above it. Returns the batches that workers sent. */
uint64 run_feed(PlanState *below, JobClient *client, bool cache_only);

#endif

#ifndef GPUCOUNT_PLAN_FEED_NODE_H
#define GPUCOUNT_PLAN_FEED_NODE_H

#include "client/counter.h"
#include "plan/count_plan.h"

/*
 * Creates a counter and feeds it all the input. `below` is GpuCount's child: the feed, or the Gather above it.
 * Sets the number of batches that workers sent.
 */
Counter *run_feed(PlanState *below, bool cache_only, uint64 *worker_batches);

#endif

#ifndef GPUCOUNT_PLAN_FEED_NODE_H
#define GPUCOUNT_PLAN_FEED_NODE_H

#include "client/counter.h"
#include "plan/count_plan.h"

/* Feeds all the input. `below` is the feed, or the Gather above it. Returns the batches that workers sent. */
uint64 run_feed(PlanState *below, Counter *counter, bool cache_only);

#endif

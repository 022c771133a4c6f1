/* The background worker that does a WarmingPlan's loads in one database. */
#ifndef GPUCOUNT_PREWARM_WORKER_H
#define GPUCOUNT_PREWARM_WORKER_H

#include "prewarm/plan.h"

/* Ends a load, and counts its blocks as done. */
void close_load(Load *load, LoadState state);

/* Its argument is the handle of the plan's segment. */
PGDLLEXPORT void gpucount_prewarm_worker_main(Datum argument);

#endif

/*
 * What the node and its rivals cost, on one scale: the planner's, where 1 is about 3 microseconds.
 *
 * The planner prices a page for a disk, and leaves out some work on groups. But a table that is worth caching is
 * mostly in memory, where an index scan takes a fraction of its price. So a rival is priced anew, and rather too
 * low than too high: a chance that the node misses makes no query slower.
 */
#ifndef GPUCOUNT_PLANNER_COSTS_H
#define GPUCOUNT_PLANNER_COSTS_H

#include "planner/heap_source.h"
#include "planner/paths.h"

typedef struct RivalCost {
	Cost total;
	Cost per_row_fetched; /* by its scans, leaving out their pages */
} RivalCost;

/* For a stock path of the grouping step, or one of ours that a child plan feeds. */
RivalCost rival_cost(const Planning *planning, Path *path);

double expected_groups(const Planning *planning);
/* Of a job that the heap reader feeds. */
JobCosts heap_job_costs(const Planning *planning, const CompiledQuery *compiled, const HeapSource *source);
/* Those that every run must read. Of the others only the changed ones are read, which the planner cannot know. */
double bypassed_blocks(const HeapSource *source);

/* The parts of a job that a child plan feeds. */
Cost feeding_cost(const CountPlan *plan, double rows);
Cost counting_cost(const Planning *planning, const CompiledQuery *compiled, double rows, int workers);

#endif

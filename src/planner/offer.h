/* Whether a grouping step gets the node, and what the node keeps as its alternative. */
#ifndef GPUCOUNT_PLANNER_OFFER_H
#define GPUCOUNT_PLANNER_OFFER_H

#include "executor/decline.h"
#include "planner/paths.h"

/* NULL, with the cause, if the paths that the step has are better. It changes none of them. */
CountPath *best_count_path(const Planning *planning, DeclineCause *cause);
/* Puts that path in the place of the step's own. */
void replace_stock_paths(const Planning *planning, CountPath *ours);

#endif

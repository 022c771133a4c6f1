/* Whether all of a node's rows are sure to be read. The planner cannot tell: SELECT INTO, for one, tells it
 * nothing. */
#ifndef GPUCOUNT_EXECUTOR_EARLY_STOP_H
#define GPUCOUNT_EXECUTOR_EARLY_STOP_H

#include "nodes/execnodes.h"

/* True when in doubt, as for a node in a subplan or a CTE. */
bool consumer_may_stop_early(const PlanState *node);
/* Whether the target is read to its end if the plan is. */
bool plan_drains(const Plan *plan, const Plan *target);

void install_early_stop_hook(void);

#endif

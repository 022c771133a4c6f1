/* Parts of a query that is being planned, as SQL. */
#ifndef GPUCOUNT_PLANNER_DESCRIBE_H
#define GPUCOUNT_PLANNER_DESCRIBE_H

#include "nodes/pathnodes.h"

/* Both put commas between the items, and give NULL for none. */
char *describe_expressions(PlannerInfo *root, List *expressions);
char *describe_relations(PlannerInfo *root, Relids relations);

#endif

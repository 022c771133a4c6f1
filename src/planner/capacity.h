/* A job fails when a dictionary is full, so an input that statistics say would fill one is left to PostgreSQL. */
#ifndef GPUCOUNT_PLANNER_CAPACITY_H
#define GPUCOUNT_PLANNER_CAPACITY_H

#include "nodes/pathnodes.h"

/* For the heap reader, which takes all of a table's rows whatever the WHERE clause. */
bool columns_fit_dictionaries(PlannerInfo *root, List *columns, double table_rows);
/* For the rows of a child plan. */
bool inputs_fit_dictionaries(PlannerInfo *root, List *inputs, double rows);

#endif

/*
 * The sides of a star's joins. Each is a GpuCount node, whose job hands its rows over as integers.
 *
 * Where a join preserves its side, the job gets a *stand-in* for each of that side's rows: a row of NULLs, with the
 * row's number in an input that is NULL for the table's own. Steps then drop those whose row has found a match.
 */
#ifndef GPUCOUNT_EXECUTOR_SIDES_H
#define GPUCOUNT_EXECUTOR_SIDES_H

#include "executor/bind.h"

/* Whether the backend may hold a side of this size. */
bool side_fits(double rows, int columns);

/* Once the table's own rows are fed. Sets binding->sides, or gives up. */
void load_sides(Binding *binding, List *nodes, JobClient *client);

#endif

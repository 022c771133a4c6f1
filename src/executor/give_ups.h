/*
 * The jobs that this backend has given up. Only their rows showed that the engine could not answer, so the same
 * query would again pay for a job and then for its alternative. Its next runs go without one: more after each
 * give-up.
 */
#ifndef GPUCOUNT_EXECUTOR_GIVE_UPS_H
#define GPUCOUNT_EXECUTOR_GIVE_UPS_H

#include "nodes/execnodes.h"

void remember_give_up(const PlanState *node);
/* Each call counts as a run. */
bool gave_up_lately(const PlanState *node);

#endif

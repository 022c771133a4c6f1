/*
 * Makes a plan's formulas into the steps of one job. It goes in rounds: each lowers all formulas, probes the rows
 * for faults, and fills the look-up tables that they name. A formula whose arithmetic faults is looked up whole
 * instead, so PostgreSQL raises the error, or has the digits that the engine lacks.
 */
#ifndef GPUCOUNT_EXECUTOR_FORMULAS_H
#define GPUCOUNT_EXECUTOR_FORMULAS_H

#include "executor/bind.h"

/* Once the filter is bound: gives the program its steps and its computed filter, and replaces its placeholders. Or
 * gives up. */
void bind_formulas(Binding *binding, JobClient *client);
/* After that, once the planned aggregates are final. */
void add_total_aggregates(Binding *binding);

#endif

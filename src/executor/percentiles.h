/* percentile_cont and percentile_disc, from the ascending list of a group's values with their counts. */
#ifndef GPUCOUNT_EXECUTOR_PERCENTILES_H
#define GPUCOUNT_EXECUTOR_PERCENTILES_H

#include "executor/answer.h"

typedef struct PercentileReader PercentileReader;

/* Lets the engine thin each list whose fractions can be evaluated without risk of an error. */
void bind_fractions(const Binding *binding);

/* An array with one for each grouping set. */
PercentileReader *begin_percentile(const CountPlan *plan);
/* For each group in turn. */
NullableDatum read_percentile(const Answer *answer, const Output *output, PercentileReader *readers);

#endif

/* A search has a new pattern each time, so no table can be kept for it. The service tries it on all cores instead.
 */
#ifndef GPUCOUNT_FORMULAS_LIKE_H
#define GPUCOUNT_FORMULAS_LIKE_H

#include "formulas/lower.h"

/* False unless the look-up is such a LIKE. `matches` starts as NULL, and keeps the service's answer for the job. */
bool lower_like(Lowering *lowering, const Term *look_up, const HeldTables **matches, Lowered *result);

#endif

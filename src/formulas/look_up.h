/*
 * Look-up tables, which PostgreSQL's own functions fill. A row whose key has no entry yet gets a fault that names
 * the table. A probe collects those keys, and only they are evaluated. So a function sees just the values that a
 * sequential scan would give it, and raises its own errors.
 */
#ifndef GPUCOUNT_FORMULAS_LOOK_UP_H
#define GPUCOUNT_FORMULAS_LOOK_UP_H

#include "client/result_store.h"
#include "formulas/entries.h"

typedef struct LookUp LookUp;

/* Ids in the term's results, whatever its type. */
Lowered lower_look_up(Lowering *lowering, Term *term);
/* For one that was just lowered, and whose only source is a time's cell. */
StepId time_within_cell(const Term *look_up);
Lowered lower_buckets(Lowering *lowering, Term *term, Lowered operand);

/* NULL, except for the rows at which `result` stopped for lack of an entry: there it is the key. */
StepId missing_key(StepBuilder *steps, const LookUp *look_up, StepId result);
/* Evaluates those keys, which are the first column of a probe's result. Returns whether there were any. */
bool fill_look_up(Lowering *lowering, LookUp *look_up, ResultStore *keys);
/* For one that has been filled after a probe in which no row stopped at another. */
void complete_look_up(LookUp *look_up);
/* More of a probe's keys than this cannot be kept. */
uint64 most_keys(const Lowering *lowering, const LookUp *look_up);

#endif

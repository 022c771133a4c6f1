/*
 * Look-up tables, which PostgreSQL's own functions fill. A row whose key has no entry yet gets a fault that names
 * the table. A probe collects those keys, and only they are evaluated. So a function sees just the values that a
 * sequential scan would give it, and raises its own errors.
 */
#ifndef GPUCOUNT_FORMULAS_LOOK_UP_H
#define GPUCOUNT_FORMULAS_LOOK_UP_H

#include "client/result_store.h"
#include "formulas/lower.h"

/* Of a table that lists its keys, with its room to grow. One that has a place for every key takes four bytes each.
 */
#define LISTED_KEY_BYTES 24

typedef struct LookUp LookUp;
typedef struct Results Results;

/* Ids in the term's results, whatever its type. */
Lowered lower_look_up(Lowering *lowering, Term *term);
/* For one that was just lowered, and whose only source is a time's cell. */
StepId time_within_cell(const Term *look_up);
Lowered lower_buckets(Lowering *lowering, Term *term, Lowered operand);

/* NULL, except for the rows at which `result` stopped for lack of an entry: there it is the key. */
StepId missing_key(StepBuilder *steps, const LookUp *look_up, StepId result);
/* Evaluates those keys, which are the first column of a probe's result. */
void fill_look_up(Lowering *lowering, LookUp *look_up, ResultStore *keys);
/* More of a probe's keys than this cannot be kept. */
uint64 most_keys(const Lowering *lowering, const LookUp *look_up);

/* The dictionary of a term's results, which it gets unless it shares one. */
const Coding *results_coding(Lowering *lowering, Term *term);
uint32 add_result(Lowering *lowering, Results *results, Datum value);
uint32 add_result_bytes(Lowering *lowering, Results *results, Bytes bytes);

#endif

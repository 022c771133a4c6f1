/*
 * The entries of a look-up table. Those of an expression that has only built-in functions, whose results depend on
 * nothing but their arguments and a few settings, are kept for the backend's later queries.
 */
#ifndef GPUCOUNT_FORMULAS_ENTRIES_H
#define GPUCOUNT_FORMULAS_ENTRIES_H

#include "formulas/results.h"

/* Of a table that lists its keys, with its room to grow. One that has a place for every key takes four bytes each.
 */
#define LISTED_KEY_BYTES 24

/* What one digit of a key stands for. */
typedef struct Source {
	Coding coding;
	int64 grain;
	ValueRange digits;
	int64 null_digit; /* if it has NULLs */
} Source;

typedef struct Entries Entries;

/* Sets the term's results too, unless it shares some. They are the job's alone until lowering->lasting is reset. */
Entries *take_entries(Lowering *lowering, Term *term, const Source *sources);
/* Returns whether the keys have changed, which may have cost it its entries. */
bool fit_entries(Lowering *lowering, Entries *entries, const Source *sources, ValueRange keys);
bool has_every_key(const Entries *entries);
uint64 room_for_keys(const Lowering *lowering, const Entries *entries);
void add_entry(Lowering *lowering, Entries *entries, int64 key, NullableDatum result);
/* Gives ids of the results. */
StepId read_entries(StepBuilder *steps, Entries *entries, StepId key, bool is_complete, int if_missing);

#endif

/* The values that look-ups and constants give, as the ids of a dictionary in the backend. */
#ifndef GPUCOUNT_FORMULAS_RESULTS_H
#define GPUCOUNT_FORMULAS_RESULTS_H

#include "formulas/lower.h"

typedef struct Results {
	DictionaryWriter writer;
	Coding coding;
	MemoryContextCallback on_reset;
	Datum last_value; /* if it is passed by value */
	uint32 last_id;
} Results;

Results *create_results(MemoryContext context, Oid type);
/* That of a term's results, which it gets unless it shares some. */
const Coding *results_coding(Lowering *lowering, Term *term);
uint32 add_result(Lowering *lowering, Results *results, Datum value);
uint32 add_result_bytes(Lowering *lowering, Results *results, Bytes bytes);

#endif

/*
 * Stock nodes check EXECUTE on each function when they start, and tell the object access hook. The engine does the
 * work of comparisons, time buckets and aggregates without calling their functions, so the node checks them itself.
 */
#ifndef GPUCOUNT_EXECUTOR_PRIVILEGES_H
#define GPUCOUNT_EXECUTOR_PRIVILEGES_H

#include "nodes/pg_list.h"

/* At plan time: adds to a list of OIDs the functions and aggregates that an expression, or a list of them, calls.
 */
List *add_called_functions(List *functions, Node *expression);

/* For a function or an aggregate, when the executor starts. */
void check_may_execute(Oid function);

#endif

/* Which type a call of one of the five aggregates counts. */
#ifndef GPUCOUNT_API_ARGUMENT_TYPE_H
#define GPUCOUNT_API_ARGUMENT_TYPE_H

#include "fmgr.h"
#include "utils/typcache.h"

typedef struct ArgumentType {
	Oid type;          /* as the function receives it, and so of the elements of an array result */
	int integer_width; /* of a type whose values a Tally counts; 0 for one that needs a Multiset */
	TypeCacheEntry *operators;
} ArgumentType;

/* For a transition, inverse or final function. Raises an error for a type that has no equality. */
ArgumentType *look_up_argument_type(FmgrInfo *function);

static inline ArgumentType *argument_type(FunctionCallInfo fcinfo)
{
	return fcinfo->flinfo->fn_extra ? fcinfo->flinfo->fn_extra : look_up_argument_type(fcinfo->flinfo);
}

/* For a transition function: the operators of the type that the query gave, before any cast that it did not write.
 */
TypeCacheEntry *argument_operators(FunctionCallInfo fcinfo);

#endif

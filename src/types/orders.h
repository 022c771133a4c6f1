/* What a type's default operator classes say about its equality and order, under a collation. */
#ifndef GPUCOUNT_TYPES_ORDERS_H
#define GPUCOUNT_TYPES_ORDERS_H

#include "types/encodings.h"

/* Whether the engine can tell which values are equal, by the type's own equality. All take a base type. */
bool can_equate(Oid type, Oid collation);
bool is_own_equality(Oid type, Oid operator_id);
/* Whether the operator is the type's own <, or its >. */
bool is_own_order(Oid type, Oid sort_operator, bool *descending);
bool has_order(Oid type);

/* Whether two values can be equal and yet be different integers to the engine, as 2 and 2.0 are. */
bool has_spellings(Oid type, Oid collation);

#endif

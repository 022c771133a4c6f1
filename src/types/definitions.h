/* DDL can change a composite type, and any type made of one, while tables stay as they are. */
#ifndef GPUCOUNT_TYPES_DEFINITIONS_H
#define GPUCOUNT_TYPES_DEFINITIONS_H

#include "nodes/pg_list.h"

/*
 * A hash of the type as it is defined now. A dictionary serves only one, since it outlives rows: it could hold a
 * value of a field that was rolled back, and its ranks could rest on a field that was dropped. An enum needs no
 * version: a label keeps its order, and one that a row can have is rolled back only with the whole type.
 */
uint32 type_version(Oid type);

/* The relations that define the composites in it. A plan that compares its values depends on them. */
List *defining_relations(Oid type);

#endif

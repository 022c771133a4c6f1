/*
 * Counts values of any type that has a default B-tree or hash operator class, by that class's equality under a
 * collation. It is the state of an aggregate whose values are not integers, so it lives in one memory context.
 */
#ifndef GPUCOUNT_API_MULTISET_H
#define GPUCOUNT_API_MULTISET_H

#include "utils/typcache.h"

typedef struct Multiset Multiset;

/* One distinct value. It keeps its address for as long as its count is above 0. */
typedef struct Member {
	/*
	 * Equal values can be spelled differently, as 2 and 2.0 are. This is the spelling that was added last. Rows
	 * leave a window frame in the order in which they entered, so it is always that of a row still in the frame.
	 */
	Datum value;
	int64 count;
} Member;

/* The operators of a type, or of a domain's base type. NULL if it has neither operator class. */
TypeCacheEntry *multiset_operators(Oid type);

Multiset *multiset_create(MemoryContext context, TypeCacheEntry *operators, Oid collation);
/* The value may be toasted, and is copied. */
Member *multiset_add(Multiset *set, Datum value, int64 count);
/* NULL if no member equals the value. */
Member *multiset_find(Multiset *set, Datum value);
void multiset_remove_one(Multiset *set, Member *member);
/* Adds `other` to `set`, which is first created in `context` if it is NULL. */
Multiset *multiset_merge(Multiset *set, const Multiset *other, MemoryContext context);

size_t multiset_distinct(const Multiset *set);
/* All members, in no order, in the current memory context. */
Member **multiset_members(const Multiset *set);
/* In the current memory context. */
Datum multiset_copy_value(const Multiset *set, const Member *member);

/* Without a B-tree class, values are ordered by their text: the shorter first, then by bytes. */
int multiset_compare(const Multiset *set, const Member *a, const Member *b);
void multiset_sort(const Multiset *set, Member **members, size_t count);

bytea *multiset_serialize(const Multiset *set);
/* In the current memory context. `is_local` says that this server wrote it, so that its OIDs hold here. */
Multiset *multiset_deserialize(const bytea *serialized, bool is_local);

#endif

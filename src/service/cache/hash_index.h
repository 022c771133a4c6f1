/* A hash table of items that carry their own links. It grows and shrinks with their number. */
#ifndef GPUCOUNT_SERVICE_CACHE_HASH_INDEX_H
#define GPUCOUNT_SERVICE_CACHE_HASH_INDEX_H

#include "protocol/table_scans.h"

/* The first member of an item, whose key is a table and a number within it. */
typedef struct IndexNode {
	struct IndexNode *next;
	TableId table;
	int32_t number;
} IndexNode;

/* All zero is an empty one. */
typedef struct HashIndex {
	IndexNode **buckets;
	int bucket_bits;
	size_t items;
} HashIndex;

/* The item, or NULL. */
void *index_find(const HashIndex *index, TableId table, int32_t number);
/* No item may have the same key. */
void index_insert(HashIndex *index, IndexNode *node);
void index_remove(HashIndex *index, IndexNode *node);

#endif

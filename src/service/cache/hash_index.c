/* Chained buckets, between one and eight of them for each item. */
#include "service/cache/hash_index.h"

#include <stdlib.h>

#include "service/service.h"

#define LEAST_BUCKET_BITS 6
/* 2^64 over the golden ratio: the top bits of a product with it depend on all bits of the other factor. */
#define SCRAMBLER UINT64_C(0x9E3779B97F4A7C15)

/* The link that points to the item with this key, or the one that ends its bucket. */
static IndexNode **link_to(const HashIndex *index, TableId table, int32_t number)
{
	uint64_t hash = (((uint64_t)table.database << 32 | table.relation) * SCRAMBLER + number) * SCRAMBLER;
	IndexNode **link = &index->buckets[hash >> (64 - index->bucket_bits)];

	while (*link && ((*link)->table.database != table.database || (*link)->table.relation != table.relation ||
	                 (*link)->number != number))
		link = &(*link)->next;
	return link;
}

static void append(HashIndex *index, IndexNode *node)
{
	node->next = NULL;
	*link_to(index, node->table, node->number) = node;
}

static void rehash(HashIndex *index, int bucket_bits)
{
	HashIndex old = *index;

	index->buckets = service_allocate((size_t)1 << bucket_bits, sizeof(IndexNode *));
	index->bucket_bits = bucket_bits;
	for (size_t bucket = 0; old.buckets && bucket < (size_t)1 << old.bucket_bits; bucket++)
		for (IndexNode *node = old.buckets[bucket], *next; node; node = next) {
			next = node->next;
			append(index, node);
		}
	free(old.buckets);
}

void *index_find(const HashIndex *index, TableId table, int32_t number)
{
	return index->buckets ? *link_to(index, table, number) : NULL;
}

void index_insert(HashIndex *index, IndexNode *node)
{
	if (++index->items >> index->bucket_bits)
		rehash(index, index->buckets ? index->bucket_bits + 1 : LEAST_BUCKET_BITS);
	append(index, node);
}

void index_remove(HashIndex *index, IndexNode *node)
{
	*link_to(index, node->table, node->number) = node->next;
	if (--index->items >> (index->bucket_bits - 3) == 0 && index->bucket_bits > LEAST_BUCKET_BITS)
		rehash(index, index->bucket_bits - 1);
}

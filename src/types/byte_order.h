/* Sorts values that order as their bytes do, several times as fast as by their operator. */
#ifndef GPUCOUNT_TYPES_BYTE_ORDER_H
#define GPUCOUNT_TYPES_BYTE_ORDER_H

#include "dictionary/dictionary.h"

typedef struct ByteOrderItem {
	uint64 key;
	uint32 id;
} ByteOrderItem;

/* True for uuid, bytea, and text in the C locale. */
bool orders_as_bytes(Oid less_operator, Oid collation);
/* The ids from `first` up to `end`, in the current memory context. */
ByteOrderItem *sort_by_bytes(const MappedFile *dictionary, uint32 first, uint32 end);

#endif

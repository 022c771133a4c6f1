/* Sorts by seven bytes at a time, held beside each id, and goes on to the next seven only where those tie. */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"

#include "compat.h"
#include "types/byte_order.h"

#define KEY_BYTES 7
/* Past this, values that still tie are compared whole, which bounds the recursion. */
#define MOST_KEYED_BYTES 256

bool orders_as_bytes(Oid less_operator, Oid collation)
{
	Oid function = get_opcode(less_operator);

	return function == F_UUID_LT || function == F_BYTEALT || (function == F_TEXT_LT && collates_as_c(collation));
}

/* The last byte is how many are left, up to one more than the key has, so a value comes before its extensions. */
static uint64 key_at(Bytes value, uint32 offset)
{
	uint32 left = value.length - offset;
	uint64 bytes = 0;

	if (left > KEY_BYTES)
		memcpy(&bytes, value.data + offset, KEY_BYTES);
	else
		memcpy(&bytes, value.data + offset, left);
	return pg_ntoh64(bytes) | Min(left, KEY_BYTES + 1);
}

static int compare_whole(const void *a, const void *b, void *dictionary)
{
	Bytes first = dictionary_value(dictionary, ((const ByteOrderItem *)a)->id);
	Bytes second = dictionary_value(dictionary, ((const ByteOrderItem *)b)->id);
	int order = memcmp(first.data, second.data, Min(first.length, second.length));

	CHECK_FOR_INTERRUPTS();
	return order != 0 ? order : (first.length > second.length) - (first.length < second.length);
}

#define ST_SORT sort_keys
#define ST_ELEMENT_TYPE ByteOrderItem
#define ST_COMPARE(a, b) (((a)->key > (b)->key) - ((a)->key < (b)->key))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* The values are distinct, so those whose keys tie have more bytes. */
static void sort_from(const MappedFile *dictionary, ByteOrderItem *items, size_t count, uint32 offset)
{
	if (offset > MOST_KEYED_BYTES) {
		qsort_arg(items, count, sizeof(ByteOrderItem), compare_whole, (void *)dictionary);
		return;
	}
	for (ByteOrderItem *item = items; item < items + count; item++) {
		CHECK_FOR_INTERRUPTS();
		item->key = key_at(dictionary_value(dictionary, item->id), offset);
	}
	sort_keys(items, count);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && items[end].key == items[first].key)
			end++;
		if (end - first > 1)
			sort_from(dictionary, items + first, end - first, offset + KEY_BYTES);
	}
}

ByteOrderItem *sort_by_bytes(const MappedFile *dictionary, uint32 first, uint32 end)
{
	ByteOrderItem *items = MemoryContextAllocHuge(CurrentMemoryContext, (end - first) * sizeof(ByteOrderItem));

	for (uint32 id = first; id < end; id++)
		items[id - first].id = id;
	sort_from(dictionary, items, end - first, 0);
	return items;
}

/*
 * A binary heap of (value, count) with the mode at its root, and a hash table that finds a value's place in it.
 * PostgreSQL's binaryheap would not do: it does not say where it moves an item, and any item's count may change.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "api/frame.h"

typedef struct Place {
	int64 value;
	uint32 index;
	char status;
} Place;

#define SH_PREFIX places
#define SH_ELEMENT_TYPE Place
#define SH_KEY_TYPE int64
#define SH_KEY value
#define SH_HASH_KEY(table, key) murmurhash32((uint32)(key) ^ murmurhash32((uint32)((uint64)(key) >> 32)))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define FIRST_CAPACITY 16

struct Frame {
	Multiset *members;
	places_hash *places;
	ValueCount *heap;
	size_t size;
	size_t capacity;
};

Frame *frame_create(MemoryContext context, Multiset *members)
{
	Frame *frame = MemoryContextAllocZero(context, sizeof(Frame));

	frame->members = members;
	frame->places = places_create(context, FIRST_CAPACITY, NULL);
	frame->heap = MemoryContextAlloc(context, FIRST_CAPACITY * sizeof(ValueCount));
	frame->capacity = FIRST_CAPACITY;
	return frame;
}

Multiset *frame_multiset(const Frame *frame)
{
	return frame->members;
}

static inline bool outranks(const Frame *frame, ValueCount a, ValueCount b)
{
	if (a.count != b.count)
		return a.count > b.count;
	return frame->members ? multiset_compare(frame->members, (Member *)a.value, (Member *)b.value) < 0
	                      : a.value < b.value;
}

static void put(Frame *frame, size_t index, ValueCount item)
{
	frame->heap[index] = item;
	places_lookup(frame->places, item.value)->index = index;
}

/* Puts the item in the hole, or as far above or below it as its rank demands. */
static void settle(Frame *frame, size_t hole, ValueCount item)
{
	for (; hole > 0 && outranks(frame, item, frame->heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
		put(frame, hole, frame->heap[(hole - 1) / 2]);
	for (size_t child; (child = 2 * hole + 1) < frame->size; hole = child) {
		if (child + 1 < frame->size && outranks(frame, frame->heap[child + 1], frame->heap[child]))
			child++;
		if (!outranks(frame, frame->heap[child], item))
			break;
		put(frame, hole, frame->heap[child]);
	}
	put(frame, hole, item);
}

void frame_add(Frame *frame, int64 value)
{
	bool found;
	const Place *place = places_insert(frame->places, value, &found);

	if (found) {
		settle(frame, place->index, (ValueCount){value, frame->heap[place->index].count + 1});
		return;
	}
	if (frame->size == frame->capacity) {
		frame->heap = repalloc_huge(frame->heap, 2 * frame->capacity * sizeof(ValueCount));
		frame->capacity *= 2;
	}
	settle(frame, frame->size++, (ValueCount){value, 1});
}

void frame_remove(Frame *frame, int64 value)
{
	const Place *place = places_lookup(frame->places, value);
	size_t index;

	/* Only a function that was wrongly declared stable can bring this about. */
	if (!place)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		        errmsg("a value left the window frame that never entered it"));
	index = place->index;
	if (frame->heap[index].count > 1) {
		settle(frame, index, (ValueCount){value, frame->heap[index].count - 1});
		return;
	}
	places_delete(frame->places, value);
	if (index < --frame->size)
		settle(frame, index, frame->heap[frame->size]);
}

size_t frame_distinct(const Frame *frame)
{
	return frame->size;
}

ValueCount frame_mode(const Frame *frame)
{
	return frame->size > 0 ? frame->heap[0] : (ValueCount){0, 0};
}

/* Visits only the top of the heap, where the counts are at least `least`. `values` may be NULL. */
static size_t collect(const Frame *frame, size_t index, int64 least, int64 *values, size_t count)
{
	if (index >= frame->size || frame->heap[index].count < least)
		return count;
	if (values)
		values[count] = frame->heap[index].value;
	return collect(frame, 2 * index + 2, least, values, collect(frame, 2 * index + 1, least, values, count + 1));
}

int64 *frame_values(const Frame *frame, bool modes_only, size_t *count)
{
	int64 least = modes_only ? frame_mode(frame).count : 1;
	int64 *values = MemoryContextAllocHuge(CurrentMemoryContext, collect(frame, 0, least, NULL, 0) * sizeof(int64));

	*count = collect(frame, 0, least, values, 0);
	return values;
}

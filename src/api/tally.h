/* The state of an ordinary aggregate: counted values in ascending order, and values not yet counted. */
#ifndef GPUCOUNT_API_TALLY_H
#define GPUCOUNT_API_TALLY_H

#define TALLY_INLINE_VALUES 4

typedef struct ValueCount {
	int64 value;
	int64 count;
} ValueCount;

/* Small, since a query can have millions of groups. All that it points to is in its own memory context. */
typedef struct Tally {
	ValueCount *counted;
	size_t distinct;
	int64 *pending;
	uint32 pending_count;
	uint32 pending_capacity;
	int64 inline_values[TALLY_INLINE_VALUES];
} Tally;

Tally *tally_create(MemoryContext context);
void tally_add(Tally *tally, int64 value);
/* `counts` is ascending. */
void tally_merge(Tally *tally, const ValueCount *counts, size_t distinct);
/* Counts the pending values, so that `counted` is complete. */
void tally_settle(Tally *tally);

#endif

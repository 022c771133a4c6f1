/* See tally.h. Values wait in a plain array, and are counted in batches: by a job if there are many. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "api/tally.h"
#include "client/tuple_count.h"
#include "client/settings.h"
#include "types/integers.h"

/* Pending values are counted when they pass this and twice the distinct ones, which bounds memory and time. */
#define LEAST_PENDING_LIMIT 4096
#define MOST_PENDING (1 << 26)
/* Fewer values than this are sorted on the spot, sooner than a job could be set up. */
#define LEAST_FOR_A_JOB 256

Tally *tally_create(MemoryContext context)
{
	Tally *tally = MemoryContextAllocZero(context, sizeof(Tally));

	tally->pending = tally->inline_values;
	tally->pending_capacity = TALLY_INLINE_VALUES;
	return tally;
}

static void *tally_allocate(Tally *tally, size_t count, size_t size)
{
	return MemoryContextAllocHuge(GetMemoryChunkContext(tally), count * size);
}

static void replace_pending(Tally *tally, int64 *pending, uint32 capacity)
{
	if (tally->pending != tally->inline_values)
		pfree(tally->pending);
	tally->pending = pending;
	tally->pending_capacity = capacity;
}

void tally_add(Tally *tally, int64 value)
{
	uint32 count = tally->pending_count;

	if (count == tally->pending_capacity) {
		if (count >= Min(Max(LEAST_PENDING_LIMIT, 2 * tally->distinct), MOST_PENDING))
			tally_settle(tally);
		else
			replace_pending(tally,
			                memcpy(tally_allocate(tally, 2 * (size_t)count, sizeof(int64)), tally->pending,
			                       count * sizeof(int64)),
			                2 * count);
	}
	tally->pending[tally->pending_count++] = value;
}

void tally_merge(Tally *tally, const ValueCount *counts, size_t distinct)
{
	ValueCount *merged = tally_allocate(tally, tally->distinct + distinct, sizeof(ValueCount));
	size_t size = 0;

	for (size_t ours = 0, theirs = 0; ours < tally->distinct || theirs < distinct;) {
		bool take_ours =
		    theirs == distinct || (ours < tally->distinct && tally->counted[ours].value <= counts[theirs].value);
		ValueCount next = take_ours ? tally->counted[ours++] : counts[theirs++];

		if (size > 0 && merged[size - 1].value == next.value)
			merged[size - 1].count += next.count;
		else
			merged[size++] = next;
		CHECK_FOR_INTERRUPTS();
	}
	if (tally->counted)
		pfree(tally->counted);
	tally->counted = merged;
	tally->distinct = size;
}

static void count_by_sorting(Tally *tally)
{
	ValueCount counts[LEAST_FOR_A_JOB];

	sort_values(tally->pending, tally->pending_count);
	for (uint32 i = 0; i < tally->pending_count; i++)
		counts[i] = (ValueCount){tally->pending[i], 1};
	tally_merge(tally, counts, tally->pending_count);
}

static void count_by_job(Tally *tally)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "gpucount tally", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TupleCount count = tuple_count_of(1);
	JobClient *client = tuple_count_client(&count, false, tally->pending_count);
	ResultStore *store;
	ResultReader reader;
	ValueCount *counts;

	client->facts.cache_note = "an ordinary aggregate gets its rows from PostgreSQL";
	for (uint32 i = 0; i < tally->pending_count; i++)
		plain_put(&client->columns[0], client_new_row(client), tally->pending[i], false);
	store = tuple_count_finish(&count, client);

	counts = MemoryContextAllocHuge(scratch, store->rows * sizeof(ValueCount));
	result_reader_begin(&reader, store);
	for (ValueCount *next = counts; reader.row; result_reader_advance(&reader))
		*next++ = (ValueCount){reader.row[0], reader.row[1]};
	tally_merge(tally, counts, store->rows);
	result_store_end(store);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

void tally_settle(Tally *tally)
{
	if (tally->pending_count == 0)
		return;
	if (tally->pending_count < (uint32)Min(LEAST_FOR_A_JOB, settings.min_rows))
		count_by_sorting(tally);
	else
		count_by_job(tally);
	tally->pending_count = 0;
	replace_pending(tally, tally->inline_values, TALLY_INLINE_VALUES);
}

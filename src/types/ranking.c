/* Sorts a dictionary's ids with PostgreSQL's own sort, which knows collations, spills, and can be cancelled. */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "compat.h"
#include "types/byte_order.h"
#include "types/coding.h"
#include "types/orders.h"

typedef struct Ranker {
	const Coding *known; /* the ids that are in order already */
	Coding by_id;
	TypeCacheEntry *type;
	bool is_hashed;
	bool can_tie;
	MemoryContext scratch;

	uint32 *sorted;
	uint32 placed;
	uint32 known_placed;
} Ranker;

static Datum call_with(const Ranker *ranker, FmgrInfo *function, uint32 id, Datum value)
{
	Datum other = coded_value(&ranker->by_id, id);
	Datum result = FunctionCall2Coll(function, ranker->by_id.planned.collation, other, value);

	if (!ranker->by_id.stored.by_value)
		pfree(DatumGetPointer(other));
	return result;
}

static int compare_with(const Ranker *ranker, uint32 item, Datum value)
{
	return DatumGetInt32(call_with(ranker, &ranker->type->cmp_proc_finfo, ranked_id(item), value));
}

static int sort_kilobytes(void)
{
	return Max(work_mem, maintenance_work_mem);
}

/* Rows of the value or its hash, and the id. */
static Tuplesortstate *sort_new_ids(const Ranker *ranker, TupleDesc description, uint32 first, uint32 end)
{
	Oid collation = ranker->by_id.planned.collation;
	Tuplesortstate *sort = tuplesort_begin_heap(description, 1, &(AttrNumber){1},
	                                            &(Oid){ranker->is_hashed ? Int4LessOperator : ranker->type->lt_opr},
	                                            &collation, &(bool){false}, sort_kilobytes(), NULL, TUPLESORT_NONE);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(description, &TTSOpsVirtual);
	MemoryContext caller = MemoryContextSwitchTo(ranker->scratch);

	for (uint32 id = first; id < end; id++) {
		Datum value = coded_value(&ranker->by_id, id);

		CHECK_FOR_INTERRUPTS();
		ExecClearTuple(slot);
		slot->tts_values[0] =
		    ranker->is_hashed ? FunctionCall1Coll(&ranker->type->hash_proc_finfo, collation, value) : value;
		slot->tts_values[1] = UInt32GetDatum(id);
		slot->tts_isnull[0] = slot->tts_isnull[1] = false;
		tuplesort_puttupleslot(sort, ExecStoreVirtualTuple(slot));
		MemoryContextReset(ranker->scratch);
	}
	MemoryContextSwitchTo(caller);
	ExecDropSingleTupleTableSlot(slot);
	tuplesort_performsort(sort);
	return sort;
}

static void place_known(Ranker *ranker, uint32 end)
{
	while (ranker->known_placed < end)
		ranker->sorted[ranker->placed++] = ranker->known->sorted[ranker->known_placed++];
}

/* It goes after all that it equals, so no mark of a known id changes. */
static void place_by_order(Ranker *ranker, uint32 id, Datum value)
{
	uint32 first = ranker->known_placed;
	bool ties;

	for (uint32 end = ranker->known->count; first < end;) {
		uint32 middle = first + (end - first) / 2;

		if (compare_with(ranker, ranker->known->sorted[middle], value) <= 0)
			first = middle + 1;
		else
			end = middle;
	}
	place_known(ranker, first);
	ties = ranker->can_tie && ranker->placed > 0 &&
	       compare_with(ranker, ranker->sorted[ranker->placed - 1], value) == 0;
	ranker->sorted[ranker->placed++] = id | (ties ? EQUALS_PREVIOUS : 0);
}

/* The values from position `first` on have its hash. */
static void place_by_hash(Ranker *ranker, uint32 id, uint32 first)
{
	Datum value = coded_value(&ranker->by_id, id);
	uint32 *sorted = ranker->sorted;
	uint32 place = ranker->placed;

	while (place > first &&
	       !DatumGetBool(call_with(ranker, &ranker->type->eq_opr_finfo, ranked_id(sorted[place - 1]), value)))
		place--;
	if (place > first) {
		memmove(sorted + place + 1, sorted + place, (ranker->placed - place) * sizeof(uint32));
		sorted[place] = id | EQUALS_PREVIOUS;
	} else
		sorted[ranker->placed] = id;
	ranker->placed++;
}

static void place_all(Ranker *ranker, Tuplesortstate *sort, TupleDesc description)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(description, &TTSOpsMinimalTuple);
	MemoryContext caller = MemoryContextSwitchTo(ranker->scratch);
	uint32 first_of_hash = 0;
	uint32 hash = 0;

	while (tuplesort_gettupleslot(sort, true, false, slot, NULL)) {
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		if (ranker->is_hashed) {
			first_of_hash = DatumGetUInt32(slot->tts_values[0]) == hash ? first_of_hash : ranker->placed;
			hash = DatumGetUInt32(slot->tts_values[0]);
			place_by_hash(ranker, DatumGetUInt32(slot->tts_values[1]), first_of_hash);
		} else
			place_by_order(ranker, DatumGetUInt32(slot->tts_values[1]), slot->tts_values[0]);
		MemoryContextReset(ranker->scratch);
	}
	MemoryContextSwitchTo(caller);
	ExecDropSingleTupleTableSlot(slot);
}

static void place_by_bytes(Ranker *ranker, uint32 first, uint32 end)
{
	ByteOrderItem *items = sort_by_bytes(ranker->by_id.dictionary, first, end);
	MemoryContext caller = MemoryContextSwitchTo(ranker->scratch);

	for (const ByteOrderItem *item = items; item < items + (end - first); item++) {
		CHECK_FOR_INTERRUPTS();
		if (ranker->known_placed == ranker->known->count)
			ranker->sorted[ranker->placed++] = item->id;
		else
			place_by_order(ranker, item->id, coded_value(&ranker->by_id, item->id));
		MemoryContextReset(ranker->scratch);
	}
	MemoryContextSwitchTo(caller);
	pfree(items);
}

static void place_by_operator(Ranker *ranker, uint32 first, uint32 end)
{
	TupleDesc description = CreateTemplateTupleDesc(2);
	Tuplesortstate *sort;

	TupleDescInitEntry(description, 1, NULL, ranker->is_hashed ? INT4OID : ranker->type->type_id, -1, 0);
	TupleDescInitEntry(description, 2, NULL, INT4OID, -1, 0);
	sort = sort_new_ids(ranker, description, first, end);
	place_all(ranker, sort, description);
	tuplesort_end(sort);
}

void coding_rank(Coding *coding, uint32 count)
{
	const PlannedCoding *planned = &coding->planned;
	Ranker ranker = {coding,
	                 {*planned, coding->stored, coding->dictionary, NULL, count},
	                 lookup_type_cache(planned->type, TYPECACHE_LT_OPR | TYPECACHE_CMP_PROC_FINFO |
	                                                      TYPECACHE_EQ_OPR_FINFO | TYPECACHE_HASH_PROC_FINFO),
	                 !has_order(planned->type),
	                 has_spellings(planned->type, planned->collation),
	                 AllocSetContextCreate(CurrentMemoryContext, "gpucount ranking", ALLOCSET_DEFAULT_SIZES),
	                 MemoryContextAllocHuge(CurrentMemoryContext, count * sizeof(uint32))};

	if (ranker.is_hashed)
		coding->count = 0;
	if (orders_as_bytes(ranker.type->lt_opr, planned->collation) &&
	    (count - coding->count) * sizeof(ByteOrderItem) / 1024 < (size_t)sort_kilobytes())
		place_by_bytes(&ranker, coding->count, count);
	else
		place_by_operator(&ranker, coding->count, count);
	place_known(&ranker, coding->count);
	MemoryContextDelete(ranker.scratch);
	coding->sorted = ranker.sorted;
	coding->count = count;
	coding->has_ties = ranks_have_ties(ranker.sorted, count);
}

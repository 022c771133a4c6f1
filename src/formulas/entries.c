/* See entries.h. */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "formulas/entries.h"
#include "formulas/purity.h"

/* As STEP_LOOK_UP takes them. */
#define NULL_ENTRY (-1)
#define NO_ENTRY (-2)
/* A table of every possible key takes at most this share of the memory that is left. */
#define DENSE_SHARE 0.6
#define MOST_DENSE_BYTES (1 << 28)
#define MOST_KEPT_TABLES 32

typedef struct Entry {
	int64 key;
	int32 id;
} pg_attribute_packed() Entry;

struct Entries {
	MemoryContext context;
	Results *results;
	Source *sources;
	int source_count;
	ValueRange keys;
	int32 *ids; /* by key, if those are few enough; else they are listed */
	int64 missing_ids;
	StringInfoData listed;
	int sorted_bytes;

	/* Only of those that are kept. */
	dlist_node link;
	Expr *expression;
	char *settings;
	uint64 dictionaries;
	bool is_taken;
	MemoryContextCallback on_return;
};

/* The latest to be taken comes first. */
static dlist_head kept = DLIST_STATIC_INIT(kept);

static int64 dense_bytes(ValueRange keys)
{
	return (int64)Min(((__int128)keys.max - keys.min + 1) * (int)sizeof(int32), PG_INT64_MAX);
}

static int64 key_bytes(const Entries *entries)
{
	return entries->ids ? dense_bytes(entries->keys)
	                    : LISTED_KEY_BYTES * (int64)item_count(&entries->listed, Entry);
}

static int64 bytes_of(const Entries *entries)
{
	return key_bytes(entries) + (int64)entries->results->writer.used_bytes;
}

/* Between queries, all that are kept take no more than one query may. */
static void give_back(void *returned)
{
	int64 room = (int64)get_hash_memory_limit();
	int tables = 0;
	dlist_mutable_iter next;

	((Entries *)returned)->is_taken = false;
	dlist_foreach_modify(next, &kept)
	{
		Entries *entries = dlist_container(Entries, link, next.cur);

		if (entries->is_taken)
			continue;
		if (bytes_of(entries) <= room && tables++ < MOST_KEPT_TABLES)
			room -= bytes_of(entries);
		else {
			dlist_delete(&entries->link);
			MemoryContextDelete(entries->context);
		}
	}
}

static Entries *create_entries(MemoryContext parent, const Term *term)
{
	MemoryContext context = AllocSetContextCreate(parent, "gpucount look-up table", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Entries *entries = palloc(sizeof(Entries));
	int count = list_length(term->arguments);

	*entries = (Entries){context, term->results ? term->results : create_results(context, term->type),
	                     palloc0(count * sizeof(Source)), count, empty_range()};
	initStringInfo(&entries->listed);
	MemoryContextSwitchTo(caller);
	return entries;
}

/* 0 if ids may mean something else in the next query. */
static uint64 identify_dictionaries(const Source *sources, int count)
{
	uint64 identity = 1;

	for (const Source *source = sources; source < sources + count; source++) {
		if (source->coding.sorted)
			return 0;
		identity = hash_combine64(identity,
		                          source->coding.dictionary ? dictionary_identity(source->coding.dictionary) : 0);
	}
	return identity;
}

static Entries *find_kept(const Lowering *lowering, const Term *term, const char *settings, uint64 dictionaries)
{
	dlist_iter next;

	dlist_foreach(next, &kept)
	{
		Entries *entries = dlist_container(Entries, link, next.cur);

		if (!entries->is_taken && entries->dictionaries == dictionaries &&
		    equal(entries->expression, term->expression) && strcmp(entries->settings, settings) == 0 &&
		    bytes_of(entries) <= lowering->memory_left / 4 * 3)
			return entries;
	}
	return NULL;
}

static Entries *take_kept(Lowering *lowering, const Term *term, uint64 dictionaries)
{
	const char *settings = settings_of_pure_functions();
	Entries *entries = find_kept(lowering, term, settings, dictionaries);

	if (entries)
		dlist_delete(&entries->link);
	else {
		MemoryContext caller;

		entries = create_entries(lowering->lasting, term);
		caller = MemoryContextSwitchTo(entries->context);
		entries->expression = copyObject(term->expression);
		entries->settings = pstrdup(settings);
		entries->dictionaries = dictionaries;
		MemoryContextSwitchTo(caller);
		MemoryContextSetParent(entries->context, TopMemoryContext);
	}
	dlist_push_head(&kept, &entries->link);
	entries->is_taken = true;
	entries->on_return = (MemoryContextCallback){give_back, entries};
	MemoryContextRegisterResetCallback(lowering->lasting, &entries->on_return);
	take_memory(lowering, bytes_of(entries));
	return entries;
}

Entries *take_entries(Lowering *lowering, Term *term, const Source *sources)
{
	uint64 dictionaries = term->results || !is_pure(term->expression)
	                          ? 0
	                          : identify_dictionaries(sources, list_length(term->arguments));
	Entries *entries =
	    dictionaries ? take_kept(lowering, term, dictionaries) : create_entries(lowering->lasting, term);

	term->results = entries->results;
	return entries;
}

static bool same_meaning(const Source *a, const Source *b)
{
	return a->grain == b->grain && a->coding.stored.encoding == b->coding.stored.encoding &&
	       a->coding.scale == b->coding.scale && a->coding.scale_bits == b->coding.scale_bits &&
	       a->coding.shown_scale == b->coding.shown_scale && a->coding.has_nan == b->coding.has_nan;
}

static bool same_digits(const Source *a, const Source *b)
{
	return same_meaning(a, b) && a->digits.min == b->digits.min && a->digits.max == b->digits.max &&
	       a->digits.has_nulls == b->digits.has_nulls && a->null_digit == b->null_digit;
}

static bool is_null_digit(const Source *source, int64 digit)
{
	return source->digits.has_nulls && digit == source->null_digit;
}

/* The only source of a table is its key, so a column that has grown keeps the entries that it had. */
static int32 earlier_id(const Entries *entries, const Source *source, int64 key)
{
	return entries->ids && entries->source_count == 1 && same_meaning(entries->sources, source) &&
	               key >= entries->keys.min && key <= entries->keys.max &&
	               is_null_digit(source, key) == is_null_digit(entries->sources, key)
	           ? entries->ids[key - entries->keys.min]
	           : NO_ENTRY;
}

bool fit_entries(Lowering *lowering, Entries *entries, const Source *sources, ValueRange keys)
{
	int32 *ids = NULL;
	int64 missing = 0;
	bool is_same;

	keys = keys.min <= keys.max ? keys : (ValueRange){0, 0};
	is_same = keys.min >= entries->keys.min && keys.max <= entries->keys.max;
	for (int s = 0; s < entries->source_count; s++)
		is_same &= same_digits(&sources[s], &entries->sources[s]);
	if (is_same)
		return false;
	take_memory(lowering, -key_bytes(entries));
	if ((double)dense_bytes(keys) <= Min(DENSE_SHARE * (double)lowering->memory_left, MOST_DENSE_BYTES))
		ids = MemoryContextAlloc(entries->context, dense_bytes(keys));
	for (int64 place = 0; ids && place <= keys.max - keys.min; place++) {
		ids[place] = earlier_id(entries, sources, keys.min + place);
		missing += ids[place] == NO_ENTRY;
	}
	if (entries->ids)
		pfree(entries->ids);
	entries->ids = ids;
	entries->missing_ids = missing;
	entries->keys = keys;
	entries->listed.len = entries->sorted_bytes = 0;
	memcpy(entries->sources, sources, entries->source_count * sizeof(Source));
	take_memory(lowering, key_bytes(entries));
	return true;
}

bool has_every_key(const Entries *entries)
{
	return entries->ids && entries->missing_ids == 0;
}

uint64 room_for_keys(const Lowering *lowering, const Entries *entries)
{
	return entries->ids ? PG_UINT64_MAX : Min(Max(lowering->memory_left, 0), MaxAllocSize / 2) / LISTED_KEY_BYTES;
}

void add_entry(Lowering *lowering, Entries *entries, int64 key, NullableDatum result)
{
	Entry entry = {key, result.isnull ? NULL_ENTRY : (int32)add_result(lowering, entries->results, result.value)};

	if (entries->ids) {
		entries->missing_ids -= entries->ids[key - entries->keys.min] == NO_ENTRY;
		entries->ids[key - entries->keys.min] = entry.id;
	} else if (take_memory(lowering, LISTED_KEY_BYTES))
		append_item(&entries->listed, entry);
}

static int compare_entries(const void *a, const void *b)
{
	return (((const Entry *)a)->key > ((const Entry *)b)->key) -
	       (((const Entry *)a)->key < ((const Entry *)b)->key);
}

StepId read_entries(StepBuilder *steps, Entries *entries, StepId key, bool is_complete, int if_missing)
{
	Entry *listed = (Entry *)entries->listed.data;
	uint32 count = item_count(&entries->listed, Entry);
	int64 *keys;

	if (entries->ids)
		return step_read(
		    steps, STEP_LOOK_UP,
		    steps_add_table(steps, entries->ids, sizeof(int32), entries->keys.max - entries->keys.min + 1, false),
		    key, entries->keys.min, if_missing);
	if (entries->sorted_bytes < entries->listed.len)
		qsort(listed, count, sizeof(Entry), compare_entries);
	entries->sorted_bytes = entries->listed.len;
	keys = palloc_extended(2 * (size_t)count * sizeof(int64), MCXT_ALLOC_HUGE);
	for (uint32 e = 0; e < count; e++) {
		keys[e] = listed[e].key;
		keys[count + e] = listed[e].id;
	}
	return step_search(steps, key, keys, keys + count, count, is_complete, if_missing);
}

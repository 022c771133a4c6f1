/* Tables and columns are found by hashing, and each state has its queue, so no query's work grows with the cache.
 */
#include "service/cache/store.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "service/budget.h"
#include "service/cache/change_log.h"
#include "service/cache/hash_index.h"
#include "service/service.h"

/* Of the memory limit. Jobs can always hold the difference between this and the budget's held share. */
#define STEADY_PERCENT 50

/* Columns without users, the least recently used first. */
typedef struct ColumnQueue {
	TAILQ_HEAD(, CachedColumn) columns;
	uint64_t bytes;
} ColumnQueue;

/* It lasts as long as it has a column. */
typedef struct CachedTable {
	IndexNode node;
	TAILQ_ENTRY(CachedTable) link;
	LIST_HEAD(, CachedColumn) columns;
	TableKey key;
} CachedTable;

struct CachedColumn {
	IndexNode node;
	CachedTable *table; /* NULL if it was evicted while in use; its last user then frees it */
	LIST_ENTRY(CachedColumn) table_link;
	ColumnQueue *queue; /* NULL while in use */
	TAILQ_ENTRY(CachedColumn) queue_link;
	CachedColumnInfo info;
	Dictionary *dictionary; /* whose ids its values are, if any */
	CacheEntry **entries;
	uint32_t chunks;
	int users;
	uint64_t shortages_at_last_use;
};

/* Engine memory is released under this lock, but never reserved: reserving takes it to evict. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static HashIndex table_index;
static HashIndex column_index;
static TAILQ_HEAD(, CachedTable) tables = TAILQ_HEAD_INITIALIZER(tables);
static ColumnQueue steady = {TAILQ_HEAD_INITIALIZER(steady.columns)};
static ColumnQueue evictable = {TAILQ_HEAD_INITIALIZER(evictable.columns)};
static uint64_t last_serial;
static _Atomic uint64_t shortages;
static _Atomic uint64_t turnover;
static _Atomic uint64_t unreported_evictions;

/* Puts the column at the end of a queue, or in none. */
static void move_to(CachedColumn *column, ColumnQueue *queue)
{
	if (column->queue) {
		TAILQ_REMOVE(&column->queue->columns, column, queue_link);
		column->queue->bytes -= column->info.bytes;
	}
	column->queue = queue;
	if (queue) {
		TAILQ_INSERT_TAIL(&queue->columns, column, queue_link);
		queue->bytes += column->info.bytes;
	}
}

/* For a column without users, whose rows no other thread can be releasing. */
static void mark_held(CachedColumn *column, bool held)
{
	for (uint32_t chunk = 0; chunk < column->chunks; chunk++)
		entry_mark_held(column->entries[chunk], held);
}

static void make_evictable(CachedColumn *column)
{
	budget_let_go(column->info.bytes);
	mark_held(column, false);
	move_to(column, &evictable);
}

static uint64_t steady_share(void)
{
	uint64_t share = budget_limit() / 100 * STEADY_PERCENT;
	uint64_t taken = dictionaries_bytes();

	return share > taken ? share - taken : 0;
}

static void trim_steady(uint64_t most_bytes)
{
	CachedColumn *oldest;

	while ((oldest = TAILQ_FIRST(&steady.columns)) &&
	       (steady.bytes > most_bytes || shortages - oldest->shortages_at_last_use > SHORTAGES_SURVIVED))
		make_evictable(oldest);
}

/* For a column in no queue. */
static void replace_entry(CachedColumn *column, uint32_t chunk, CacheEntry *entry)
{
	CacheEntry *old = column->entries[chunk];
	int64_t more_rows = (int64_t)(entry ? entry->row_count : 0) - (old ? old->row_count : 0);

	turnover += (column->info.rows == 0) != (column->info.rows + more_rows == 0);
	column->info.rows += more_rows;
	column->info.cached_blocks += (entry ? entry->block_count : 0) - (old ? old->block_count : 0);
	dictionary_note_columns(column->dictionary, 0, more_rows);
	column->info.bytes += entry_bytes(entry) - entry_bytes(old);
	column->entries[chunk] = entry;
	entry_release(old);
}

static void resize(CachedColumn *column, uint32_t chunks)
{
	CacheEntry **entries = service_allocate(chunks, sizeof(CacheEntry *));

	for (uint32_t chunk = 0; chunk < column->chunks; chunk++)
		if (chunk < chunks)
			entries[chunk] = column->entries[chunk];
		else
			replace_entry(column, chunk, NULL);
	free(column->entries);
	column->entries = entries;
	column->chunks = chunks;
}

static void unlist(CachedColumn *column)
{
	CachedTable *table = column->table;

	index_remove(&column_index, &column->node);
	LIST_REMOVE(column, table_link);
	column->table = NULL;
	if (LIST_EMPTY(&table->columns)) {
		index_remove(&table_index, &table->node);
		TAILQ_REMOVE(&tables, table, link);
		change_log_unwatch(&table->key);
		free(table);
	}
}

static void evict(CachedColumn *column)
{
	if (column->table)
		unlist(column);
	move_to(column, NULL);
	resize(column, 0);
	if (column->users == 0) {
		dictionary_note_columns(column->dictionary, -1, 0);
		free(column->entries);
		free(column);
	}
}

/* The last column takes the table with it. */
static void evict_table(CachedTable *table)
{
	for (CachedColumn *column = table ? LIST_FIRST(&table->columns) : NULL, *next; column; column = next) {
		next = LIST_NEXT(column, table_link);
		evict(column);
	}
}

static CachedColumn *add_column(const TableKey *table_key, const ColumnKey *key, Dictionary *dictionary)
{
	CachedTable *table = index_find(&table_index, table_key->id, 0);
	CachedColumn *column = service_allocate(1, sizeof(CachedColumn));

	if (!table) {
		table = service_allocate(1, sizeof(CachedTable));
		*table = (CachedTable){.node = {.table = table_key->id}, .key = *table_key};
		index_insert(&table_index, &table->node);
		TAILQ_INSERT_TAIL(&tables, table, link);
	}
	column->node = (IndexNode){.table = table_key->id, .number = key->attnum};
	column->table = table;
	column->dictionary = dictionary;
	dictionary_note_columns(dictionary, 1, 0);
	column->info = (CachedColumnInfo){table_key->id, table_key->file, *key, .serial = ++last_serial};
	index_insert(&column_index, &column->node);
	LIST_INSERT_HEAD(&table->columns, column, table_link);
	return column;
}

static void evict_other_file(const TableKey *key)
{
	CachedTable *table = index_find(&table_index, key->id, 0);

	if (table && memcmp(&table->key, key, sizeof(TableKey)) != 0)
		evict_table(table);
}

/* What was cached for an earlier file, type, default or dictionary is of no more use. */
static CachedColumn *find_or_add_column(const TableKey *table_key, const ColumnKey *key, Dictionary *dictionary)
{
	CachedColumn *column;

	evict_other_file(table_key);
	column = index_find(&column_index, table_key->id, key->attnum);
	if (column && memcmp(&column->info.key, key, sizeof(ColumnKey)) == 0 && column->dictionary == dictionary)
		return column;
	if (column)
		evict(column);
	return add_column(table_key, key, dictionary);
}

/* A column that a query wants now goes before those that are only steady, if that is enough to hold it. */
static bool hold_evictable(CachedColumn *column)
{
	while (!budget_hold(column->info.bytes)) {
		if (steady.bytes == 0 || budget_held() - steady.bytes + column->info.bytes > budget_held_share())
			return false;
		make_evictable(TAILQ_FIRST(&steady.columns));
	}
	mark_held(column, true);
	return true;
}

static void pin_entries(CachedColumn *column, uint32_t blocks, CacheEntry **entries)
{
	uint32_t chunks = chunks_covering(blocks);

	move_to(column, NULL);
	column->info.table_blocks = blocks;
	column->users++;
	if (chunks != column->chunks)
		resize(column, chunks);
	for (uint32_t chunk = 0; chunk < chunks; chunk++)
		entries[chunk] = entry_share(column->entries[chunk]);
}

CachedColumn *cache_open_column(const TableKey *table, const ColumnKey *key, Dictionary *dictionary,
                                uint32_t blocks, CacheEntry **entries)
{
	CachedColumn *column;

	pthread_mutex_lock(&lock);
	column = find_or_add_column(table, key, dictionary);
	if (column->queue != &evictable || hold_evictable(column))
		pin_entries(column, blocks, entries);
	else
		column = NULL;
	pthread_mutex_unlock(&lock);
	return column;
}

static void set_aside(CachedColumn *column)
{
	column->shortages_at_last_use = shortages;
	if (column->info.bytes == 0 || dictionary_is_retired(column->dictionary))
		evict(column);
	else if (column->info.hits == 0 || column->info.bytes > steady_share())
		make_evictable(column);
	else {
		move_to(column, &steady);
		trim_steady(steady_share());
	}
}

void cache_close_column(CachedColumn *column, bool hit)
{
	pthread_mutex_lock(&lock);
	column->info.hits += hit;
	if (--column->users == 0)
		set_aside(column);
	pthread_mutex_unlock(&lock);
}

void cache_publish(CachedColumn *column, uint32_t chunk, CacheEntry *entry, uint64_t xmax)
{
	pthread_mutex_lock(&lock);
	if (chunk < column->chunks && !entry_is_later(column->entries[chunk], xmax))
		replace_entry(column, chunk, entry);
	else
		entry_release(entry);
	pthread_mutex_unlock(&lock);
}

bool cache_has_steady_room(uint64_t bytes)
{
	bool has_room;

	pthread_mutex_lock(&lock);
	has_room = steady.bytes + bytes <= steady_share();
	pthread_mutex_unlock(&lock);
	return has_room;
}

bool cache_make_room(uint64_t bytes)
{
	bool is_enough;

	pthread_mutex_lock(&lock);
	trim_steady(steady_share()); /* the limit may have been lowered */
	is_enough = evictable.bytes >= bytes;
	for (uint64_t left = evictable.bytes - bytes; is_enough && evictable.bytes > left; unreported_evictions++)
		evict(TAILQ_FIRST(&evictable.columns));
	pthread_mutex_unlock(&lock);
	return is_enough;
}

void cache_note_shortage(void)
{
	pthread_mutex_lock(&lock);
	shortages++;
	trim_steady(steady_share());
	pthread_mutex_unlock(&lock);
}

uint64_t cache_shortages(void)
{
	return shortages;
}

uint64_t cache_turnover(void)
{
	return turnover;
}

uint64_t cache_take_evictions(void)
{
	return atomic_exchange(&unreported_evictions, 0);
}

void cache_give_way(void)
{
	dictionaries_give_way();
	pthread_mutex_lock(&lock);
	trim_steady(0);
	pthread_mutex_unlock(&lock);
}

void cache_evict_table(TableId table)
{
	pthread_mutex_lock(&lock);
	evict_table(index_find(&table_index, table, 0));
	pthread_mutex_unlock(&lock);
}

void cache_evict_other_file(const TableKey *table)
{
	pthread_mutex_lock(&lock);
	evict_other_file(table);
	pthread_mutex_unlock(&lock);
}

void cache_evict_dictionary(const Dictionary *dictionary)
{
	pthread_mutex_lock(&lock);
	for (CachedTable *table = TAILQ_FIRST(&tables), *next_table; table; table = next_table) {
		next_table = TAILQ_NEXT(table, link);
		for (CachedColumn *column = LIST_FIRST(&table->columns), *next; column; column = next) {
			next = LIST_NEXT(column, table_link);
			if (column->dictionary == dictionary) {
				unreported_evictions += column->info.rows > 0;
				evict(column);
			}
		}
	}
	pthread_mutex_unlock(&lock);
}

size_t cache_next_tables(TableKey *keys, size_t most)
{
	size_t count = 0;

	pthread_mutex_lock(&lock);
	while (count < most && count < table_index.items) {
		CachedTable *table = TAILQ_FIRST(&tables);

		keys[count++] = table->key;
		TAILQ_REMOVE(&tables, table, link);
		TAILQ_INSERT_TAIL(&tables, table, link);
	}
	pthread_mutex_unlock(&lock);
	return count;
}

void cache_evict_file(const TableKey *key)
{
	CachedTable *table;

	pthread_mutex_lock(&lock);
	table = index_find(&table_index, key->id, 0);
	if (table && memcmp(&table->key, key, sizeof(TableKey)) == 0)
		evict_table(table);
	pthread_mutex_unlock(&lock);
}

CachedColumnInfo *cache_list(size_t *count)
{
	CachedColumnInfo *list;
	CachedColumn *column;
	CachedTable *table;

	pthread_mutex_lock(&lock);
	list = service_allocate(column_index.items, sizeof(CachedColumnInfo));
	*count = 0;
	TAILQ_FOREACH (table, &tables, link)
		LIST_FOREACH (column, &table->columns, table_link)
			if (column->info.rows > 0) {
				list[*count] = column->info;
				list[(*count)++].bytes += dictionary_bytes_per_column(column->dictionary);
			}
	pthread_mutex_unlock(&lock);
	return list;
}

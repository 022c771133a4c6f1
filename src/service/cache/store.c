#include "service/cache/store.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "service/budget.h"
#include "service/service.h"

struct CachedColumn {
	TAILQ_ENTRY(CachedColumn) link;
	CachedColumnInfo info;
	CacheEntry **entries;
	uint32_t chunks;
	int users;
	bool listed; /* else it was evicted while in use, and its last user frees it */
};

/* Engine memory is released under this lock, but never reserved: reserving takes it to evict. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Least recently used first. */
static TAILQ_HEAD(, CachedColumn) columns = TAILQ_HEAD_INITIALIZER(columns);

void cache_release_rows(ChunkRows *rows)
{
	if (--rows->references > 0)
		return;
	if (rows->vector.values)
		service_engine->ops->release(service_engine, rows->vector.values, rows->bytes);
	if (rows->held)
		budget_let_go(rows->bytes);
	free(rows);
}

void cache_release_entry(CacheEntry *entry)
{
	if (entry && --entry->references == 0) {
		cache_release_rows(entry->rows);
		free(entry);
	}
}

static void replace_entry(CachedColumn *column, uint32_t chunk, CacheEntry *entry)
{
	CacheEntry *old = column->entries[chunk];

	column->info.rows += (entry ? entry->row_count : 0) - (old ? old->row_count : 0);
	column->info.bytes += (entry ? entry->rows->bytes : 0) - (old ? old->rows->bytes : 0);
	column->entries[chunk] = entry;
	cache_release_entry(old);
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

static void evict(CachedColumn *column)
{
	if (column->listed)
		TAILQ_REMOVE(&columns, column, link);
	column->listed = false;
	resize(column, 0);
	if (column->users == 0) {
		free(column->entries);
		free(column);
	}
}

static bool same_table(TableId a, TableId b)
{
	return a.database == b.database && a.relation == b.relation;
}

/* Takes the column off the list. One that was cached for an earlier file, type or default is of no more use. */
static CachedColumn *take_column(const ColumnKey *key)
{
	CachedColumn *column;

	TAILQ_FOREACH (column, &columns, link)
		if (same_table(column->info.key.table, key->table) && column->info.key.attnum == key->attnum)
			break;
	if (column && memcmp(&column->info.key, key, sizeof(ColumnKey)) == 0) {
		TAILQ_REMOVE(&columns, column, link);
		return column;
	}
	if (column)
		evict(column);
	column = service_allocate(1, sizeof(CachedColumn));
	column->info.key = *key;
	return column;
}

/* For a column without users, whose rows no other thread can be releasing. */
static bool set_held(CachedColumn *column, bool held)
{
	if (!held)
		budget_let_go(column->info.bytes);
	else if (!budget_hold(column->info.bytes))
		return false;
	for (uint32_t chunk = 0; chunk < column->chunks; chunk++)
		if (column->entries[chunk])
			column->entries[chunk]->rows->held = held;
	return true;
}

static void pin_entries(CachedColumn *column, uint32_t chunks, CacheEntry **entries)
{
	column->users++;
	if (chunks != column->chunks)
		resize(column, chunks);
	for (uint32_t chunk = 0; chunk < chunks; chunk++)
		if ((entries[chunk] = column->entries[chunk]))
			entries[chunk]->references++;
}

CachedColumn *cache_open_column(const ColumnKey *key, uint32_t chunks, CacheEntry **entries)
{
	CachedColumn *column;

	pthread_mutex_lock(&lock);
	column = take_column(key);
	TAILQ_INSERT_TAIL(&columns, column, link);
	column->listed = true;
	if (column->users > 0 || set_held(column, true))
		pin_entries(column, chunks, entries);
	else
		column = NULL;
	pthread_mutex_unlock(&lock);
	return column;
}

void cache_close_column(CachedColumn *column, bool hit)
{
	pthread_mutex_lock(&lock);
	column->info.hits += hit;
	if (--column->users == 0) {
		set_held(column, false);
		if (!column->listed || column->info.rows == 0)
			evict(column);
	}
	pthread_mutex_unlock(&lock);
}

void cache_publish(CachedColumn *column, uint32_t chunk, CacheEntry *entry)
{
	pthread_mutex_lock(&lock);
	if (chunk < column->chunks)
		replace_entry(column, chunk, entry);
	else
		cache_release_entry(entry);
	pthread_mutex_unlock(&lock);
}

bool cache_make_room(uint64_t bytes)
{
	CachedColumn *column;
	CachedColumn *next;
	uint64_t idle = 0;
	uint64_t freed = 0;

	pthread_mutex_lock(&lock);
	TAILQ_FOREACH (column, &columns, link)
		idle += column->users == 0 ? column->info.bytes : 0;
	for (column = TAILQ_FIRST(&columns); idle >= bytes && column && freed < bytes; column = next) {
		next = TAILQ_NEXT(column, link);
		if (column->users == 0) {
			freed += column->info.bytes;
			evict(column);
		}
	}
	pthread_mutex_unlock(&lock);
	return idle >= bytes;
}

void cache_evict_table(TableId table)
{
	CachedColumn *next;

	pthread_mutex_lock(&lock);
	for (CachedColumn *column = TAILQ_FIRST(&columns); column; column = next) {
		next = TAILQ_NEXT(column, link);
		if (same_table(column->info.key.table, table))
			evict(column);
	}
	pthread_mutex_unlock(&lock);
}

CachedColumnInfo *cache_list(size_t *count)
{
	CachedColumn *column;
	CachedColumnInfo *list;
	size_t listed = 0;

	pthread_mutex_lock(&lock);
	TAILQ_FOREACH (column, &columns, link)
		listed++;
	list = service_allocate(listed, sizeof(CachedColumnInfo));
	*count = 0;
	TAILQ_FOREACH (column, &columns, link)
		if (column->info.rows > 0)
			list[(*count)++] = column->info;
	pthread_mutex_unlock(&lock);
	return list;
}

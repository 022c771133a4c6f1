/*
 * The column cache's store: finds a column's entries, one per chunk, and chooses what to evict. When an entry may
 * be believed is rule.c's business.
 *
 * A column is in one of three states. *In use* by a job, it is held in the budget. A column that has served a query
 * since it was loaded then becomes *steady*, and stays held, so that no large job can evict it. Any other is
 * *evictable*, and the least recently used of those goes first.
 */
#ifndef GPUCOUNT_SERVICE_CACHE_STORE_H
#define GPUCOUNT_SERVICE_CACHE_STORE_H

#include "protocol/table_scans.h"
#include "service/cache/dictionaries.h"
#include "service/cache/entry.h"

typedef struct CachedColumn CachedColumn;

/*
 * Keeps a column from being evicted, and pins the entries of the chunks that cover `blocks`; absent ones are NULL.
 * Returns NULL, and pins nothing, if the budget lets no more be held.
 */
CachedColumn *cache_open_column(const TableKey *table, const ColumnKey *key, Dictionary *dictionary,
                                uint32_t blocks, CacheEntry **entries);
/* The caller has released the entries that it pinned. */
void cache_close_column(CachedColumn *column, bool hit);
/*
 * Takes over the caller's reference. NULL removes the chunk's entry. An entry from a later snapshot than the one
 * with this xmax stays, since it serves more of the queries to come.
 */
void cache_publish(CachedColumn *column, uint32_t chunk, CacheEntry *entry, uint64_t xmax);

/* Whether dictionaries can grow by this much, and every steady column stay so. */
bool cache_has_steady_room(uint64_t bytes);
/* The budget's Reclaimer. */
bool cache_make_room(uint64_t bytes);
/* A job has ended that was short of memory. A steady column that sits unused through a few becomes evictable. */
#define SHORTAGES_SURVIVED 3
void cache_note_shortage(void);
uint64_t cache_shortages(void);
/* Makes every steady column evictable, and frees the idle dictionaries, for a job that would otherwise fail. */
void cache_give_way(void);

void cache_evict_table(TableId table);
/* Evicts the table if it was cached from another file. */
void cache_evict_other_file(const TableKey *table);
/* Evicts the columns that have its ids. */
void cache_evict_dictionary(const Dictionary *dictionary);
/* Copies the keys of up to `most` tables, going on from where the last call stopped. Returns how many. */
size_t cache_next_tables(TableKey *keys, size_t most);
/* Evicts the table, unless it has since been cached from another file. */
void cache_evict_file(const TableKey *table);

/* Rises whenever a column joins or leaves cache_list(). */
uint64_t cache_turnover(void);
/* How many columns have been evicted for room, or with their dictionary, since the last call. */
uint64_t cache_take_evictions(void);
/* The caller frees the array. */
CachedColumnInfo *cache_list(size_t *count);

#endif

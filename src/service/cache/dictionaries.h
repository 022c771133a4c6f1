/*
 * The service's dictionaries. One lasts as long as a job or a cached column has its ids, and is held in the budget
 * all that time, at the expense of the steady columns. One that finds no room goes on in a temporary file, for its
 * present jobs only.
 */
#ifndef GPUCOUNT_SERVICE_CACHE_DICTIONARIES_H
#define GPUCOUNT_SERVICE_CACHE_DICTIONARIES_H

#include "dictionary/dictionary.h"
#include "protocol/dictionaries.h"

typedef struct Dictionary Dictionary;

/* For a job. With NULL it is the job's own. */
Dictionary *dictionary_open(const DictionaryKey *key);
/* `rows_read` is how many rows the job has taken from pages and plans. */
void dictionary_close(Dictionary *dictionary, uint64_t rows_read);

/* Adds packed values. The descriptor is the caller's to close; -1 while the dictionary is empty. */
EngineStatus dictionary_intern(Dictionary *dictionary, EngineCall *call, uint64_t disk_limit, const void *packed,
                               size_t bytes, Interned *interned, int *descriptor);

/* Adding values may move the file, so it is read under the lock. */
const MappedFile *dictionary_lock(Dictionary *dictionary);
void dictionary_unlock(Dictionary *dictionary);
/* The same for two, which may be one. */
void dictionaries_lock(Dictionary *a, Dictionary *b, const MappedFile **a_file, const MappedFile **b_file);
void dictionaries_unlock(Dictionary *a, Dictionary *b);

/* For the store, under its lock. Each takes NULL, for a column that has no dictionary. */
void dictionary_note_columns(Dictionary *dictionary, int more_columns, int64_t more_rows);
/* Whether no later job will be given it, so that its ids are not worth caching. */
bool dictionary_is_retired(const Dictionary *dictionary);
/* Its bytes are divided evenly among the partitions that share it. */
uint64_t dictionary_bytes_per_column(const Dictionary *dictionary);
uint64_t dictionaries_bytes(void);

/*
 * Both retire dictionaries that no job has, and evict their columns: those that pass their share of the memory or
 * the descriptors, or have sat unused through a few shortages; or all. Not under the store's lock.
 */
void dictionaries_trim(void);
void dictionaries_give_way(void);

bool dictionary_found_no_room(const Dictionary *dictionary);
uint32_t dictionary_count(Dictionary *dictionary);

/* Memory beside the values, such as ranks. Host memory is reserved too; the engine reserves its own. */
bool dictionary_charge(Dictionary *dictionary, uint64_t host_bytes, uint64_t engine_bytes);
void dictionary_refund(Dictionary *dictionary, uint64_t host_bytes, uint64_t engine_bytes);

/* The rankings that it keeps, the latest first, for rankings.c. */
#define KEPT_RANKINGS 4
typedef struct Ranking Ranking;
Ranking **dictionary_rankings(Dictionary *dictionary);

#endif

/* Finds a column's dictionary, lets it grow within the budget, and retires it when it is mostly dead. */
#include "service/cache/dictionaries.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>

#include "service/budget.h"
#include "service/cache/hash_index.h"
#include "service/cache/rankings.h"
#include "service/cache/store.h"
#include "service/service.h"

/* Of the memory limit; and since a GPU's limit says nothing about the host, of the host's memory. */
#define LIMIT_PERCENT 45
#define HOST_PERCENT 25
/* Of the limit. Up to this size, a dictionary gets its room even from what is in steady use. */
#define SMALL_PERCENT 5
#define NEGLIGIBLE_BYTES 16384
#define NEGLIGIBLE_VALUES 1000
/* Each file is mapped too, and by default Linux gives a process 65,530 mappings. */
#define MOST_FILES 30000

struct Dictionary {
	/* Under registry_lock. */
	IndexNode node;
	TAILQ_ENTRY(Dictionary) link; /* unless retired */
	uint32_t type;
	int jobs;
	_Atomic int columns;
	int64_t cached_rows;
	int64_t most_cached_rows;
	int64_t rows_read;
	uint64_t shortages_at_last_use;
	uint64_t first_value_bytes; /* when its first job ended */
	int64_t first_cached_rows;
	uint32_t first_count;
	atomic_bool is_retired;
	atomic_bool is_steady; /* a second job has opened it */

	atomic_bool found_no_room;
	_Atomic uint64_t charged;
	_Atomic uint64_t value_bytes; /* these two follow the writer's */
	_Atomic uint32_t count;
	Ranking *rankings[KEPT_RANKINGS];

	pthread_mutex_t lock; /* covers the rest; taken before the store's */
	DictionaryWriter writer;
	uint64_t disk_limit; /* of the job that is adding values */
};

/* Taken after the store's lock. */
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static HashIndex registry;
static TAILQ_HEAD(, Dictionary) by_use = TAILQ_HEAD_INITIALIZER(by_use); /* the least recently opened first */
static _Atomic uint64_t all_bytes;

static void unlist(Dictionary *dictionary)
{
	if (atomic_exchange(&dictionary->is_retired, true))
		return;
	index_remove(&registry, &dictionary->node);
	TAILQ_REMOVE(&by_use, dictionary, link);
}

static void unlock_and_free_if_unused(Dictionary *dictionary)
{
	const MappedFile *file = &dictionary->writer.file;
	bool is_unused = dictionary->jobs == 0 && dictionary->columns == 0;

	if (is_unused)
		unlist(dictionary);
	pthread_mutex_unlock(&registry_lock);
	if (!is_unused)
		return;
	for (int r = 0; r < KEPT_RANKINGS; r++)
		ranking_release(dictionary->rankings[r]);
	dictionary_refund(dictionary, file->is_on_disk ? 0 : file->bytes, 0);
	mapped_file_close(&dictionary->writer.file);
	pthread_mutex_destroy(&dictionary->lock);
	free(dictionary);
}

/* Called under registry_lock, which it releases. The dictionary goes with its last column or job. */
static void unlock_and_retire(Dictionary *dictionary)
{
	unlist(dictionary);
	dictionary->jobs++;
	pthread_mutex_unlock(&registry_lock);
	cache_evict_dictionary(dictionary);
	dictionary_close(dictionary, 0);
}

/*
 * It has doubled since its first job, the rows that the cache has gained cannot have half of the new values, and
 * enough rows have left it to have taken them. A wrong guess costs one reload for each doubling.
 */
static bool has_turned_over(const Dictionary *dictionary)
{
	int64_t half_of_new = (dictionary->count - dictionary->first_count) / 2;

	return dictionary->first_count > 0 &&
	       dictionary->value_bytes > 2 * dictionary->first_value_bytes + NEGLIGIBLE_BYTES &&
	       dictionary->cached_rows - dictionary->first_cached_rows <= half_of_new &&
	       dictionary->rows_read - dictionary->cached_rows > half_of_new;
}

/* The cache has lost most of its rows, and those that are left cannot have half of the values. */
static bool has_outlived_its_rows(const Dictionary *dictionary)
{
	int64_t bound = 2 * dictionary->cached_rows + NEGLIGIBLE_VALUES;

	return dictionary->count > bound && dictionary->most_cached_rows > bound;
}

Dictionary *dictionary_open(const DictionaryKey *key)
{
	Dictionary *dictionary;

	pthread_mutex_lock(&registry_lock);
	while ((dictionary = key ? index_find(&registry, key->table, key->attnum) : NULL) &&
	       (dictionary->type != key->type || has_turned_over(dictionary) || has_outlived_its_rows(dictionary))) {
		unlock_and_retire(dictionary);
		pthread_mutex_lock(&registry_lock);
	}
	if (dictionary) {
		TAILQ_REMOVE(&by_use, dictionary, link);
		dictionary->is_steady = true;
	} else {
		dictionary = service_allocate(1, sizeof(Dictionary));
		*dictionary = (Dictionary){.is_retired = !key, .writer = {mapped_file_of_nothing(false)}};
		pthread_mutex_init(&dictionary->lock, NULL);
		if (key) {
			dictionary->node = (IndexNode){.table = key->table, .number = key->attnum};
			dictionary->type = key->type;
			index_insert(&registry, &dictionary->node);
		}
	}
	if (key)
		TAILQ_INSERT_TAIL(&by_use, dictionary, link);
	dictionary->jobs++;
	pthread_mutex_unlock(&registry_lock);
	return dictionary;
}

void dictionary_close(Dictionary *dictionary, uint64_t rows_read)
{
	pthread_mutex_lock(&registry_lock);
	dictionary->rows_read += (int64_t)rows_read;
	dictionary->shortages_at_last_use = cache_shortages();
	if (dictionary->first_count == 0) {
		dictionary->first_count = dictionary->count;
		dictionary->first_cached_rows = dictionary->cached_rows;
		dictionary->first_value_bytes = dictionary->value_bytes;
	}
	dictionary->jobs--;
	unlock_and_free_if_unused(dictionary);
}

void dictionary_note_columns(Dictionary *dictionary, int more_columns, int64_t more_rows)
{
	if (!dictionary)
		return;
	pthread_mutex_lock(&registry_lock);
	dictionary->columns += more_columns;
	dictionary->cached_rows += more_rows;
	if (dictionary->cached_rows > dictionary->most_cached_rows)
		dictionary->most_cached_rows = dictionary->cached_rows;
	unlock_and_free_if_unused(dictionary);
}

static uint64_t share_of_dictionaries(void)
{
	uint64_t of_limit = budget_limit() / 100 * LIMIT_PERCENT;
	uint64_t of_host = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / 100 * HOST_PERCENT;

	return of_limit < of_host ? of_limit : of_host;
}

/* Never passes the share even for a moment, since other threads would evict to make up for it. */
static bool take_from_share(uint64_t bytes)
{
	uint64_t share = share_of_dictionaries();
	uint64_t before = all_bytes;

	while (before + bytes <= share)
		if (atomic_compare_exchange_weak(&all_bytes, &before, before + bytes))
			return true;
	return false;
}

static bool try_to_charge(uint64_t host_bytes, uint64_t bytes)
{
	if (!take_from_share(bytes))
		return false;
	/* Asking for no room makes the steady columns give up what the dictionaries now take. */
	if (cache_make_room(0) && budget_hold(bytes)) {
		if (budgeted_memory.reserve(NULL, host_bytes))
			return true;
		budget_let_go(bytes);
	}
	all_bytes -= bytes;
	return false;
}

/* Half of the descriptors are left for connections, and for the dictionaries of running jobs. */
static size_t most_dictionaries(void)
{
	struct rlimit descriptors;

	getrlimit(RLIMIT_NOFILE, &descriptors);
	return (descriptors.rlim_cur / 2 < MOST_FILES ? descriptors.rlim_cur / 2 : MOST_FILES) / (1 + KEPT_RANKINGS);
}

static bool is_surplus(const Dictionary *idle)
{
	return all_bytes > share_of_dictionaries() || registry.items > most_dictionaries() ||
	       cache_shortages() - idle->shortages_at_last_use > SHORTAGES_SURVIVED;
}

typedef enum Victim {
	ANY_VICTIM,
	SURPLUS_VICTIM,
	UNSTEADY_VICTIM
} Victim;

/* Of those that no job has. Returns whether it did. */
static bool retire_least_recently_used(Victim victim)
{
	Dictionary *idle;

	pthread_mutex_lock(&registry_lock);
	for (idle = TAILQ_FIRST(&by_use); idle && (idle->jobs > 0 || (victim == UNSTEADY_VICTIM && idle->is_steady));)
		idle = TAILQ_NEXT(idle, link);
	if (idle && (victim != SURPLUS_VICTIM || is_surplus(idle))) {
		unlock_and_retire(idle);
		return true;
	}
	pthread_mutex_unlock(&registry_lock);
	return false;
}

void dictionaries_trim(void)
{
	while (retire_least_recently_used(SURPLUS_VICTIM))
		;
}

void dictionaries_give_way(void)
{
	while (retire_least_recently_used(ANY_VICTIM))
		;
}

bool dictionary_charge(Dictionary *dictionary, uint64_t host_bytes, uint64_t engine_bytes)
{
	uint64_t bytes = host_bytes + engine_bytes;
	/* One query over a huge column must not push out what others keep using. */
	bool may_displace =
	    dictionary->is_steady || dictionary->charged + bytes <= budget_limit() / 100 * SMALL_PERCENT;

	while (!((may_displace || cache_has_steady_room(bytes)) && try_to_charge(host_bytes, bytes)))
		if (dictionary->charged + bytes > share_of_dictionaries() ||
		    !retire_least_recently_used(may_displace ? ANY_VICTIM : UNSTEADY_VICTIM))
			return false;
	dictionary->charged += bytes;
	return true;
}

void dictionary_refund(Dictionary *dictionary, uint64_t host_bytes, uint64_t engine_bytes)
{
	budgeted_memory.unreserve(NULL, host_bytes);
	budget_let_go(host_bytes + engine_bytes);
	dictionary->charged -= host_bytes + engine_bytes;
	all_bytes -= host_bytes + engine_bytes;
}

static EngineStatus grow_file(void *owner, EngineCall *call, size_t bytes)
{
	Dictionary *dictionary = owner;
	MappedFile *file = &dictionary->writer.file;
	size_t in_memory = file->is_on_disk ? 0 : file->bytes;
	bool fits = !file->is_on_disk && dictionary_charge(dictionary, bytes - in_memory, 0);
	EngineStatus status = mapped_file_grow(file, call, bytes, !fits, dictionary->disk_limit);

	if (fits != (status == ENGINE_OK))
		dictionary_refund(dictionary, fits ? bytes - in_memory : in_memory, 0);
	if (!fits && !atomic_exchange(&dictionary->found_no_room, true)) {
		pthread_mutex_lock(&registry_lock);
		unlock_and_retire(dictionary);
	}
	return status;
}

EngineStatus dictionary_intern(Dictionary *dictionary, EngineCall *call, uint64_t disk_limit, const void *packed,
                               size_t bytes, Interned *interned, int *descriptor)
{
	DictionaryWriter *writer = &dictionary->writer;
	EngineStatus status;

	pthread_mutex_lock(&dictionary->lock);
	dictionary->disk_limit = disk_limit;
	status = dictionary_add(writer, call, (FileGrowth){grow_file, dictionary}, packed, bytes, interned->ids);
	*interned = (Interned){writer->file.bytes, writer->file.is_on_disk, writer->count};
	*descriptor = writer->file.descriptor >= 0 ? fcntl(writer->file.descriptor, F_DUPFD_CLOEXEC, 0) : -1;
	dictionary->count = writer->count;
	dictionary->value_bytes = writer->value_bytes;
	pthread_mutex_unlock(&dictionary->lock);
	return status;
}

const MappedFile *dictionary_lock(Dictionary *dictionary)
{
	pthread_mutex_lock(&dictionary->lock);
	return &dictionary->writer.file;
}

void dictionary_unlock(Dictionary *dictionary)
{
	pthread_mutex_unlock(&dictionary->lock);
}

void dictionaries_lock(Dictionary *a, Dictionary *b, const MappedFile **a_file, const MappedFile **b_file)
{
	dictionary_lock((uintptr_t)a < (uintptr_t)b ? a : b);
	if (a != b)
		dictionary_lock((uintptr_t)a < (uintptr_t)b ? b : a);
	*a_file = &a->writer.file;
	*b_file = &b->writer.file;
}

void dictionaries_unlock(Dictionary *a, Dictionary *b)
{
	dictionary_unlock(a);
	if (a != b)
		dictionary_unlock(b);
}

bool dictionary_is_retired(const Dictionary *dictionary)
{
	return dictionary && dictionary->is_retired;
}

bool dictionary_found_no_room(const Dictionary *dictionary)
{
	return dictionary->found_no_room;
}

uint32_t dictionary_count(Dictionary *dictionary)
{
	return dictionary->count;
}

uint64_t dictionary_bytes_per_column(const Dictionary *dictionary)
{
	return dictionary ? dictionary->charged / dictionary->columns : 0;
}

uint64_t dictionaries_bytes(void)
{
	return all_bytes;
}

Ranking **dictionary_rankings(Dictionary *dictionary)
{
	return dictionary->rankings;
}

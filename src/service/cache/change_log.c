/* A watch keeps its positions in groups of blocks, so that a query passes over the groups that have not changed. */
#include "service/cache/change_log.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "service/budget.h"
#include "service/cache/hash_index.h"
#include "service/service.h"

#define GROUP_BLOCKS 32
#define CHUNK_GROUPS (CHUNK_BLOCKS / GROUP_BLOCKS)
_Static_assert(CHUNK_BLOCKS % GROUP_BLOCKS == 0, "no group may straddle chunks");

/* Reading this much WAL takes about as long as rechecking a page that is in shared buffers. */
#define WAL_BYTES_PER_RECHECK 512
/* However small its table, a query reads this much, and the follower this much between two queries. */
#define LEAST_QUERY_ALLOWANCE ((uint64_t)2 << 20)
#define LEAST_WATCH_ALLOWANCE ((uint64_t)64 << 20)
/* No more blocks of one table are watched than could be cached if each took this much. */
#define LEAST_BYTES_PER_CACHED_BLOCK 64

typedef struct BlockGroup {
	uint64_t newest;
	uint64_t *changed_at; /* by block; NULL stands for `newest` in all */
} BlockGroup;

typedef struct Watch {
	IndexNode node;
	LIST_ENTRY(Watch) link;
	uint64_t since;
	uint64_t newest; /* of all groups */
	uint64_t last_query;
	size_t group_count;
	BlockGroup *groups;
} Watch;

/* It may be taken under the store's lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static HashIndex watch_index;
static LIST_HEAD(, Watch) watches = LIST_HEAD_INITIALIZER(watches);
static uint64_t log_start;
static uint64_t log_end;

static uint64_t greater(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static Watch *find_watch(uint32_t database, uint32_t file)
{
	return index_find(&watch_index, (TableId){database, file}, 0);
}

static Watch *add_watch(const TableKey *table)
{
	Watch *watch = service_allocate(1, sizeof(Watch));

	*watch = (Watch){.node = {.table = {table->id.database, table->file}}, .since = log_end};
	index_insert(&watch_index, &watch->node);
	LIST_INSERT_HEAD(&watches, watch, link);
	return watch;
}

static void end_watch(Watch *watch)
{
	index_remove(&watch_index, &watch->node);
	LIST_REMOVE(watch, link);
	for (size_t group = 0; group < watch->group_count; group++)
		free(watch->groups[group].changed_at);
	free(watch->groups);
	free(watch);
}

/* Marks of the new blocks have been passed over until now. It grows ahead, so that appends seldom copy it. */
static void grow(Watch *watch, size_t groups)
{
	size_t count = groups + groups / 16;
	BlockGroup *grown = service_allocate(count, sizeof(BlockGroup));

	for (size_t group = 0; group < count; group++)
		grown[group] = group < watch->group_count ? watch->groups[group] : (BlockGroup){log_end};
	free(watch->groups);
	watch->groups = grown;
	watch->group_count = count;
	watch->newest = log_end;
}

void change_log_watch(const TableKey *table, uint32_t blocks, const Viewpoint *viewpoint)
{
	uint64_t most_blocks = budget_limit() / LEAST_BYTES_PER_CACHED_BLOCK;
	size_t groups = (blocks < most_blocks ? blocks : most_blocks) / GROUP_BLOCKS + 1;
	Watch *watch;

	pthread_mutex_lock(&lock);
	/* The follower has been asleep, and nobody needs what it missed. */
	if (LIST_EMPTY(&watches) && log_end < viewpoint->before_maps)
		log_start = log_end = viewpoint->before_maps;
	watch = find_watch(table->id.database, table->file);
	if (!watch)
		watch = add_watch(table);
	if (groups > watch->group_count)
		grow(watch, groups);
	watch->last_query = greater(watch->last_query, viewpoint->after_maps);
	pthread_mutex_unlock(&lock);
}

static uint64_t known_from(const Watch *watch)
{
	return watch ? greater(log_start, watch->since) : UINT64_MAX;
}

uint64_t change_log_known_from(const TableKey *table)
{
	uint64_t position;

	pthread_mutex_lock(&lock);
	position = known_from(find_watch(table->id.database, table->file));
	pthread_mutex_unlock(&lock);
	return position;
}

void change_log_unwatch(const TableKey *table)
{
	Watch *watch;

	pthread_mutex_lock(&lock);
	watch = find_watch(table->id.database, table->file);
	if (watch)
		end_watch(watch);
	pthread_mutex_unlock(&lock);
}

/* A bit for each of the group's blocks. */
static uint64_t changed_in_group(const BlockGroup *group, uint64_t from)
{
	uint64_t bits = 0;

	if (!group->changed_at)
		return UINT32_MAX;
	for (int block = 0; block < GROUP_BLOCKS; block++)
		bits |= (uint64_t)(group->changed_at[block] > from) << block;
	return bits;
}

static void list_changes(const Watch *watch, uint32_t chunk, uint64_t from, BlockSet *changed)
{
	size_t first = (size_t)chunk * CHUNK_GROUPS;
	size_t watched = first < watch->group_count ? watch->group_count - first : 0;

	for (size_t group = 0; watch->newest > from && group < watched && group < CHUNK_GROUPS; group++)
		if (watch->groups[first + group].newest > from)
			changed->words[group / 2] |= changed_in_group(&watch->groups[first + group], from)
			                             << (group % 2 * GROUP_BLOCKS);
	for (size_t group = watched; group < CHUNK_GROUPS; group++)
		changed->words[group / 2] |= (uint64_t)UINT32_MAX << (group % 2 * GROUP_BLOCKS);
}

Coverage change_log_find(const TableKey *table, uint32_t chunk, uint64_t from, uint64_t to, BlockSet *changed)
{
	Coverage coverage;
	const Watch *watch;

	block_set_fill(changed, 0);
	if (from >= to)
		return COVERED;
	pthread_mutex_lock(&lock);
	watch = find_watch(table->id.database, table->file);
	if (!watch || from < known_from(watch))
		coverage = NOT_COVERED;
	else
		coverage = log_end < to ? BEHIND : COVERED;
	if (coverage == COVERED)
		list_changes(watch, chunk, from, changed);
	pthread_mutex_unlock(&lock);
	return coverage;
}

uint64_t change_log_backlog(uint64_t to, uint64_t blocks)
{
	uint64_t from;

	pthread_mutex_lock(&lock);
	from = log_end;
	pthread_mutex_unlock(&lock);
	return from >= to || to - from <= greater(LEAST_QUERY_ALLOWANCE, blocks * WAL_BYTES_PER_RECHECK) ? from : 0;
}

/* Whether it costs more to read the WAL since the table's last query, or what is still unread, than to recheck. */
static bool has_lapsed(const Watch *watch, uint64_t position)
{
	uint64_t allowance = greater(LEAST_WATCH_ALLOWANCE, watch->group_count * GROUP_BLOCKS * WAL_BYTES_PER_RECHECK);

	return position > watch->last_query + allowance || position > log_end + allowance;
}

uint64_t change_log_follow(uint64_t position)
{
	uint64_t from;

	pthread_mutex_lock(&lock);
	for (Watch *watch = LIST_FIRST(&watches), *next; watch; watch = next) {
		next = LIST_NEXT(watch, link);
		if (has_lapsed(watch, position))
			end_watch(watch);
	}
	from = LIST_EMPTY(&watches) ? 0 : log_end;
	pthread_mutex_unlock(&lock);
	return from;
}

static void mark_block(BlockGroup *group, uint32_t block, uint64_t lsn)
{
	if (!group->changed_at) {
		group->changed_at = service_allocate(GROUP_BLOCKS, sizeof(uint64_t));
		for (int other = 0; other < GROUP_BLOCKS; other++)
			group->changed_at[other] = group->newest;
	}
	group->changed_at[block] = greater(group->changed_at[block], lsn);
	group->newest = greater(group->newest, lsn);
}

static void apply_mark(Watch *watch, const WalMark *mark)
{
	size_t end = mark->kind == MARK_TO_END ? watch->group_count * GROUP_BLOCKS : (size_t)mark->block + 1;

	for (size_t block = mark->block; block < end && block / GROUP_BLOCKS < watch->group_count; block++)
		mark_block(&watch->groups[block / GROUP_BLOCKS], block % GROUP_BLOCKS, mark->lsn);
	watch->newest = greater(watch->newest, mark->lsn);
}

void change_log_add(const WalMarks *list)
{
	pthread_mutex_lock(&lock);
	if (list->from <= log_end && log_end < list->to) {
		for (const WalMark *mark = list->marks; mark < list->marks + list->count; mark++) {
			Watch *watch = find_watch(mark->database, mark->file);

			if (mark->kind == MARK_EVERYTHING)
				log_start = greater(log_start, mark->lsn);
			else if (watch)
				apply_mark(watch, mark);
		}
		log_end = list->to;
	}
	pthread_mutex_unlock(&lock);
}

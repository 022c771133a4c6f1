/* See list_keeper.h. */
#include "service/list_keeper.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/column_list.h"
#include "service/cache/store.h"
#include "service/jobs.h"
#include "service/service.h"

#define DRAFT_PATH COLUMN_LIST_PATH ".tmp"
/* A round takes a second. The list is written when a column comes or goes, but for a new order only this often. */
#define ROUNDS_PER_REORDERING 60

static atomic_bool is_enabled;
static atomic_bool awaits_warming;
static sigset_t termination;

/* A new service has no hits yet. It loads the most used columns first, so their order outlasts it. */
static int compare_use(const void *left, const void *right)
{
	const CachedColumnInfo *a = left;
	const CachedColumnInfo *b = right;

	return a->hits != b->hits ? (a->hits < b->hits) - (a->hits > b->hits)
	                          : (a->serial > b->serial) - (a->serial < b->serial);
}

static bool write_columns(const CachedColumnInfo *columns, size_t count)
{
	FILE *file = fopen(DRAFT_PATH, "we");
	bool is_whole;

	if (!file)
		return false;
	for (const CachedColumnInfo *column = columns; column < columns + count; column++)
		fprintf(file, "%u %u %d %u %" PRIu64 "\n", column->table.database, column->table.relation,
		        column->key.attnum, column->table_blocks,
		        (uint64_t)((double)column->bytes * column->table_blocks / column->cached_blocks));
	is_whole = !ferror(file);
	return fclose(file) == 0 && is_whole && rename(DRAFT_PATH, COLUMN_LIST_PATH) == 0;
}

/* Without fsync, which could hold up a shutdown: a lost list only costs time. */
static void write_list(void)
{
	static bool has_complained;
	size_t count;
	CachedColumnInfo *columns = cache_list(&count);
	bool written;

	qsort(columns, count, sizeof(CachedColumnInfo), compare_use);
	written = count > 0 ? write_columns(columns, count) : unlink(COLUMN_LIST_PATH) == 0 || errno == ENOENT;
	if (!written && !has_complained)
		service_log("could not write \"%s\": %m", COLUMN_LIST_PATH);
	has_complained = !written;
	free(columns);
}

static void *run_rounds(void *unused)
{
	uint64_t listed_turnover = UINT64_MAX;
	uint64_t listed_jobs = 0;

	for (uint64_t round = 1;; round++) {
		bool is_last = sigtimedwait(&termination, NULL, &(struct timespec){1, 0}) == SIGTERM;
		uint64_t turnover = cache_turnover();
		uint64_t jobs = jobs_finished();

		if (is_enabled && !awaits_warming &&
		    (turnover != listed_turnover ||
		     (jobs != listed_jobs && (is_last || round % ROUNDS_PER_REORDERING == 0)))) {
			write_list();
			listed_turnover = turnover;
			listed_jobs = jobs;
		}
		if (is_last)
			_exit(0);
	}
	return NULL;
}

void list_keeper_start(void)
{
	struct stat file;

	awaits_warming = stat(COLUMN_LIST_PATH, &file) == 0;
	sigemptyset(&termination);
	sigaddset(&termination, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &termination, NULL);
	service_start_thread(run_rounds);
}

void list_keeper_enable(bool enabled)
{
	is_enabled = enabled;
}

bool list_keeper_awaits_warming(void)
{
	return awaits_warming;
}

void list_keeper_end_warming(void)
{
	awaits_warming = false;
}

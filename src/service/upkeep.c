/*
 * One thread wakes a few times a second, for what no query would do.
 *
 * It finds dropped tables by their files, and so needs no hook and no preloading. PostgreSQL empties or removes a
 * table's file when it commits a DROP, a TRUNCATE, a rewrite or a move, of the table or of its database. This only
 * frees memory: no cached row is believed because its file exists.
 */
#include "service/upkeep.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "service/budget.h"
#include "service/cache/store.h"
#include "service/jobs.h"
#include "service/service.h"

#define ROUND_MICROSECONDS 250000
#define FILES_PER_ROUND 256
/* An idle service keeps free memory for reuse: on the CPU up to the limit and this much more, on a GPU this much.
 */
#define SPARE_BYTES ((uint64_t)24 << 20)

static void forget_dropped_tables(void)
{
	TableKey tables[FILES_PER_ROUND];
	size_t count = cache_next_tables(tables, FILES_PER_ROUND);

	for (const TableKey *table = tables; table < tables + count; table++) {
		struct stat file;

		if (stat(table->path, &file) == 0 ? file.st_size == 0 : errno == ENOENT)
			cache_evict_file(table);
	}
}

/* The third number in this file counts the resident pages that are backed by a file or shared. */
static uint64_t anonymous_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char line[128] = "";
	char *next = line;
	uint64_t pages[3];

	if (!file)
		return UINT64_MAX;
	if (!fgets(line, sizeof(line), file))
		line[0] = 0;
	fclose(file);
	for (int i = 0; i < 3; i++)
		pages[i] = strtoull(next, &next, 10);
	return (pages[1] - pages[2]) * getpagesize();
}

static bool keeps_too_much(void)
{
	if (strcmp(service_engine->ops->name, "cpu") == 0)
		return anonymous_bytes() > budget_limit() + SPARE_BYTES;
	return mallinfo2().fordblks > SPARE_BYTES;
}

/* Changes whenever memory may have been freed, or the limit lowered. */
static uint64_t activity(void)
{
	return jobs_activity() + budget_used() + budget_limit();
}

static void *run_rounds(void *unused)
{
	uint64_t checked = 0;

	for (;;) {
		uint64_t before = activity();

		usleep(ROUND_MICROSECONDS);
		/* The limit is 0 until the engine is open. */
		if (budget_limit() > 0 && activity() == before && before != checked) {
			checked = before;
			if (keeps_too_much())
				malloc_trim(0);
		}
		forget_dropped_tables();
	}
	return NULL;
}

void upkeep_start(void)
{
	/* Reuse work memory between queries: faulting it in anew costs as much as counting. */
	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	mallopt(M_TRIM_THRESHOLD, 64 << 20);
	/* With more arenas each would keep as much, and malloc_trim() frees the top of the first one only. */
	mallopt(M_ARENA_MAX, 1);
	budget_set_reclaimer(cache_make_room);
	service_start_thread(run_rounds);
}

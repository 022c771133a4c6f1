/* A counter for every possible key, per thread. */
#include <string.h>

#include "engine/cpu/run.h"

/* 16 MB a thread; past that, the cache misses cost more than partitioning. */
#define MAX_BINS (UINT64_C(1) << 22)
/* Clearing and scanning bins must not outweigh the rows. */
#define MAX_BINS_PER_ROW 4

bool bins_apply(const Run *run)
{
	return run->layout.max_key < MAX_BINS &&
	       run->layout.max_key * run->threads < MAX_BINS_PER_ROW * run->rows + KEY_TILE_ROWS;
}

/* Padded, so that two threads never write one cache line. */
static size_t bins_per_thread(const Run *run)
{
	return run->layout.max_key + 1 + 32;
}

static void fill_bins(Run *run, int thread, void *context)
{
	uint32_t *bins = (uint32_t *)context + thread * bins_per_thread(run);
	uint64_t keys[KEY_TILE_ROWS];

	memset(bins, 0, bins_per_thread(run) * sizeof(uint32_t));
	for (Tile tile = {0}; tile_next(run, thread, &tile);) {
		tile_keys(run, &tile, 0, keys);
		for (size_t row = 0; row < tile.rows; row++)
			bins[keys[row]]++;
	}
}

static void sum_into_first(Run *run, int thread, void *context)
{
	uint32_t *total = context;
	size_t stride = bins_per_thread(run);
	size_t end = run_share(run, stride, thread + 1);

	for (int other = 1; other < run->threads; other++)
		for (size_t key = run_share(run, stride, thread); key < end; key++)
			total[key] += total[other * stride + key];
}

bool count_by_bins(Run *run)
{
	size_t keys = run->layout.max_key + 1;
	uint32_t *bins = run_allocate(run, run->threads * bins_per_thread(run) * sizeof(uint32_t));
	size_t rows = 0;

	if (!bins || !run_parallel(run, fill_bins, bins) || !run_parallel(run, sum_into_first, bins) ||
	    !run_allocate_table(run, &run->table, (keys < run->rows ? keys : run->rows) + 1, 1))
		return false;
	/* An empty bin is written too, to the spare record or to be overwritten: a branch would be unpredictable. */
	for (size_t key = 0; key < keys; key++) {
		run->table.records[2 * rows] = key;
		run->table.records[2 * rows + 1] = bins[key];
		rows += bins[key] != 0;
	}
	run->table.rows = rows;
	run->table.sorted = true;
	return true;
}

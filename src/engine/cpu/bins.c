/* A counter for every possible key, per thread. */
#include <string.h>

#include "engine/cpu/work.h"

/* 16 MB a thread; past that, the cache misses cost more than partitioning. */
#define MAX_BINS (UINT64_C(1) << 22)
/* Clearing and scanning bins must not outweigh the rows. */
#define MAX_BINS_PER_ROW 4

bool bins_apply(const CpuWork *work)
{
	return work->layout.max_key < MAX_BINS &&
	       work->layout.max_key * work->threads < MAX_BINS_PER_ROW * work->rows + TILE_ROWS;
}

/* Padded, so that two threads never write one cache line. */
static size_t bins_per_thread(const CpuWork *work)
{
	return work->layout.max_key + 1 + 32;
}

static void fill_bins(CpuWork *work, int thread, void *context)
{
	uint32_t *bins = (uint32_t *)context + thread * bins_per_thread(work);
	uint64_t keys[TILE_ROWS];

	memset(bins, 0, bins_per_thread(work) * sizeof(uint32_t));
	for (Tile tile = {0}; tile_next(work, thread, &tile);) {
		tile_keys(work, &tile, 0, keys);
		for (size_t row = 0; row < tile.rows; row++)
			bins[keys[row]]++;
	}
}

static void sum_into_first(CpuWork *work, int thread, void *context)
{
	uint32_t *total = context;
	size_t stride = bins_per_thread(work);
	size_t end = work_share(work, stride, thread + 1);

	for (int other = 1; other < work->threads; other++)
		for (size_t key = work_share(work, stride, thread); key < end; key++)
			total[key] += total[other * stride + key];
}

bool count_by_bins(CpuWork *work)
{
	size_t keys = work->layout.max_key + 1;
	uint32_t *bins = work_allocate(work, work->threads * bins_per_thread(work) * sizeof(uint32_t));
	size_t rows = 0;

	if (!bins || !work_parallel(work, fill_bins, bins) || !work_parallel(work, sum_into_first, bins) ||
	    !work_allocate_records(work, &work->records, (keys < work->rows ? keys : work->rows) + 1, 1))
		return false;
	/* An empty bin is written too, to the spare record or to be overwritten: a branch would be unpredictable. */
	for (size_t key = 0; key < keys; key++) {
		work->records.words[2 * rows] = key;
		work->records.words[2 * rows + 1] = bins[key];
		rows += bins[key] != 0;
	}
	work->records.rows = rows;
	work->records.sorted = true;
	return true;
}

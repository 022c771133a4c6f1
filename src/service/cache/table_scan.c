/*
 * The rule by which cached rows are believed. docs/cache.md has the proof.
 *
 * The backend holds its snapshot, and has read each chunk's all-visible bits together with the map page's LSN. A
 * block that is all-visible, and proved in the entry of every column, comes from the cache if every entry carries
 * that LSN: setting a bit moves it, so the bit has stayed set since the proof. Otherwise its page is visited, and
 * cached rows stand only if the page is still all-visible and has the LSN that it had when they were copied. Under
 * the same lock, the page supplies the columns that the cache lacks. Every other block is read from the heap. LSNs
 * are only ever compared for equality.
 */
#include "service/cache/table_scan.h"

#include <stdlib.h>

#include "service/service.h"

/* Leaves in chunk->from_cache the blocks that need no visit, and returns how many more a recheck may add. */
static uint32_t match_entries(const Scan *scan, uint32_t index)
{
	ChunkScan *chunk = &scan->chunks[index];
	bool same_stamp = true;
	uint32_t to_recheck;

	chunk->from_cache = chunk->all_visible;
	for (const ColumnScan *column = scan->columns; column < scan->columns + scan->column_count; column++) {
		const CacheEntry *entry = column->pinned[index];

		if (!entry || entry->block_count != entry->rows->block_count || entry->block_count < chunk->blocks)
			entry_intersect(entry, &chunk->from_cache);
		same_stamp &= entry && entry->map_lsn == chunk->map_lsn;
	}
	if (same_stamp)
		return 0;
	to_recheck = block_set_size(&chunk->from_cache);
	block_set_fill(&chunk->from_cache, 0);
	return to_recheck;
}

static uint64_t blocks_lacking(const Scan *scan, const ColumnScan *column)
{
	uint64_t lacking = 0;

	for (uint32_t index = 0; index < scan->chunk_count; index++) {
		BlockSet cached = scan->chunks[index].all_visible;

		entry_intersect(column->pinned[index], &cached);
		lacking += block_set_size(&scan->chunks[index].all_visible) - block_set_size(&cached);
	}
	return lacking;
}

/*
 * `incomplete` blocks are lacking in some column. A column that has most of those is kept: pages supply it only
 * where they must. One choice for the whole table lets any of its blocks share a batch.
 */
static void choose_kept_columns(Scan *scan, uint64_t incomplete)
{
	int kept = 0;

	for (ColumnScan *column = scan->columns; column < scan->columns + scan->column_count; column++) {
		column->is_kept = 2 * blocks_lacking(scan, column) < incomplete;
		kept += column->is_kept;
	}
	scan->has_kept_columns = kept > 0 && kept < scan->column_count;
}

static void open_columns(Scan *scan, const DecodedScan *table, JobReport *report)
{
	scan->chunk_count = chunks_covering(scan->blocks);
	scan->column_count = column_keys_for(scan->job_columns);
	scan->chunks = service_allocate(scan->chunk_count, sizeof(ChunkScan));
	scan->columns = service_allocate(scan->column_count, sizeof(ColumnScan));
	for (int c = 0; c < scan->column_count; c++) {
		ColumnScan *column = &scan->columns[c];

		column->pinned = service_allocate(2 * (size_t)scan->chunk_count, sizeof(CacheEntry *));
		column->published = column->pinned + scan->chunk_count;
		column->cached = cache_open_column(table->table, &table->keys[c], scan->chunk_count, column->pinned);
		report->cache_was_full |= !column->cached;
	}
}

static void count_hit(Scan *scan, bool only_kept)
{
	for (ColumnScan *column = scan->columns; column < scan->columns + scan->column_count; column++)
		column->hit |= !only_kept || column->is_kept;
}

void scan_begin(Scan *scan, const DecodedScan *table, int job_columns, bool cache_only, JobOpened *opened,
                JobReport *report)
{
	const BlockSet *partial = table->partial_sets;
	uint64_t incomplete = 0;

	*scan =
	    (Scan){.blocks = table->blocks, .job_columns = job_columns, .cache_only = cache_only, .keeps_loads = true};
	if (table->keys && table->blocks > 0)
		open_columns(scan, table, report);
	else if (!cache_only)
		opened->blocks_to_read += table->blocks;

	for (uint32_t index = 0; index < scan->chunk_count; index++) {
		ChunkScan *chunk = &scan->chunks[index];
		uint32_t to_recheck;
		uint32_t visible;
		uint32_t cached;

		chunk->map_lsn = table->stamps[index].map_lsn;
		chunk->blocks = blocks_in_chunk(table->blocks, index);
		block_set_fill(&chunk->all_visible, chunk->map_lsn ? chunk->blocks : 0);
		if (table->stamps[index].partial)
			block_set_intersect(&chunk->all_visible, partial++);
		to_recheck = match_entries(scan, index);
		visible = block_set_size(&chunk->all_visible);
		cached = block_set_size(&chunk->from_cache);
		chunk->is_untouched = cached == chunk->blocks;

		incomplete += visible - cached - to_recheck;
		opened->blocks_to_recheck += to_recheck;
		opened->blocks_to_read += (cache_only ? visible : chunk->blocks) - cached - to_recheck;
		report->cached_blocks += cached;
		report->invisible_blocks += chunk->blocks - visible;
		if (cached > 0)
			count_hit(scan, false);
	}
	if (incomplete > 0)
		choose_kept_columns(scan, incomplete);
}

void scan_limit_loads(Scan *scan, uint64_t most)
{
	scan->load_count = 0;
	for (ChunkScan *chunk = scan->chunks; chunk && chunk < scan->chunks + scan->chunk_count; chunk++) {
		if (scan->load_count == most) {
			free(chunk->loads);
			chunk->loads = NULL;
		}
		for (LoadedBlock *load = chunk->loads; load && load < chunk->loads + chunk->blocks; load++) {
			load->is_loaded &= scan->load_count < most;
			scan->load_count += load->is_loaded;
		}
	}
}

void scan_end(Scan *scan)
{
	scan_limit_loads(scan, 0);
	for (int c = 0; c < scan->column_count; c++) {
		ColumnScan *column = &scan->columns[c];

		for (uint32_t index = 0; index < scan->chunk_count; index++) {
			entry_release(column->pinned[index]);
			entry_release(column->published[index]);
		}
		if (column->cached)
			cache_close_column(column->cached, column->hit);
		free(column->pinned);
	}
	free(scan->columns);
	free(scan->chunks);
	*scan = (Scan){0};
}

/* The page LSN at which every column, or every kept one, has the block's rows; 0 if there is none. */
static uint64_t cached_lsn(const Scan *scan, uint32_t index, uint32_t block, bool only_kept)
{
	uint64_t lsn = 0;

	for (int c = 0; c < scan->column_count; c++) {
		const CacheEntry *entry = scan->columns[c].pinned[index];

		if (only_kept && !scan_column_is_kept(scan, c))
			continue;
		if (!entry_has(entry, block) || entry_lsn(entry, block) == 0 ||
		    (lsn != 0 && entry_lsn(entry, block) != lsn))
			return 0;
		lsn = entry_lsn(entry, block);
	}
	return lsn;
}

static void offer_cached_rows(const Scan *scan, uint32_t index, uint32_t block, BlockVisit *visit)
{
	visit->cacheable = true;
	visit->cached_lsn = cached_lsn(scan, index, block, false);
	visit->only_kept = visit->cached_lsn == 0 && scan->has_kept_columns;
	if (visit->only_kept)
		visit->cached_lsn = cached_lsn(scan, index, block, true);
}

size_t scan_next_visits(Scan *scan, BlockVisit *visits, size_t most)
{
	size_t count = 0;

	if (scan->cache_only && scan->chunk_count == 0)
		return 0;
	while (count < most && scan->next_block < scan->blocks) {
		BlockVisit visit = {.block = scan->next_block};

		if (scan->chunk_count > 0) {
			uint32_t index = visit.block / CHUNK_BLOCKS;
			uint32_t block = visit.block % CHUNK_BLOCKS;
			const ChunkScan *chunk = &scan->chunks[index];

			if (block_set_has(&chunk->from_cache, block)) {
				scan->next_block += block_set_next(&chunk->from_cache, block, false) - block;
				continue;
			}
			if (block_set_has(&chunk->all_visible, block))
				offer_cached_rows(scan, index, block, &visit);
		}
		if (visit.cacheable || !scan->cache_only)
			visits[count++] = visit;
		scan->next_block++;
	}
	return count;
}

/* Takes a backend's word that cached rows stand, if the LSN that it saw is theirs. */
static bool record_recheck(Scan *scan, uint32_t index, uint32_t block, const BlockReport *found)
{
	ChunkScan *chunk = &scan->chunks[index];
	bool only_kept = found->outcome == BLOCK_SUPPLEMENTED;

	if (found->lsn == 0 || found->lsn != cached_lsn(scan, index, block, only_kept))
		return false;
	block_set_add(only_kept ? &chunk->supplemented : &chunk->from_cache, block);
	count_hit(scan, only_kept);
	return true;
}

static bool record_cacheable(Scan *scan, const BlockReport *found, const EngineBatch *batch, BatchPlace place)
{
	uint32_t index = found->block / CHUNK_BLOCKS;
	uint32_t block = found->block % CHUNK_BLOCKS;
	ChunkScan *chunk = index < scan->chunk_count ? &scan->chunks[index] : NULL;

	if (!chunk || !block_set_has(&chunk->all_visible, block) || block_set_has(&chunk->from_cache, block) ||
	    block_set_has(&chunk->supplemented, block) || (chunk->loads && chunk->loads[block].is_loaded))
		return false;
	if (found->outcome != BLOCK_LOADED && !record_recheck(scan, index, block, found))
		return false;
	if (found->outcome != BLOCK_UNCHANGED && scan->keeps_loads) {
		if (!chunk->loads)
			chunk->loads = service_allocate(chunk->blocks, sizeof(LoadedBlock));
		chunk->loads[block] = (LoadedBlock){batch, found->lsn, place, found->rows, true};
		scan->load_count++;
	}
	return true;
}

/* A bulk load can leave unused pages at the end of a table. VACUUM never marks them, so it must not be advised. */
static bool is_empty_and_invisible(const Scan *scan, const BlockReport *found)
{
	uint32_t index = found->block / CHUNK_BLOCKS;

	return found->rows == 0 && index < scan->chunk_count &&
	       !block_set_has(&scan->chunks[index].all_visible, found->block % CHUNK_BLOCKS);
}

bool scan_record(Scan *scan, const BatchHeader *header, const EngineBatch *batch, JobReport *report)
{
	const BlockReport *reports = batch_reports(header);
	BatchPlace place = {0};

	for (const BlockReport *found = reports; found < reports + header->reports; found++) {
		if (found->block >= scan->next_block)
			return false;
		if (found->outcome != BLOCK_READ && !record_cacheable(scan, found, batch, place))
			return false;
		if (found->outcome == BLOCK_UNCHANGED) {
			report->cached_blocks++;
			report->rechecked_blocks++;
		} else
			report->heap_blocks++;
		report->invisible_blocks -= is_empty_and_invisible(scan, found);
		batch_place_advance(&place, found);
	}
	for (int c = 0; c < scan->job_columns; c++)
		if (header->shapes[c].rows != scan_batch_row(scan, c, place))
			return false;
	return true;
}

/*
 * A block comes from the cache if rule.c lets every column's entry supply it. Otherwise its page is visited. Where
 * the block is eligible, the visit carries the LSN at which the cached rows stand, and under the same lock the page
 * supplies the columns that the cache lacks.
 */
#include "service/cache/table_scan.h"

#include <stdlib.h>

#include "service/service.h"

/* Sets chunk->from_cache, and returns how many blocks are eligible in every column. */
static uint32_t sort_chunk(const Scan *scan, ChunkScan *chunk, ScanForecast *forecast)
{
	const ChunkView *view = &chunk->view;
	Coverage worst = COVERED;
	uint32_t eligible;
	uint32_t cached;

	block_set_fill(&chunk->from_cache, view->blocks);
	for (int c = 0; c < scan->column_count; c++)
		keep_eligible(scan->columns[c].pinned[view->index], view, &chunk->from_cache);
	eligible = block_set_size(&chunk->from_cache);
	for (int c = 0; eligible > 0 && c < scan->column_count; c++) {
		Coverage coverage = keep_unchanged(scan->columns[c].pinned[view->index], view, &chunk->from_cache);

		worst = coverage > worst ? coverage : worst;
	}
	cached = block_set_size(&chunk->from_cache);
	chunk->is_untouched = cached == view->blocks;

	/* A block that the WAL marks has most likely changed, and one that it cannot speak for most likely not. */
	forecast->cached += cached;
	forecast->to_read += view->blocks - (worst == COVERED ? cached : eligible);
	forecast->to_recheck += worst == COVERED ? 0 : eligible - cached;
	forecast->awaiting_wal += worst == BEHIND ? eligible - cached : 0;
	return eligible;
}

static uint64_t blocks_lacking(const Scan *scan, const ColumnScan *column)
{
	uint64_t lacking = scan->blocks;

	for (const ChunkScan *chunk = scan->chunks; chunk < scan->chunks + scan->chunk_count; chunk++) {
		BlockSet eligible;

		block_set_fill(&eligible, chunk->view.blocks);
		keep_eligible(column->pinned[chunk->view.index], &chunk->view, &eligible);
		lacking -= block_set_size(&eligible);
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

static void open_columns(Scan *scan, const DecodedScan *table, Dictionary *const *dictionaries,
                         const Viewpoint *viewpoint, JobReport *report)
{
	scan->column_count = column_keys_for(scan->job_columns);
	scan->columns = service_allocate(scan->column_count, sizeof(ColumnScan));
	for (int c = 0; c < scan->column_count; c++) {
		ColumnScan *column = &scan->columns[c];

		column->pinned = service_allocate(2 * (size_t)scan->chunk_count, sizeof(CacheEntry *));
		column->published = column->pinned + scan->chunk_count;
		column->limits = service_allocate(scan->chunk_count, sizeof(uint64_t));
		column->cached =
		    cache_open_column(table->table, &table->keys[c], dictionaries[c], scan->blocks, column->pinned);
		report->cache_was_full |= !column->cached;
		for (uint32_t index = 0; index < scan->chunk_count; index++)
			if (column->pinned[index])
				column->limits[index] = xid_limit(column->pinned[index], viewpoint);
	}
}

static void open_chunks(Scan *scan, const DecodedScan *table, const Viewpoint *viewpoint)
{
	const BlockSet *partial = table->partial_sets;

	scan->chunk_count = chunks_covering(scan->blocks);
	scan->chunks = service_allocate(scan->chunk_count, sizeof(ChunkScan));
	for (uint32_t index = 0; index < scan->chunk_count; index++) {
		const ChunkStamp *stamp = &table->stamps[index];
		ChunkView *view = &scan->chunks[index].view;

		view->viewpoint = viewpoint;
		view->table = &scan->table;
		view->index = index;
		view->blocks = blocks_in_chunk(scan->blocks, index);
		view->map.lsn = stamp->map_lsn;
		view->map.is_full = stamp->map_lsn && !stamp->partial;
		block_set_fill(&view->map.all_visible, stamp->map_lsn ? view->blocks : 0);
		if (stamp->partial)
			block_set_intersect(&view->map.all_visible, partial++);
	}
}

void scan_begin(Scan *scan, const DecodedScan *table, Dictionary *const *dictionaries, const Viewpoint *viewpoint,
                int job_columns, bool cache_only, JobReport *report)
{
	*scan =
	    (Scan){.blocks = table->blocks, .job_columns = job_columns, .cache_only = cache_only, .keeps_loads = true};
	if (!table->keys || table->blocks == 0)
		return;
	scan->table = *table->table;
	open_chunks(scan, table, viewpoint);
	open_columns(scan, table, dictionaries, viewpoint, report);
	change_log_watch(&scan->table, scan->blocks, viewpoint);
}

static void count_hit(Scan *scan, bool only_kept)
{
	for (ColumnScan *column = scan->columns; column < scan->columns + scan->column_count; column++)
		column->hit |= !only_kept || column->is_kept;
}

void scan_sort_blocks(Scan *scan, ScanForecast *forecast)
{
	uint64_t cached_before = forecast->cached;
	uint64_t incomplete = 0;

	if (scan->chunk_count == 0 && !scan->cache_only)
		forecast->to_read += scan->blocks;
	scan->changes_known_from = change_log_known_from(&scan->table);
	for (uint32_t index = 0; index < scan->chunk_count; index++) {
		ChunkScan *chunk = &scan->chunks[index];

		if (chunk->is_untouched)
			forecast->cached += chunk->view.blocks;
		else
			incomplete += chunk->view.blocks - sort_chunk(scan, chunk, forecast);
	}
	if (forecast->cached > cached_before)
		count_hit(scan, false);
	if (incomplete > 0 && scan->column_count > 1)
		choose_kept_columns(scan, incomplete);
}

void scan_limit_loads(Scan *scan, uint64_t most)
{
	scan->load_count = 0;
	for (uint32_t index = 0; index < scan->chunk_count; index++)
		scan->load_count += loads_limit(&scan->chunks[index].loads, most - scan->load_count);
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
		free(column->limits);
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
		const ColumnScan *column = &scan->columns[c];
		uint64_t wanted;

		if (only_kept && !scan_column_is_kept(scan, c))
			continue;
		wanted = lsn_to_recheck(column->pinned[index], column->limits[index], block);
		if (wanted == 0 || (lsn != 0 && wanted != lsn))
			return 0;
		lsn = wanted;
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
			offer_cached_rows(scan, index, block, &visit);
		}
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

	if (!chunk || block_set_has(&chunk->from_cache, block) || block_set_has(&chunk->supplemented, block) ||
	    (chunk->loads && block_set_has(&chunk->loads->blocks, block)))
		return false;
	if (found->outcome != BLOCK_LOADED && !record_recheck(scan, index, block, found))
		return false;
	if (found->outcome != BLOCK_UNCHANGED && scan->keeps_loads) {
		uint64_t xid = found->xid_age > 0 ? chunk->view.viewpoint->xmax - found->xid_age : 0;

		loads_add(&chunk->loads, block, &(LoadedBlock){batch, found->lsn, xid, place, found->rows});
		scan->load_count++;
	}
	return true;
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
		report->unsettled_blocks += found->outcome == BLOCK_READ && scan->chunk_count > 0;
		batch_place_advance(&place, found);
	}
	for (int c = 0; c < scan->job_columns; c++)
		if (header->shapes[c].rows != scan_batch_row(scan, c, place))
			return false;
	return true;
}

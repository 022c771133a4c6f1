/*
 * The rule by which cached rows are believed. docs/cache.md has the proof.
 *
 * The backend holds its snapshot, and has read each chunk's all-visible bits together with the map page's LSN. A
 * block that is all-visible, and proved in the entry of every column, comes from the cache if every entry carries
 * that LSN: setting a bit moves it, so the bit has stayed set since the proof. Otherwise its page is visited, and
 * the cached rows stand only if the page is still all-visible and has the LSN that it had when they were copied.
 * Every other block is read from the heap. LSNs are only ever compared for equality.
 */
#include "service/cache/table_scan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "service/service.h"

/* Leaves in chunk->from_cache the blocks that need no visit, and returns how many more a recheck may add. */
static uint32_t match_entries(const Scan *scan, uint32_t index)
{
	ChunkScan *chunk = &scan->chunks[index];
	bool same_stamp = true;
	uint32_t to_recheck;

	chunk->from_cache = chunk->all_visible;
	for (int column = 0; column < scan->columns; column++) {
		const CacheEntry *entry = scan_entry(scan, index, column);

		if (!entry) {
			block_set_fill(&chunk->from_cache, 0);
			return 0;
		}
		block_set_intersect(&chunk->from_cache, &entry->proved);
		same_stamp &= entry->map_lsn == chunk->map_lsn;
	}
	if (same_stamp)
		return 0;
	to_recheck = block_set_size(&chunk->from_cache);
	block_set_fill(&chunk->from_cache, 0);
	return to_recheck;
}

/* False, with the cache bypassed, if the columns cannot all be held. */
static bool open_columns(Scan *scan, const ColumnKey *keys)
{
	scan->chunk_count = chunks_covering(scan->blocks);
	scan->chunks = service_allocate(scan->chunk_count, sizeof(ChunkScan));
	scan->entries = service_allocate((size_t)scan->chunk_count * scan->columns, sizeof(CacheEntry *));
	for (int column = 0; column < scan->columns; column++) {
		scan->cached_columns[column] =
		    cache_open_column(&keys[column], scan->chunk_count, scan->entries + (size_t)column * scan->chunk_count);
		if (!scan->cached_columns[column]) {
			scan_end(scan);
			return false;
		}
	}
	return true;
}

void scan_begin(Scan *scan, const DecodedScan *table, int columns, bool cache_only, JobOpened *opened,
                JobReport *report)
{
	const BlockSet *partial = table->partial_sets;

	*scan = (Scan){.blocks = table->blocks, .columns = columns, .cache_only = cache_only, .keeps_loads = true};
	if (table->keys && table->blocks > 0 && !open_columns(scan, table->keys))
		report->cache_was_full = true;
	if (scan->chunk_count == 0 && !cache_only)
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

		opened->blocks_to_recheck += to_recheck;
		opened->blocks_to_read += (cache_only ? visible : chunk->blocks) - cached - to_recheck;
		report->cached_blocks += cached;
		report->invisible_blocks += chunk->blocks - visible;
		scan->hit |= cached > 0;
	}
}

void scan_forget_loads(Scan *scan)
{
	scan->keeps_loads = false;
	for (ChunkScan *chunk = scan->chunks; chunk && chunk < scan->chunks + scan->chunk_count; chunk++)
		if (chunk->loads) {
			free(chunk->loads);
			chunk->loads = NULL;
			block_set_fill(&chunk->loaded, 0);
		}
}

void scan_end(Scan *scan)
{
	if (scan->chunk_count == 0)
		return;
	scan_forget_loads(scan);
	for (int column = 0; column < scan->columns && scan->cached_columns[column]; column++) {
		for (uint32_t chunk = 0; chunk < scan->chunk_count; chunk++)
			cache_release_entry(scan_entry(scan, chunk, column));
		cache_close_column(scan->cached_columns[column], scan->hit);
	}
	free(scan->entries);
	free(scan->chunks);
	scan->chunks = NULL;
	scan->chunk_count = 0;
}

/* The page LSN at which every column has the block's rows; 0 if there is none. */
static uint64_t cached_lsn(const Scan *scan, uint32_t chunk, uint32_t block)
{
	uint64_t lsn = 0;

	for (int column = 0; column < scan->columns; column++) {
		const CacheEntry *entry = scan_entry(scan, chunk, column);

		if (!entry || !block_set_has(&entry->proved, block) ||
		    (column > 0 && entry->rows->blocks[block].lsn != lsn))
			return 0;
		lsn = entry->rows->blocks[block].lsn;
	}
	return lsn;
}

size_t scan_next_visits(Scan *scan, uint16_t table, BlockVisit *visits, size_t most)
{
	size_t count = 0;

	if (scan->cache_only && scan->chunk_count == 0)
		return 0;
	while (count < most && scan->next_block < scan->blocks) {
		BlockVisit visit = {.block = scan->next_block, .table = table};

		if (scan->chunk_count > 0) {
			uint32_t index = visit.block / CHUNK_BLOCKS;
			uint32_t block = visit.block % CHUNK_BLOCKS;
			const ChunkScan *chunk = &scan->chunks[index];

			if (block_set_has(&chunk->from_cache, block)) {
				scan->next_block += block_set_next(&chunk->from_cache, block, false) - block;
				continue;
			}
			visit.cacheable = block_set_has(&chunk->all_visible, block);
			visit.cached_lsn = visit.cacheable ? cached_lsn(scan, index, block) : 0;
		}
		if (visit.cacheable || !scan->cache_only)
			visits[count++] = visit;
		scan->next_block++;
	}
	return count;
}

static bool record_cacheable(Scan *scan, const BlockReport *found, const EngineBatch *batch, uint32_t first_row)
{
	uint32_t index = found->block / CHUNK_BLOCKS;
	uint32_t block = found->block % CHUNK_BLOCKS;
	ChunkScan *chunk = index < scan->chunk_count ? &scan->chunks[index] : NULL;

	if (!chunk || !block_set_has(&chunk->all_visible, block) || block_set_has(&chunk->from_cache, block) ||
	    block_set_has(&chunk->loaded, block))
		return false;
	if (found->outcome == BLOCK_UNCHANGED) {
		if (found->lsn == 0 || found->lsn != cached_lsn(scan, index, block))
			return false;
		block_set_add(&chunk->from_cache, block);
		scan->hit = true;
	} else if (scan->keeps_loads) {
		if (!chunk->loads)
			chunk->loads = service_allocate(chunk->blocks, sizeof(LoadedBlock));
		chunk->loads[block] = (LoadedBlock){batch, found->lsn, first_row, found->rows};
		block_set_add(&chunk->loaded, block);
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

bool scan_record(Scan *scan, const BlockReport *reports, size_t count, const EngineBatch *batch, JobReport *report)
{
	uint32_t first_row = 0;

	for (const BlockReport *found = reports; found < reports + count; first_row += found->rows, found++) {
		if (found->block >= scan->next_block)
			return false;
		if (found->outcome != BLOCK_READ && !record_cacheable(scan, found, batch, first_row))
			return false;
		if (found->outcome == BLOCK_UNCHANGED) {
			report->cached_blocks++;
			report->rechecked_blocks++;
		} else
			report->heap_blocks++;
		report->invisible_blocks -= is_empty_and_invisible(scan, found);
		report->cache_was_full |= found->outcome == BLOCK_LOADED && !scan->keeps_loads;
	}
	return true;
}

/* Blocks that are neighbours, and all proved, are neighbours in every column's rows too. */
static EngineStatus add_cached_stretch(const Scan *scan, uint32_t chunk, uint32_t first, uint32_t end,
                                       EngineCall *call, EngineJob *job)
{
	Vector vectors[MAX_INPUT_COLUMNS];
	uint32_t rows = 0;

	for (int column = 0; column < scan->columns; column++) {
		const ChunkRows *stored = scan_entry(scan, chunk, column)->rows;
		uint32_t column_rows = stored->blocks[end].first_row - stored->blocks[first].first_row;

		if (column > 0 && column_rows != rows) {
			snprintf(call->error, sizeof(call->error), "cached columns disagree on the rows of a block");
			return ENGINE_FAILED;
		}
		rows = column_rows;
		if (rows > 0)
			vectors[column] = vector_from_row(&stored->vector, stored->blocks[first].first_row);
	}
	return job_add_slice(job, vectors, rows);
}

EngineStatus scan_add_cached_rows(const Scan *scan, EngineCall *call, EngineJob *job)
{
	for (uint32_t chunk = 0; chunk < scan->chunk_count; chunk++) {
		const BlockSet *cached = &scan->chunks[chunk].from_cache;

		for (uint32_t first, end = 0; (first = block_set_next(cached, end, true)) < CHUNK_BLOCKS;) {
			EngineStatus status;

			end = block_set_next(cached, first, false);
			status = add_cached_stretch(scan, chunk, first, end, call, job);
			if (status != ENGINE_OK)
				return status;
		}
	}
	return ENGINE_OK;
}

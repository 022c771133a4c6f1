/*
 * Turns what a scan proved into new cache entries, stamped with the map LSN that it read.
 *
 * An entry holds only blocks that this scan took from the cache or loaded. No other block is carried to the new
 * stamp, not even one whose bit is clear: a slower reader may hold the same LSN with that bit still set.
 */
#include <stdlib.h>
#include <string.h>

#include "service/budget.h"
#include "service/service.h"
#include "service/cache/table_scan.h"

/* Collects a chunk's rows as few slices: rows that follow on in the same vector extend the open one. */
typedef struct Gatherer {
	SliceList slices;
	const Vector *source;
	uint32_t first_row;
	uint32_t rows;
	EngineStatus status;
} Gatherer;

static void close_slice(Gatherer *gatherer)
{
	if (gatherer->rows > 0 && gatherer->status == ENGINE_OK) {
		Vector vector = vector_from_row(gatherer->source, gatherer->first_row);

		gatherer->status = slice_list_add(&gatherer->slices, &service_engine->memory, &vector, gatherer->rows);
	}
	gatherer->rows = 0;
}

static void gather(Gatherer *gatherer, const Vector *source, uint32_t first_row, uint32_t rows)
{
	if (source != gatherer->source || first_row != gatherer->first_row + gatherer->rows) {
		close_slice(gatherer);
		gatherer->source = source;
		gatherer->first_row = first_row;
	}
	gatherer->rows += rows;
}

static EngineStatus copy_rows(EngineCall *call, const Input *input, ChunkRows *target)
{
	ValueRange range = input_range(input, 0);
	size_t rows = input_rows(input);
	EngineStatus status;
	void *memory;

	if (rows == 0)
		return ENGINE_OK;
	target->bytes = vector_bytes(&range, rows);
	target->held = budget_hold(target->bytes);
	if (!target->held)
		return ENGINE_OUT_OF_MEMORY;
	status = service_engine->ops->allocate(service_engine, call, target->bytes, &memory);
	if (status != ENGINE_OK)
		return status;
	target->vector = vector_at(memory, &range, rows);
	return service_engine->ops->concatenate(service_engine, call, input, &target->vector);
}

/* The rows that the scan kept from the old entry, and those that it loaded. */
static EngineStatus build_rows(const ChunkScan *chunk, int column, const CacheEntry *old, EngineCall *call,
                               ChunkRows **built)
{
	ChunkRows *rows = service_allocate(1, sizeof(ChunkRows) + (chunk->blocks + 1) * sizeof(CachedBlock));
	Gatherer gatherer = {.slices = {.input = {.columns = 1}}};

	rows->references = 1;
	for (uint32_t block = 0; block < chunk->blocks; block++) {
		uint32_t count = 0;

		if (block_set_has(&chunk->loaded, block)) {
			const LoadedBlock *load = &chunk->loads[block];

			count = load->rows;
			rows->blocks[block].lsn = load->lsn;
			if (count > 0)
				gather(&gatherer, &load->batch->vectors[column], load->first_row, count);
		} else if (block_set_has(&chunk->from_cache, block)) {
			const CachedBlock *kept = &old->rows->blocks[block];

			count = kept[1].first_row - kept->first_row;
			rows->blocks[block].lsn = kept->lsn;
			gather(&gatherer, &old->rows->vector, kept->first_row, count);
		}
		rows->blocks[block + 1].first_row = rows->blocks[block].first_row + count;
	}
	close_slice(&gatherer);
	if (gatherer.status == ENGINE_OK)
		gatherer.status = copy_rows(call, &gatherer.slices.input, rows);
	slice_list_clear(&gatherer.slices, &service_engine->memory);
	if (gatherer.status == ENGINE_OK)
		*built = rows;
	else
		cache_release_rows(rows);
	return gatherer.status;
}

static CacheEntry *new_entry(const ChunkScan *chunk, ChunkRows *rows, bool with_loads)
{
	CacheEntry *entry = service_allocate(1, sizeof(CacheEntry));

	entry->references = 1;
	entry->map_lsn = chunk->map_lsn;
	entry->rows = rows;
	for (int word = 0; word < BLOCK_SET_WORDS; word++)
		entry->proved.words[word] = chunk->from_cache.words[word] | (with_loads ? chunk->loaded.words[word] : 0);
	for (uint32_t first, end = 0; (first = block_set_next(&entry->proved, end, true)) < CHUNK_BLOCKS;) {
		end = block_set_next(&entry->proved, first, false);
		entry->row_count += rows->blocks[end].first_row - rows->blocks[first].first_row;
	}
	return entry;
}

/* Sets *rows_cached to the rows that the chunk's entry now has. Without room for the loads, it only restamps. */
static EngineStatus publish_entry(const Scan *scan, uint32_t index, int column, EngineCall *call,
                                  uint64_t *rows_cached)
{
	const ChunkScan *chunk = &scan->chunks[index];
	CacheEntry *old = scan_entry(scan, index, column);
	EngineStatus status = ENGINE_OK;
	CacheEntry *entry = NULL;
	ChunkRows *rows = NULL;

	*rows_cached = 0;
	if (chunk->loads)
		status = build_rows(chunk, column, old, call, &rows);
	if (rows)
		entry = new_entry(chunk, rows, true);
	else if (!old)
		return status;
	else if (old->map_lsn == chunk->map_lsn && memcmp(&old->proved, &chunk->from_cache, sizeof(BlockSet)) == 0) {
		*rows_cached = old->row_count;
		return status;
	} else if (block_set_size(&chunk->from_cache) > 0) {
		old->rows->references++;
		entry = new_entry(chunk, old->rows, false);
	} else if (block_set_size(&chunk->all_visible) > 0)
		return status; /* for want of another column, this scan proved nothing; the old entry is still true */

	*rows_cached = entry ? entry->row_count : 0;
	cache_publish(scan->cached_columns[column], index, entry);
	return status;
}

EngineStatus scan_publish(const Scan *scan, EngineCall *call, JobReport *report)
{
	for (uint32_t chunk = 0; chunk < scan->chunk_count; chunk++) {
		uint64_t rows_in_all = UINT64_MAX;

		for (int column = 0; column < scan->columns; column++) {
			uint64_t rows;
			EngineStatus status = publish_entry(scan, chunk, column, call, &rows);

			if (status == ENGINE_OUT_OF_MEMORY)
				report->cache_was_full = true;
			else if (status != ENGINE_OK)
				return status;
			rows_in_all = rows < rows_in_all ? rows : rows_in_all;
		}
		report->cached_rows += rows_in_all;
		if (call_is_cancelled(call))
			return ENGINE_CANCELLED;
	}
	return ENGINE_OK;
}

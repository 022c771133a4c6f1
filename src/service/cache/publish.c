/*
 * Turns what a scan proved into new cache entries, stamped with the map LSN that it read.
 *
 * An entry holds only blocks that this scan loaded or proved current in that column. No other block is carried to
 * the new stamp, not even one whose bit is clear: a slower reader may hold the same LSN with that bit still set.
 * Each such entry is true by itself, so a scan that is too large for memory publishes more than once.
 */
#include "service/cache/table_scan.h"
#include "service/service.h"

/* One column in one chunk, and where its next entry's blocks can come from. */
typedef struct Draft {
	const Scan *scan;
	const ChunkScan *chunk;
	int column;
	const CacheEntry *pinned;
	const CacheEntry *published;
	BlockSet standing; /* the pinned entry's blocks that the scan has proved current */
} Draft;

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

/* An entry with the scan's own stamp needs no other column's help to prove its blocks. */
static void find_standing_blocks(Draft *draft)
{
	const ChunkScan *chunk = draft->chunk;
	bool same_stamp = draft->pinned && draft->pinned->map_lsn == chunk->map_lsn;

	draft->standing = same_stamp ? chunk->all_visible : chunk->from_cache;
	if (scan_column_is_kept(draft->scan, draft->column))
		block_set_unite(&draft->standing, &chunk->supplemented);
	entry_intersect(draft->pinned, &draft->standing);
}

/* NULL unless the page supplied this column, in a batch that the job still has. */
static const LoadedBlock *load_of(const Draft *draft, uint32_t block)
{
	const ChunkScan *chunk = draft->chunk;

	if (!chunk->loads || !chunk->loads[block].is_loaded ||
	    (scan_column_is_kept(draft->scan, draft->column) && block_set_has(&chunk->supplemented, block)))
		return NULL;
	return &chunk->loads[block];
}

static bool has_new_blocks(const Draft *draft)
{
	for (uint32_t block = 0; (draft->chunk->loads || draft->published) && block < draft->chunk->blocks; block++)
		if (load_of(draft, block) ||
		    (draft->published && block_set_has(&draft->standing, block) && !entry_has(draft->published, block)))
			return true;
	return false;
}

/* Adds a block from its newest source to the rows being built. False if it has none. */
static bool copy_block(const Draft *draft, uint32_t block, Gatherer *gatherer, ChunkRows *rows)
{
	const LoadedBlock *load = load_of(draft, block);
	const CacheEntry *entry = entry_has(draft->published, block)       ? draft->published
	                          : block_set_has(&draft->standing, block) ? draft->pinned
	                                                                   : NULL;
	uint32_t count = load ? load->rows : entry ? entry_rows(entry, block, block + 1) : 0;
	bool has_values = count > 0 && draft->scan->job_columns > 0;

	rows->blocks[block].lsn = load ? load->lsn : entry ? entry_lsn(entry, block) : 0;
	rows->blocks[block + 1].first_row = rows->blocks[block].first_row + count;
	if (has_values && load)
		gather(gatherer, &load->batch->vectors[draft->column],
		       scan_batch_row(draft->scan, draft->column, load->place), count);
	else if (has_values && entry)
		gather(gatherer, &entry->rows->vector, entry->rows->blocks[block].first_row, count);
	return load || entry;
}

static EngineStatus build_entry(const Draft *draft, EngineCall *call, CacheEntry **entry)
{
	ChunkRows *rows = chunk_rows_create(draft->chunk->blocks);
	Gatherer gatherer = {.slices = {.input = {.columns = 1}}};
	BlockSet proved = {0};

	for (uint32_t block = 0; block < draft->chunk->blocks; block++)
		if (copy_block(draft, block, &gatherer, rows))
			block_set_add(&proved, block);
	close_slice(&gatherer);
	if (gatherer.status == ENGINE_OK)
		gatherer.status = chunk_rows_store(rows, call, &gatherer.slices.input);
	if (gatherer.status == ENGINE_OK)
		*entry = entry_create(rows, draft->chunk->map_lsn, &proved);
	slice_list_clear(&gatherer.slices, &service_engine->memory);
	chunk_rows_release(rows);
	return gatherer.status;
}

static void publish(const ColumnScan *column, uint32_t index, CacheEntry *entry)
{
	CacheEntry *earlier = column->published[index];

	column->published[index] = entry;
	cache_publish(column->cached, index, entry_share(entry));
	entry_release(earlier);
}

/* For a column with nothing new, or no room for it. Returns the rows that the scan leaves proved. */
static uint32_t restamp(const Draft *draft, const ColumnScan *column, uint32_t index)
{
	uint32_t standing = block_set_size(&draft->standing);

	if (!draft->pinned)
		return 0;
	if (draft->pinned->map_lsn == draft->chunk->map_lsn && standing == draft->pinned->block_count)
		return draft->pinned->row_count;
	if (standing > 0) {
		publish(column, index, entry_create(draft->pinned->rows, draft->chunk->map_lsn, &draft->standing));
		return column->published[index]->row_count;
	}
	/* If other columns kept this scan from proving anything, the old entry is still true. */
	if (block_set_size(&draft->chunk->all_visible) == 0)
		publish(column, index, NULL);
	return 0;
}

/* Sets *rows_cached, which means something only in the scan's last publication. */
static EngineStatus publish_column(const Scan *scan, uint32_t index, int c, bool is_last, EngineCall *call,
                                   uint32_t *rows_cached)
{
	const ColumnScan *column = &scan->columns[c];
	EngineStatus status = ENGINE_OK;
	CacheEntry *entry = NULL;
	Draft draft = {scan, &scan->chunks[index], c, column->pinned[index], column->published[index]};

	find_standing_blocks(&draft);
	if (column->cached && has_new_blocks(&draft))
		status = build_entry(&draft, call, &entry);
	if (entry)
		publish(column, index, entry);
	if (column->published[index])
		*rows_cached = column->published[index]->row_count;
	else
		*rows_cached = is_last ? restamp(&draft, column, index) : 0;
	return status;
}

static EngineStatus publish_chunk(const Scan *scan, uint32_t index, bool is_last, EngineCall *call,
                                  JobReport *report)
{
	const ChunkScan *chunk = &scan->chunks[index];
	uint32_t rows_in_all = UINT32_MAX;

	if (chunk->is_untouched)
		rows_in_all = entry_rows(scan->columns[0].pinned[index], 0, chunk->blocks);
	for (int c = 0; !chunk->is_untouched && c < scan->column_count; c++) {
		uint32_t rows;
		EngineStatus status = publish_column(scan, index, c, is_last, call, &rows);

		if (status == ENGINE_OUT_OF_MEMORY)
			report->cache_was_full = true;
		else if (status != ENGINE_OK)
			return status;
		if (call_is_cancelled(call))
			return ENGINE_CANCELLED;
		rows_in_all = rows < rows_in_all ? rows : rows_in_all;
	}
	report->cached_rows += is_last ? rows_in_all : 0;
	return ENGINE_OK;
}

EngineStatus scan_publish_loads(Scan *scan, EngineCall *call, JobReport *report)
{
	EngineStatus status = ENGINE_OK;

	for (uint32_t index = 0; index < scan->chunk_count && status == ENGINE_OK; index++)
		if (scan->chunks[index].loads)
			status = publish_chunk(scan, index, false, call, report);
	scan_limit_loads(scan, 0);
	return status;
}

EngineStatus scan_publish(Scan *scan, EngineCall *call, JobReport *report)
{
	EngineStatus status = ENGINE_OK;

	for (uint32_t index = 0; index < scan->chunk_count && status == ENGINE_OK; index++)
		status = publish_chunk(scan, index, true, call, report);
	scan_limit_loads(scan, 0);
	return status;
}

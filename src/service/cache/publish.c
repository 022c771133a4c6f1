/*
 * Turns what a scan proved into new cache entries, stamped with its viewpoint and its copy of the map.
 *
 * An entry holds only blocks that this scan loaded or proved current in that column. No other block is carried to
 * the new stamp, which would hide the change that it is suspected of. Each such entry is true by itself, so a scan
 * that is too large for memory publishes more than once.
 */
#include "service/cache/table_scan.h"
#include "service/service.h"

/*
 * A patch is cheap to make, but each block in it cuts the base into one more slice for every query. Past this many
 * blocks, or this part of a small chunk, the two are folded into a new base.
 */
#define MOST_PATCHED_BLOCKS 128
#define LEAST_BLOCKS_PER_PATCHED 4

/* One column in one chunk, and where its next entry's blocks come from. No block is in two of the sets. */
typedef struct Draft {
	const Scan *scan;
	const ChunkScan *chunk;
	int column;
	const CacheEntry *pinned;
	const CacheEntry *published;
	BlockSet loaded;   /* the page supplied this column, in a batch that the job still has */
	BlockSet earlier;  /* this scan has published them before */
	BlockSet standing; /* the pinned entry has them, and the scan has proved them current */
} Draft;

/* Collects a chunk's rows as few slices: rows that follow on in the same vector extend the open one. */
typedef struct Gatherer {
	ChunkRows *target;
	uint32_t slots_filled;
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

/* Fills the next slot. The caller gathers its values. */
static void fill_slot(Gatherer *gatherer, uint32_t block, uint64_t lsn, uint64_t xid, uint32_t rows)
{
	ChunkRows *target = gatherer->target;
	CachedBlock *slot = &target->blocks[gatherer->slots_filled];

	if (target->patched)
		target->patched[gatherer->slots_filled] = block;
	gatherer->slots_filled++;
	slot->lsn = lsn;
	slot->xid = xid;
	slot[1].first_row = slot->first_row + rows;
	target->newest_xid = xid > target->newest_xid ? xid : target->newest_xid;
}

/* A base has a slot for every block, even for those that it lacks. */
static void leave_empty_until(Gatherer *gatherer, uint32_t end)
{
	while (!gatherer->target->patched && gatherer->slots_filled < end)
		fill_slot(gatherer, gatherer->slots_filled, 0, 0, 0);
}

static void copy_load(const Draft *draft, uint32_t block, Gatherer *gatherer)
{
	const LoadedBlock *load = loads_find(draft->chunk->loads, block);

	fill_slot(gatherer, block, load->lsn, load->xid, load->rows);
	if (load->rows > 0 && draft->scan->job_columns > 0)
		gather(gatherer, &load->batch->vectors[draft->column],
		       scan_batch_row(draft->scan, draft->column, load->place), load->rows);
}

static void copy_cached(const Draft *draft, const CacheEntry *entry, BlockRun run, Gatherer *gatherer)
{
	while (run.first < run.end) {
		RowSpan span = entry_span(entry, run.first, run.end);
		const CachedBlock *blocks = span.rows->blocks;

		for (uint32_t slot = span.first; slot < span.end; slot++)
			fill_slot(gatherer, run.first++, blocks[slot].lsn, blocks[slot].xid,
			          blocks[slot + 1].first_row - blocks[slot].first_row);
		if (span_rows(span) > 0 && draft->scan->job_columns > 0)
			gather(gatherer, &span.rows->vector, blocks[span.first].first_row, span_rows(span));
	}
}

static void copy_run(const Draft *draft, BlockRun run, Gatherer *gatherer)
{
	leave_empty_until(gatherer, run.first);
	while (run.first < run.end)
		if (block_set_has(&draft->loaded, run.first))
			copy_load(draft, run.first++, gatherer);
		else {
			bool is_earlier = block_set_has(&draft->earlier, run.first);
			uint32_t end = block_set_next(is_earlier ? &draft->earlier : &draft->standing, run.first, false);
			BlockRun part = {run.first, end < run.end ? end : run.end};

			copy_cached(draft, is_earlier ? draft->published : draft->pinned, part, gatherer);
			run.first = part.end;
		}
}

/* Makes a patch for `base` of these blocks, or without one a new base. The caller releases it, even on failure. */
static EngineStatus build_rows(const Draft *draft, const BlockSet *blocks, const ChunkRows *base, EngineCall *call,
                               ChunkRows **rows)
{
	uint32_t chunk_blocks = draft->chunk->view.blocks;
	uint32_t slots = base ? block_set_size(blocks) : chunk_blocks;
	size_t owner_bytes =
	    entry_overhead(chunk_blocks, draft->chunk->view.viewpoint) + (size_t)slots * WATCH_BYTES_PER_BLOCK;
	Gatherer gatherer = {chunk_rows_create(slots, base != NULL), .slices = {.input = {.columns = 1}}};

	for (BlockRun run = {0}; block_set_next_run(blocks, &run);)
		copy_run(draft, run, &gatherer);
	leave_empty_until(&gatherer, slots);
	close_slice(&gatherer);
	if (gatherer.status == ENGINE_OK)
		gatherer.status = chunk_rows_store(gatherer.target, call, &gatherer.slices.input, owner_bytes, base);
	slice_list_clear(&gatherer.slices, &service_engine->memory);
	*rows = gatherer.target;
	return gatherer.status;
}

/* Returns a base that lacks few of the proved blocks, with those in `lacking`; or NULL, with all of them. */
static ChunkRows *choose_base(const Draft *draft, const BlockSet *proved, BlockSet *lacking)
{
	const CacheEntry *latest = draft->published ? draft->published : draft->pinned;
	uint32_t count;

	*lacking = *proved;
	block_set_subtract(lacking, draft->published ? &draft->earlier : &draft->standing);
	entry_list_patched(latest, lacking);
	block_set_intersect(lacking, proved);
	count = block_set_size(lacking);
	if (latest && count <= MOST_PATCHED_BLOCKS && count * LEAST_BLOCKS_PER_PATCHED <= block_set_size(proved))
		return latest->base;
	*lacking = *proved;
	return NULL;
}

static EngineStatus build_entry(const Draft *draft, EngineCall *call, CacheEntry **entry)
{
	const ChunkView *view = &draft->chunk->view;
	BlockSet proved = draft->loaded;
	EngineStatus status;
	BlockSet to_copy;
	ChunkRows *base;
	ChunkRows *rows;

	block_set_unite(&proved, &draft->earlier);
	block_set_unite(&proved, &draft->standing);
	base = choose_base(draft, &proved, &to_copy);
	status = build_rows(draft, &to_copy, base, call, &rows);
	if (status == ENGINE_OK)
		*entry = entry_create(base ? base : rows, base ? rows : NULL, &proved, view->viewpoint, &view->map);
	chunk_rows_release(rows);
	return status;
}

static void find_standing_blocks(Draft *draft)
{
	const ChunkScan *chunk = draft->chunk;

	if (!draft->pinned)
		return;
	/* A column needs no other's help to keep its blocks, and must not lose them if the others do not fit. */
	if (draft->scan->column_count > 1 && !chunk->is_untouched) {
		block_set_fill(&draft->standing, chunk->view.blocks);
		keep_eligible(draft->pinned, &chunk->view, &draft->standing);
		keep_unchanged(draft->pinned, &chunk->view, &draft->standing);
	}
	block_set_unite(&draft->standing, &chunk->from_cache);
	if (scan_column_is_kept(draft->scan, draft->column))
		block_set_unite(&draft->standing, &chunk->supplemented);
}

static void find_sources(Draft *draft)
{
	const ChunkScan *chunk = draft->chunk;

	if (chunk->loads)
		draft->loaded = chunk->loads->blocks;
	if (scan_column_is_kept(draft->scan, draft->column))
		block_set_subtract(&draft->loaded, &chunk->supplemented);
	block_set_fill(&draft->earlier, chunk->view.blocks);
	entry_intersect(draft->published, &draft->earlier);
	block_set_subtract(&draft->earlier, &draft->loaded);
	find_standing_blocks(draft);
	block_set_subtract(&draft->standing, &draft->loaded);
	block_set_subtract(&draft->standing, &draft->earlier);
}

static bool has_new_blocks(const Draft *draft)
{
	return block_set_size(&draft->loaded) > 0 || (draft->published && block_set_size(&draft->standing) > 0);
}

static void publish(const ColumnScan *column, const ChunkView *view, CacheEntry *entry)
{
	CacheEntry *earlier = column->published[view->index];

	column->published[view->index] = entry;
	cache_publish(column->cached, view->index, entry_share(entry), view->viewpoint->xmax);
	entry_release(earlier);
}

/* For a column with nothing new, or no room for it. */
static void restamp(const Draft *draft, const ColumnScan *column)
{
	const ChunkView *view = &draft->chunk->view;
	const CacheEntry *pinned = draft->pinned;
	CacheEntry *entry = NULL;

	if (block_set_size(&draft->standing) > 0)
		entry = entry_create(pinned->base, pinned->patch, &draft->standing, view->viewpoint, &view->map);
	publish(column, view, entry);
}

/* Whether a new stamp would serve later scans no better than the one that the entry has. */
static bool is_fresh(const Scan *scan, const ChunkScan *chunk, const CacheEntry *entry)
{
	return chunk->is_untouched && entry->block_count == chunk->view.blocks &&
	       entry->map_lsn == chunk->view.map.lsn && entry->position >= scan->changes_known_from;
}

static EngineStatus publish_column(const Scan *scan, const ChunkScan *chunk, int c, bool is_last, EngineCall *call)
{
	const ColumnScan *column = &scan->columns[c];
	Draft draft = {scan, chunk, c, column->pinned[chunk->view.index], column->published[chunk->view.index]};
	EngineStatus status = ENGINE_OK;
	CacheEntry *entry = NULL;

	find_sources(&draft);
	if (has_new_blocks(&draft))
		status = build_entry(&draft, call, &entry);
	if (entry)
		publish(column, &chunk->view, entry);
	else if (is_last && draft.pinned && !draft.published)
		restamp(&draft, column);
	return status;
}

/* The rows that the scan leaves proved in a column. */
static uint32_t rows_left_cached(const ColumnScan *column, uint32_t index, bool was_left_alone)
{
	const CacheEntry *entry = was_left_alone ? column->pinned[index] : column->published[index];

	return entry ? entry->row_count : 0;
}

static EngineStatus publish_chunk(const Scan *scan, uint32_t index, bool is_last, EngineCall *call,
                                  JobReport *report)
{
	const ChunkScan *chunk = &scan->chunks[index];
	uint32_t rows_in_all = UINT32_MAX;

	for (int c = 0; c < scan->column_count; c++) {
		const ColumnScan *column = &scan->columns[c];
		bool leave_alone = !column->cached || is_fresh(scan, chunk, column->pinned[index]) ||
		                   entry_is_later(column->pinned[index], chunk->view.viewpoint->xmax);
		EngineStatus status = leave_alone ? ENGINE_OK : publish_column(scan, chunk, c, is_last, call);
		uint32_t rows = rows_left_cached(column, index, leave_alone);

		if (status == ENGINE_OUT_OF_MEMORY)
			report->cache_was_full = true;
		else if (status != ENGINE_OK)
			return status;
		if (!leave_alone && call_is_cancelled(call))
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

/*
 * Lends a job a scan's rows as slices: runs of blocks whose rows lie side by side in every column's vector, be that
 * a base, a patch or a batch. Nothing is copied. Cached zones whose ranges rule out the job's filter are left out.
 */
#include <stdio.h>
#include <stdlib.h>

#include "service/cache/table_scan.h"
#include "service/service.h"

/* Scattered changes in a wide table make very many slices. Past this, the job counts those that it has so far. */
#define MOST_SLICE_LIST_BYTES ((size_t)64 << 20)

typedef struct Slicer {
	const Scan *scan;
	EngineCall *call;
	EngineJob *job;
	Vector *vectors;    /* of the next slice */
	RowSpan *spans;     /* and where they lie, by cached column */
	ValueRange *ranges; /* room for one per column; NULL unless zones may be skipped */
	uint64_t skipped_blocks;
} Slicer;

static EngineStatus add_slice(const Slicer *slicer, uint32_t rows)
{
	EngineStatus status = job_add_slice(slicer->job, slicer->vectors, rows);
	size_t slice_bytes = slicer->scan->job_columns * sizeof(Vector) + sizeof(uint32_t);

	if (status == ENGINE_OK && slicer->job->pending.input.slices * slice_bytes > MOST_SLICE_LIST_BYTES)
		status = job_fold(slicer->job, slicer->call);
	return status;
}

/* Takes one column of the next slice from the cache. The rule makes the rows line up, and this checks the rule. */
static EngineStatus take_cached(const Slicer *slicer, int column, RowSpan span, uint32_t rows)
{
	if (span_rows(span) != rows) {
		snprintf(slicer->call->error, sizeof(slicer->call->error), "columns disagree on the rows of a block");
		return ENGINE_FAILED;
	}
	if (rows > 0)
		slicer->vectors[column] = span_vector(span);
	return ENGINE_OK;
}

/* Of that many blocks, from one that is numbered within its table. */
static RowSpan span_from(const Scan *scan, int column, uint32_t first, uint32_t blocks)
{
	uint32_t block = first % CHUNK_BLOCKS;

	return entry_span(scan->columns[column].pinned[first / CHUNK_BLOCKS], block, block + blocks);
}

/* Whether a report's rows follow those of the report before it, in every column. */
static bool continues_slice(const Scan *scan, const BlockReport *report)
{
	if (report->outcome != BLOCK_SUPPLEMENTED)
		return report[-1].outcome != BLOCK_SUPPLEMENTED;
	if (report[-1].outcome != BLOCK_SUPPLEMENTED || report->block != report[-1].block + 1 ||
	    report->block % CHUNK_BLOCKS == 0)
		return false;
	for (int c = 0; c < scan->job_columns; c++)
		if (scan_column_is_kept(scan, c)) {
			RowSpan both = span_from(scan, c, report[-1].block, 2);

			if (both.end - both.first < 2)
				return false;
		}
	return true;
}

static EngineStatus add_reported_slice(const Slicer *slicer, const EngineBatch *batch, BatchPlace place,
                                       const BlockReport *first, uint32_t blocks, uint32_t rows)
{
	EngineStatus status = ENGINE_OK;

	for (int c = 0; c < slicer->scan->job_columns && status == ENGINE_OK; c++)
		if (first->outcome == BLOCK_SUPPLEMENTED && scan_column_is_kept(slicer->scan, c))
			status = take_cached(slicer, c, span_from(slicer->scan, c, first->block, blocks), rows);
		else if (rows > 0)
			slicer->vectors[c] = vector_from_row(&batch->vectors[c], scan_batch_row(slicer->scan, c, place));
	return status == ENGINE_OK ? add_slice(slicer, rows) : status;
}

EngineStatus scan_add_batch_rows(const Scan *scan, const BatchHeader *header, const EngineBatch *batch,
                                 EngineCall *call, EngineJob *job)
{
	Slicer slicer = {scan, call, job, service_allocate(scan->job_columns, sizeof(Vector))};
	const BlockReport *report = batch_reports(header);
	const BlockReport *end = report + header->reports;
	EngineStatus status = ENGINE_OK;

	for (BatchPlace place = {0}; report < end && status == ENGINE_OK;) {
		const BlockReport *first = report;
		BatchPlace start = place;

		do
			batch_place_advance(&place, report++);
		while (report < end && continues_slice(scan, report));
		status = add_reported_slice(&slicer, batch, start, first, report - first, place.row - start.row);
	}
	free(slicer.vectors);
	return status;
}

static EngineStatus add_spans(const Slicer *slicer)
{
	uint32_t rows = span_rows(slicer->spans[0]);
	EngineStatus status = ENGINE_OK;

	for (int c = 0; c < slicer->scan->job_columns && status == ENGINE_OK; c++)
		status = take_cached(slicer, c, slicer->spans[c], rows);
	return status == ENGINE_OK ? add_slice(slicer, rows) : status;
}

/* Whether the filter rules out the spans, which are then counted as skipped. */
static bool skip_spans(Slicer *slicer)
{
	for (int c = 0; slicer->ranges && c < slicer->scan->job_columns; c++)
		slicer->ranges[c] = span_range(slicer->spans[c]);
	if (!slicer->ranges || job_may_select(slicer->job, slicer->ranges))
		return false;
	slicer->skipped_blocks += slicer->spans[0].end - slicer->spans[0].first;
	return true;
}

/* Points the spans, which lie in bases, at other blocks. */
static Slicer *aim(Slicer *slicer, BlockRun run)
{
	for (int c = 0; c < slicer->scan->column_count; c++) {
		slicer->spans[c].first = run.first;
		slicer->spans[c].end = run.end;
	}
	return slicer;
}

/* The blocks in the smallest zone of any column. */
static uint32_t finest_zone(const Slicer *slicer)
{
	int bits = slicer->spans[0].rows->zone_bits;

	for (int c = 1; c < slicer->scan->column_count; c++)
		if (slicer->spans[c].rows->zone_bits < bits)
			bits = slicer->spans[c].rows->zone_bits;
	return 1U << bits;
}

/* Adds each run of zones that may hold a selected row as one slice. */
static EngineStatus add_selected_zones(Slicer *slicer, BlockRun blocks)
{
	uint32_t zone_blocks = finest_zone(slicer);
	BlockRun run = {blocks.first, blocks.first};
	EngineStatus status = ENGINE_OK;

	if (skip_spans(aim(slicer, blocks)))
		return status;
	while (run.end < blocks.end && status == ENGINE_OK) {
		uint32_t zone_end = (run.end / zone_blocks + 1) * zone_blocks;
		BlockRun zone = {run.end, zone_end < blocks.end ? zone_end : blocks.end};

		if (skip_spans(aim(slicer, zone))) {
			status = add_spans(aim(slicer, run));
			run.first = zone.end;
		}
		run.end = zone.end;
	}
	return status == ENGINE_OK ? add_spans(aim(slicer, run)) : status;
}

/* For blocks that every column has in its base. */
static EngineStatus add_unpatched(Slicer *slicer, uint32_t index, const BlockSet *blocks)
{
	EngineStatus status = ENGINE_OK;

	for (BlockRun run = {0}; status == ENGINE_OK && block_set_next_run(blocks, &run);) {
		for (int c = 0; c < slicer->scan->column_count; c++)
			slicer->spans[c].rows = slicer->scan->columns[c].pinned[index]->base;
		status = slicer->ranges ? add_selected_zones(slicer, run) : add_spans(aim(slicer, run));
	}
	return status;
}

/* Lengthens the spans by a block, if its rows come next in every column. */
static bool extend_spans(const Slicer *slicer, uint32_t index, uint32_t block)
{
	for (int c = 0; c < slicer->scan->column_count; c++) {
		RowSpan next = entry_span(slicer->scan->columns[c].pinned[index], block, block + 1);

		if (next.rows != slicer->spans[c].rows || next.first != slicer->spans[c].end)
			return false;
	}
	for (int c = 0; c < slicer->scan->column_count; c++)
		slicer->spans[c].end++;
	return true;
}

/* For the other blocks. Where the columns are patched alike, scattered blocks make one slice. */
static EngineStatus add_patched(Slicer *slicer, uint32_t index, const BlockSet *blocks)
{
	EngineStatus status = ENGINE_OK;

	for (uint32_t block = block_set_next(blocks, 0, true); block < CHUNK_BLOCKS && status == ENGINE_OK;) {
		for (int c = 0; c < slicer->scan->column_count; c++)
			slicer->spans[c] = entry_span(slicer->scan->columns[c].pinned[index], block, block + 1);
		do
			block = block_set_next(blocks, block + 1, true);
		while (block < CHUNK_BLOCKS && extend_spans(slicer, index, block));
		if (!skip_spans(slicer))
			status = add_spans(slicer);
	}
	return status;
}

static bool has_patch(const Scan *scan, uint32_t index)
{
	for (int c = 0; c < scan->column_count; c++)
		if (scan->columns[c].pinned[index] && scan->columns[c].pinned[index]->patch)
			return true;
	return false;
}

static EngineStatus add_patched_chunk(Slicer *slicer, uint32_t index)
{
	BlockSet unpatched = slicer->scan->chunks[index].from_cache;
	BlockSet patched = {0};
	EngineStatus status;

	for (int c = 0; c < slicer->scan->column_count; c++)
		entry_list_patched(slicer->scan->columns[c].pinned[index], &patched);
	block_set_intersect(&patched, &unpatched);
	block_set_subtract(&unpatched, &patched);
	status = add_unpatched(slicer, index, &unpatched);
	return status == ENGINE_OK ? add_patched(slicer, index, &patched) : status;
}

EngineStatus scan_add_cached_rows(const Scan *scan, EngineCall *call, EngineJob *job, JobReport *report)
{
	Slicer slicer = {scan,
	                 call,
	                 job,
	                 service_allocate(scan->job_columns, sizeof(Vector)),
	                 service_allocate(scan->column_count, sizeof(RowSpan)),
	                 job_has_filter(job) ? service_allocate(scan->job_columns, sizeof(ValueRange)) : NULL};
	EngineStatus status = ENGINE_OK;

	for (uint32_t index = 0; index < scan->chunk_count && status == ENGINE_OK; index++)
		status = has_patch(scan, index) ? add_patched_chunk(&slicer, index)
		                                : add_unpatched(&slicer, index, &scan->chunks[index].from_cache);
	report->skipped_blocks += slicer.skipped_blocks;
	free(slicer.ranges);
	free(slicer.spans);
	free(slicer.vectors);
	return status;
}

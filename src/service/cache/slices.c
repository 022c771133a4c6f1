/*
 * Lends a job a scan's rows as slices: runs of neighbouring blocks, which are neighbours in every column's vector
 * too. Nothing is copied. Cached zones whose ranges rule out the job's filter are left out.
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
	Vector *vectors; /* of the next slice */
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
static EngineStatus take_cached(const Slicer *slicer, int column, uint32_t index, uint32_t first, uint32_t end,
                                uint32_t rows)
{
	const CacheEntry *entry = slicer->scan->columns[column].pinned[index];

	if (entry_rows(entry, first, end) != rows) {
		snprintf(slicer->call->error, sizeof(slicer->call->error), "columns disagree on the rows of a block");
		return ENGINE_FAILED;
	}
	if (rows > 0)
		slicer->vectors[column] = entry_vector(entry, first, end);
	return ENGINE_OK;
}

/* Whether a report's rows follow those of the report before it, in every column. */
static bool continues_slice(const BlockReport *report)
{
	if (report->outcome != BLOCK_SUPPLEMENTED)
		return report[-1].outcome != BLOCK_SUPPLEMENTED;
	return report[-1].outcome == BLOCK_SUPPLEMENTED && report->block == report[-1].block + 1 &&
	       report->block % CHUNK_BLOCKS != 0;
}

static EngineStatus add_reported_slice(const Slicer *slicer, const EngineBatch *batch, BatchPlace place,
                                       const BlockReport *first, uint32_t blocks, uint32_t rows)
{
	uint32_t block = first->block % CHUNK_BLOCKS;
	EngineStatus status = ENGINE_OK;

	for (int c = 0; c < slicer->scan->job_columns && status == ENGINE_OK; c++)
		if (first->outcome == BLOCK_SUPPLEMENTED && scan_column_is_kept(slicer->scan, c))
			status = take_cached(slicer, c, first->block / CHUNK_BLOCKS, block, block + blocks, rows);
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
		while (report < end && continues_slice(report));
		status = add_reported_slice(&slicer, batch, start, first, report - first, place.row - start.row);
	}
	free(slicer.vectors);
	return status;
}

/* The blocks in the smallest zone of any column. */
static uint32_t finest_zone(const Scan *scan, uint32_t index)
{
	int bits = scan->columns[0].pinned[index]->rows->zone_bits;

	for (int c = 1; c < scan->column_count; c++)
		if (scan->columns[c].pinned[index]->rows->zone_bits < bits)
			bits = scan->columns[c].pinned[index]->rows->zone_bits;
	return 1U << bits;
}

/* The blocks from `first` up to `end` are in every column's entry. */
typedef struct Stretch {
	uint32_t index;
	uint32_t first;
	uint32_t end;
} Stretch;

static EngineStatus add_stretch(const Slicer *slicer, Stretch stretch)
{
	uint32_t rows = entry_rows(slicer->scan->columns[0].pinned[stretch.index], stretch.first, stretch.end);
	EngineStatus status = ENGINE_OK;

	if (stretch.first == stretch.end)
		return status;
	for (int c = 0; c < slicer->scan->job_columns && status == ENGINE_OK; c++)
		status = take_cached(slicer, c, stretch.index, stretch.first, stretch.end, rows);
	return status == ENGINE_OK ? add_slice(slicer, rows) : status;
}

static bool may_select(const Slicer *slicer, Stretch stretch, ValueRange *ranges)
{
	for (int c = 0; c < slicer->scan->job_columns; c++)
		ranges[c] = entry_range(slicer->scan->columns[c].pinned[stretch.index], stretch.first, stretch.end);
	return job_may_select(slicer->job, ranges);
}

/* Adds each run of zones that may hold a selected row as one slice. `ranges` is room for a range per column. */
static EngineStatus add_selected_zones(const Slicer *slicer, Stretch stretch, ValueRange *ranges, uint64_t *skipped)
{
	uint32_t zone_blocks = finest_zone(slicer->scan, stretch.index);
	Stretch run = {stretch.index, stretch.first, stretch.first};
	EngineStatus status = ENGINE_OK;

	if (!may_select(slicer, stretch, ranges)) {
		*skipped += stretch.end - stretch.first;
		return status;
	}
	while (run.end < stretch.end && status == ENGINE_OK) {
		uint32_t zone_end = (run.end / zone_blocks + 1) * zone_blocks;
		Stretch zone = {stretch.index, run.end, zone_end < stretch.end ? zone_end : stretch.end};

		if (!may_select(slicer, zone, ranges)) {
			status = add_stretch(slicer, run);
			*skipped += zone.end - zone.first;
			run.first = zone.end;
		}
		run.end = zone.end;
	}
	return status == ENGINE_OK ? add_stretch(slicer, run) : status;
}

EngineStatus scan_add_cached_rows(const Scan *scan, EngineCall *call, EngineJob *job, JobReport *report)
{
	Slicer slicer = {scan, call, job, service_allocate(scan->job_columns, sizeof(Vector))};
	ValueRange *ranges = job_has_filter(job) ? service_allocate(scan->job_columns, sizeof(ValueRange)) : NULL;
	EngineStatus status = ENGINE_OK;

	for (uint32_t index = 0; index < scan->chunk_count; index++) {
		const BlockSet *cached = &scan->chunks[index].from_cache;
		Stretch stretch = {index};

		while (status == ENGINE_OK && (stretch.first = block_set_next(cached, stretch.end, true)) < CHUNK_BLOCKS) {
			stretch.end = block_set_next(cached, stretch.first, false);
			status = ranges ? add_selected_zones(&slicer, stretch, ranges, &report->skipped_blocks)
			                : add_stretch(&slicer, stretch);
		}
	}
	free(ranges);
	free(slicer.vectors);
	return status;
}

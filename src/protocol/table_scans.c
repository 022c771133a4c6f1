/* Checks what a request says about tables and blocks, before the service looks inside it. */
#include "protocol/table_scans.h"

const Viewpoint *read_viewpoint(Reader *reader)
{
	const Viewpoint *viewpoint = reader_take(reader, 1, sizeof(Viewpoint));

	if (!viewpoint || !reader_take(reader, viewpoint->running_count, sizeof(uint64_t)) ||
	    viewpoint->before_maps > viewpoint->after_maps)
		return NULL;
	for (uint64_t i = 1; i < viewpoint->running_count; i++)
		if (viewpoint->running[i - 1] > viewpoint->running[i])
			return NULL;
	return viewpoint;
}

bool read_table_scan(Reader *reader, int job_columns, DecodedScan *table)
{
	const TableScan *scan = reader_take(reader, 1, sizeof(TableScan));
	size_t partial = 0;
	uint32_t chunks;

	if (!scan)
		return false;
	*table = (DecodedScan){.blocks = scan->blocks};
	if (!scan->cached)
		return true;
	chunks = chunks_covering(scan->blocks);
	table->table = reader_take(reader, 1, sizeof(TableKey));
	table->keys = reader_take(reader, column_keys_for(job_columns), sizeof(ColumnKey));
	table->stamps = reader_take(reader, chunks, sizeof(ChunkStamp));
	if (!table->table || !table->keys || !table->stamps || chunks > MAX_CACHED_CHUNKS ||
	    table->table->path[sizeof(table->table->path) - 1] != '\0')
		return false;
	for (int c = 0; c < column_keys_for(job_columns); c++)
		if (job_columns > 0 ? table->keys[c].attnum <= 0 : table->keys[c].attnum != ROW_COUNT_ATTNUM)
			return false;
	for (uint32_t chunk = 0; chunk < chunks; chunk++)
		partial += table->stamps[chunk].partial != 0;
	table->partial_sets = reader_take(reader, partial, sizeof(BlockSet));
	return table->partial_sets != NULL;
}

bool block_reports_are_valid(const BlockReport *reports, size_t count, uint32_t rows)
{
	uint64_t reported = 0;

	for (const BlockReport *report = reports; report < reports + count; report++) {
		if (report->outcome > BLOCK_READ || (report->outcome == BLOCK_UNCHANGED && report->rows > 0))
			return false;
		reported += report->rows;
	}
	return count <= MAX_BATCH_BLOCKS && (count == 0 || reported == rows);
}

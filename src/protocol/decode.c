#include "protocol/decode.h"

static const void *take(Reader *reader, size_t count, size_t size)
{
	const void *taken = reader->next;

	if (count > reader->left / size)
		return NULL;
	reader->next += count * size;
	reader->left -= count * size;
	return taken;
}

bool read_table_scan(Reader *reader, int columns, DecodedScan *table)
{
	const TableScan *scan = take(reader, 1, sizeof(TableScan));
	size_t partial = 0;
	uint32_t chunks;

	if (!scan)
		return false;
	*table = (DecodedScan){.blocks = scan->blocks};
	if (!scan->cached)
		return true;
	chunks = chunks_covering(scan->blocks);
	table->keys = take(reader, columns, sizeof(ColumnKey));
	table->stamps = take(reader, chunks, sizeof(ChunkStamp));
	if (!table->keys || !table->stamps || chunks > MAX_CACHED_CHUNKS)
		return false;
	for (uint32_t chunk = 0; chunk < chunks; chunk++)
		partial += table->stamps[chunk].partial != 0;
	table->partial_sets = take(reader, partial, sizeof(BlockSet));
	return table->partial_sets != NULL;
}

bool read_open(Reader *reader, const OpenJob **open, const int64_t **boundaries)
{
	*open = take(reader, 1, sizeof(OpenJob));
	if (!*open || !job_spec_is_valid(&(*open)->spec) || (*open)->tables > MAX_JOB_TABLES)
		return false;
	*boundaries = take(reader, (*open)->spec.conditions.boundary_count, sizeof(int64_t));
	return *boundaries != NULL;
}

bool read_finish(Reader *reader, uint64_t *batches, Buckets buckets[MAX_GROUP_COLUMNS])
{
	const FinishJob *finish = take(reader, 1, sizeof(FinishJob));

	if (!finish)
		return false;
	*batches = finish->batches;
	for (int b = 0; b < MAX_GROUP_COLUMNS; b++) {
		const int64_t *edges = take(reader, 2 * (size_t)finish->edges[b], sizeof(int64_t));

		if (!edges)
			return false;
		buckets[b] = (Buckets){edges, edges + finish->edges[b], finish->edges[b]};
		for (uint32_t edge = 0; edge < buckets[b].count; edge++)
			if ((uint64_t)buckets[b].ids[edge] >= buckets[b].count)
				return false;
	}
	return true;
}

static bool open_is_well_formed(Reader *reader)
{
	const OpenJob *open;
	const int64_t *boundaries;
	DecodedScan table;

	if (!read_open(reader, &open, &boundaries))
		return false;
	for (uint32_t t = 0; t < open->tables; t++)
		if (!read_table_scan(reader, open->spec.columns, &table))
			return false;
	return true;
}

static bool batch_is_well_formed(Reader *reader)
{
	const BatchHeader *batch = take(reader, 1, sizeof(BatchHeader));
	const BlockReport *reports = batch ? take(reader, batch->reports, sizeof(BlockReport)) : NULL;
	uint64_t rows = 0;

	if (!reports || batch->rows > MAX_BATCH_ROWS || batch->reports > MAX_BATCH_BLOCKS)
		return false;
	for (const BlockReport *report = reports; report < reports + batch->reports; report++) {
		if (report->outcome > BLOCK_READ || (report->outcome == BLOCK_UNCHANGED && report->rows > 0))
			return false;
		rows += report->rows;
	}
	return batch->reports == 0 || rows == batch->rows;
}

bool request_is_well_formed(const MessageHeader *header, const void *body)
{
	Reader reader = {body, header->bytes};
	Buckets buckets[MAX_GROUP_COLUMNS];
	uint64_t batches;

	switch (header->type) {
	case MESSAGE_OPEN:
		return open_is_well_formed(&reader) && reader.left == 0;
	case MESSAGE_BATCH:
		return batch_is_well_formed(&reader) && reader.left == 0;
	case MESSAGE_FINISH:
		return read_finish(&reader, &batches, buckets) && reader.left == 0;
	case MESSAGE_JOIN:
	case MESSAGE_PROBE:
		return header->bytes == sizeof(uint64_t);
	case MESSAGE_EVICT:
		return header->bytes == sizeof(TableId);
	case MESSAGE_NEXT_BLOCKS:
	case MESSAGE_LEASE:
	case MESSAGE_STATUS:
	case MESSAGE_LIST_CACHE:
	case MESSAGE_LIST_JOBS:
		return header->bytes == 0;
	default:
		return false;
	}
}

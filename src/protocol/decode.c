/* Checks each kind of request. What concerns heap tables is in table_scans.c. */
#include "protocol/decode.h"

bool read_open(Reader *reader, const OpenJob **open, const int64_t **boundaries)
{
	*open = reader_take(reader, 1, sizeof(OpenJob));
	if (!*open || !job_spec_is_valid(&(*open)->spec) || (*open)->tables > MAX_JOB_TABLES)
		return false;
	*boundaries = reader_take(reader, (*open)->spec.conditions.boundary_count, sizeof(int64_t));
	return *boundaries != NULL;
}

bool read_finish(Reader *reader, uint64_t *batches, Buckets buckets[MAX_GROUP_COLUMNS])
{
	const FinishJob *finish = reader_take(reader, 1, sizeof(FinishJob));

	if (!finish)
		return false;
	*batches = finish->batches;
	for (int b = 0; b < MAX_GROUP_COLUMNS; b++) {
		const int64_t *edges = reader_take(reader, 2 * (size_t)finish->edges[b], sizeof(int64_t));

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
	const BatchHeader *batch = reader_take(reader, 1, sizeof(BatchHeader));

	if (!batch || !reader_take(reader, batch->columns, sizeof(BatchColumn)) ||
	    !reader_take(reader, batch->reports, sizeof(BlockReport)) || batch->rows > MAX_BATCH_ROWS)
		return false;
	for (const BatchColumn *shape = batch->shapes; shape < batch->shapes + batch->columns; shape++)
		if (batch->reports > 0 ? shape->rows > batch->rows : shape->rows != batch->rows)
			return false;
	return block_reports_are_valid(batch_reports(batch), batch->reports, batch->rows);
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

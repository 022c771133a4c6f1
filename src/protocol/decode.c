/* Checks each kind of request. What concerns heap tables is in table_scans.c. */
#include "protocol/decode.h"

#include "dictionary/dictionary.h"
#include "dictionary/ranks.h"

static bool read_program(Reader *reader, Program *program)
{
	size_t bytes = program_read(program, reader->next, reader->left);

	return bytes > 0 && reader_take(reader, bytes, 1);
}

bool read_open(Reader *reader, const OpenJob **open, Program *program, const DictionaryKey **keys)
{
	*open = reader_take(reader, 1, sizeof(OpenJob));
	if (!*open || (*open)->tables > MAX_JOB_TABLES || !read_program(reader, program) ||
	    !(*keys = reader_take(reader, (*open)->dictionaries, sizeof(DictionaryKey))))
		return false;
	for (const DictionaryKey *key = *keys; key < *keys + (*open)->dictionaries; key++)
		if (key->column >= program->columns || (key > *keys && key->column <= key[-1].column))
			return false;
	return true;
}

bool read_evaluation(Reader *reader, Evaluation *evaluation)
{
	const uint64_t *batches = reader_take(reader, 1, sizeof(uint64_t));

	if (!batches)
		return false;
	*evaluation = (Evaluation){*batches, reader->left > 0};
	return !evaluation->has_program || read_program(reader, &evaluation->program);
}

static bool open_is_well_formed(Reader *reader)
{
	const OpenJob *open;
	const DictionaryKey *keys;
	Program program;
	DecodedScan table;

	if (!read_open(reader, &open, &program, &keys) || !program_is_valid(&program) ||
	    (open->tables > 0 && !read_viewpoint(reader)))
		return false;
	for (uint32_t t = 0; t < open->tables; t++)
		if (!read_table_scan(reader, (int)program.columns, &table))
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

static bool rank_request_is_well_formed(Reader *reader)
{
	const RankRequest *request = reader_take(reader, 1, sizeof(RankRequest));
	size_t count = reader->left / sizeof(uint32_t);
	const uint32_t *sorted = reader_take(reader, count, sizeof(uint32_t));

	for (size_t position = 0; request && position < count; position++)
		if (ranked_id(sorted[position]) >= count)
			return false;
	return request && request->source < MAX_JOB_RANKINGS;
}

static bool spread_request_is_well_formed(Reader *reader)
{
	Evaluation evaluation;
	const Program *program = &evaluation.program;

	return reader_take(reader, 1, sizeof(SpreadRequest)) && read_evaluation(reader, &evaluation) &&
	       evaluation.has_program && program_is_valid(program) && program->grouping_count == 1 &&
	       program->groupings->keys.count > 0 && program->groupings->aggregates.count == 1 &&
	       program->groupings->order.count == 0;
}

bool request_is_well_formed(const MessageHeader *header, const void *body)
{
	Reader reader = {body, header->bytes};
	Evaluation evaluation;

	switch (header->type) {
	case MESSAGE_OPEN:
		return open_is_well_formed(&reader) && reader.left == 0;
	case MESSAGE_BATCH:
		return batch_is_well_formed(&reader) && reader.left == 0;
	case MESSAGE_PROBE:
	case MESSAGE_FINISH:
		return read_evaluation(&reader, &evaluation) && reader.left == 0 &&
		       (evaluation.has_program ? program_is_valid(&evaluation.program) : header->type == MESSAGE_FINISH);
	case MESSAGE_INTERN:
		return reader_take(&reader, 1, sizeof(InternRequest)) && count_packed(reader.next, reader.left) >= 0;
	case MESSAGE_SPREAD:
		return spread_request_is_well_formed(&reader) && reader.left == 0;
	case MESSAGE_MATCH:
		return reader_take(&reader, 1, sizeof(MatchRequest)) && count_packed(reader.next, reader.left) >= 2;
	case MESSAGE_RANK:
		return rank_request_is_well_formed(&reader) && reader.left == 0;
	case MESSAGE_WAL_MARKS:
		return wal_marks_are_valid(&reader) && reader.left == 0;
	case MESSAGE_FOLLOW:
	case MESSAGE_JOIN:
	case MESSAGE_RANGES:
		return header->bytes == sizeof(uint64_t);
	case MESSAGE_RENT:
		return header->bytes == sizeof(uint32_t) && *(const uint32_t *)body <= WHOLE_RENT;
	case MESSAGE_EVICT:
		return header->bytes == sizeof(TableId);
	case MESSAGE_NEXT_BLOCKS:
	case MESSAGE_SORT_AGAIN:
	case MESSAGE_LEASE:
	case MESSAGE_STATUS:
	case MESSAGE_LIST_CACHE:
	case MESSAGE_LIST_JOBS:
	case MESSAGE_WARMED:
		return header->bytes == 0;
	default:
		return false;
	}
}

/* The sound programs are different parts of the same arrays. */
#include "sound_messages.h"

#include <string.h>

#include "dictionary/dictionary.h"
#include "dictionary/ranks.h"

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

static const int64_t constants[] = {0, 1, 3, 4, 7, 8, 200, 70000, -5, 3, 9, 2, INT64_MIN, INT64_MAX};

/* clang-format off */
static const Instruction instructions[] = {
	/* 0 to 3: a column each */
	{OP_COLUMN, .operand = 0}, {OP_COLUMN, .operand = 1}, {OP_COLUMN, .operand = 2}, {OP_COLUMN, .operand = 3},
	/* 4: an OR of a short test and a long one */
	{OP_SAVE}, {OP_COLUMN, .operand = 0}, {OP_TEST, 1, 1, .first_constant = 1, .constants = 1},
	{OP_COLUMN, .operand = 1}, {OP_TEST, .constants = 8}, {OP_COMPLEMENT},
	/* 10: count(*) FILTER (WHERE column 0 <> 0) */
	{OP_COLUMN, .operand = 0}, {OP_TEST, 0, 1, .constants = 2}, {OP_CONSTANT, .operand = 5},
	/* 13: time buckets */
	{OP_COLUMN, .operand = 1}, {OP_SEARCH, .constants = 8}, {OP_LOOK_UP, .first_constant = 8, .constants = 6},
	/* 16 and 18: a histogram's bins, and a probe's */
	{OP_COLUMN, .operand = 2}, {OP_BIN, .first_constant = 8, .constants = 2},
	{OP_COLUMN, .operand = 2}, {OP_SHIFT, .operand = 61},
	/* 20: ranks, and a float's classes */
	{OP_COLUMN, .operand = 0}, {OP_MAP}, {OP_JOIN_ZEROS},
	/* 23: the computed column, and a test of it */
	{OP_COLUMN, .operand = SOUND_COLUMNS}, {OP_TEST, .constants = 1},
};

/* Their tables are the constants. */
static const Step steps[] = {
	{0, .kind = STEP_LOAD}, {2, .kind = STEP_LOAD, 1},
	{-1, 0, 8, STEP_LOOK_UP, 2, {0, 0, 0}, STATUS_FAULT, 2}, {.kind = STEP_DIVIDE, 1, {1, 2, 2}},
	{.kind = STEP_FLOAT_MULTIPLY, 2, {0, 1, 1}}, {.kind = STEP_CHOOSE, 0, {0, 1, 2}}, {.kind = STEP_STORE},
};

/* Its size is a lie, which the service must not believe. */
static IdMap maps[] = {{.size = UINT32_MAX}};

static const OrderedValue keys[] = {
	{{0, 1}}, {{13, 3}, 1, 1}, {{16, 2}, 1}, {{18, 2}, 0, 1}, {{1, 1}, 1}, {{2, 1}}, {{23, 1}},
};

static const Aggregate aggregates[] = {
	{{0}, AGGREGATE_COUNT}, {{10, 3}, AGGREGATE_COUNT}, {{20, 3}, AGGREGATE_MIN}, {{13, 3}, AGGREGATE_MAX},
	{{1, 1}, AGGREGATE_SUM}, {{2, 1}, AGGREGATE_SUM_HIGH}, {{2, 1}, AGGREGATE_SUM_LOW},
	{{2, 1}, AGGREGATE_AVERAGE_FLOOR}, {{1, 1}, AGGREGATE_AVERAGE_HIGH}, {{1, 1}, AGGREGATE_AVERAGE_LOW},
	{{1, 1}, AGGREGATE_DISTINCT}, {{1, 1}, AGGREGATE_MODE}, {{1, 1}, AGGREGATE_MODE, 1},
	{{13, 3}, AGGREGATE_MODE_COUNT},
	{{1, 1}, AGGREGATE_SUM, .distinct_by = {4, 1}}, {{0}, AGGREGATE_COUNT, .distinct_by = {4, 2}},
};

static const Grouping groupings[] = {
	{.keys = {0, 2}, .aggregates = {0, 10}, .having = {4, 6}, .order = {2, 3}, .limit = 5},
	{.keys = {2, 2}, .aggregates = {9, 5}, .limit = UINT64_MAX},
	{.aggregates = {0, 14}, .limit = UINT64_MAX},
	{.keys = {4, 2}, .aggregates = {0, 1}, .limit = UINT64_MAX, .only_modes = 1},
	{.keys = {0, 1}, .aggregates = {0, 1}, .order = {4, 1}, .limit = 2},
	{.aggregates = {0, 1}, .limit = UINT64_MAX},
	{.keys = {6, 1}, .aggregates = {0, 5}, .limit = UINT64_MAX},
	/* 7: groups of groups, in two steps */
	{.keys = {0, 2}, .aggregates = {12, 4}, .having = {10, 2}, .limit = UINT64_MAX},
	{.keys = {5, 1}, .aggregates = {10, 6}, .limit = 3, .source = 1},
	{.keys = {4, 2}, .aggregates = {0, 1}, .limit = UINT64_MAX, .fractions = {0, 2}, .source = 1},
	{.keys = {0, 1}, .aggregates = {0, 5}, .limit = UINT64_MAX, .source = 2},
};
/* clang-format on */

Program sound_program(SoundProgram which)
{
	static const struct {
		ProgramKind kind;
		uint32_t columns;
		Expression filter;
		Span groupings;
	} shapes[SOUND_PROGRAM_COUNT] = {
	    [SOUND_TOTALS] = {PROGRAM_FINAL, SOUND_COLUMNS, {4, 6}, {0, 1}},
	    [SOUND_SUMMARIES] = {PROGRAM_FINAL, SOUND_COLUMNS, {0}, {1, 3}},
	    [SOUND_WEIGHTED] = {PROGRAM_FINAL, SOUND_COLUMNS, {4, 6}, {0, 5}},
	    [SOUND_TOP_COUNTS] = {PROGRAM_FINAL, SOUND_COLUMNS, {10, 2}, {4, 1}},
	    [SOUND_ROW_COUNT] = {PROGRAM_FINAL, 0, {0}, {5, 1}},
	    [SOUND_COMPUTED] = {PROGRAM_FINAL, SOUND_COLUMNS, {4, 6}, {6, 1}},
	    [SOUND_CHAINED] = {PROGRAM_FINAL, SOUND_COLUMNS, {4, 6}, {7, 4}},
	    [SOUND_SEGMENT_BOUNDS] = {PROGRAM_SEGMENT_BOUNDS, 2},
	    [SOUND_PROVISIONAL] = {PROGRAM_PROVISIONAL, SOUND_COLUMNS, {4, 6}},
	};

	return (Program){.kind = shapes[which].kind,
	                 .columns = shapes[which].columns,
	                 .weighted = which == SOUND_WEIGHTED,
	                 .filter = shapes[which].filter,
	                 .computed_filter = which == SOUND_COMPUTED ? (Expression){23, 2} : (Expression){0},
	                 .step_count = which == SOUND_COMPUTED ? COUNT_OF(steps) : 0,
	                 .table_words = which == SOUND_COMPUTED ? COUNT_OF(constants) : 0,
	                 .instruction_count = COUNT_OF(instructions),
	                 .constant_count = COUNT_OF(constants),
	                 .grouping_count = shapes[which].groupings.count,
	                 .key_count = COUNT_OF(keys),
	                 .aggregate_count = COUNT_OF(aggregates),
	                 .map_count = COUNT_OF(maps),
	                 .instructions = instructions,
	                 .constants = constants,
	                 .groupings = groupings + shapes[which].groupings.first,
	                 .keys = keys,
	                 .aggregates = aggregates,
	                 .maps = maps,
	                 .steps = steps,
	                 .tables = constants};
}

void *message_append(Message *message, const void *bytes, size_t size)
{
	void *copy = memcpy(message->body + message->header.bytes, bytes, size);

	message->header.bytes += size;
	return copy;
}

static void append_program(Message *message, const Program *program)
{
	program_write(program, message->body + message->header.bytes);
	message->header.bytes += program_bytes(program);
}

Message open_message(Program program, bool has_table)
{
	Message message = {{MESSAGE_OPEN}};
	uint16_t dictionaries = program.columns >= SOUND_DICTIONARIES ? SOUND_DICTIONARIES : 0;

	message_append(&message, &(OpenJob){.tables = has_table, .dictionaries = dictionaries}, sizeof(OpenJob));
	append_program(&message, &program);
	for (uint16_t c = 0; c < dictionaries; c++)
		message_append(&message, &(DictionaryKey){.attnum = (int16_t)(c + 1), .column = c}, sizeof(DictionaryKey));
	if (!has_table)
		return message;
	message_append(&message, &(Viewpoint){1, 2, .xmax = 100, .running_count = 2}, sizeof(Viewpoint));
	message_append(&message, (uint64_t[]){90, 95}, 2 * sizeof(uint64_t));
	message_append(&message, &(TableScan){.blocks = 10, .cached = 1}, sizeof(TableScan));
	message_append(&message, &(TableKey){0}, sizeof(TableKey));
	for (int c = 0; c < column_keys_for((int)program.columns); c++)
		message_append(&message, &(ColumnKey){.attnum = (int16_t)(program.columns ? c + 1 : ROW_COUNT_ATTNUM)},
		               sizeof(ColumnKey));
	message_append(&message, &(ChunkStamp){.map_lsn = 1}, sizeof(ChunkStamp));
	return message;
}

Message evaluation_message(MessageType type, uint64_t batches, const Program *program)
{
	Message message = {{type}};

	message_append(&message, &batches, sizeof(batches));
	if (program)
		append_program(&message, program);
	return message;
}

Message intern_message(uint32_t column)
{
	static const char values[SOUND_VALUES + 1][32] = {"abc", "", "longer than sixteen bytes", "abc"};
	Message message = {{MESSAGE_INTERN}};

	message_append(&message, &(InternRequest){column}, sizeof(InternRequest));
	for (size_t v = 0; v < COUNT_OF(values); v++) {
		uint32_t length = strlen(values[v]);

		message_append(&message, &length, sizeof(length));
		message_append(&message, values[v], packed_bytes(length) - sizeof(length));
	}
	return message;
}

Message rank_message(uint32_t column, uint32_t source, uint32_t ids)
{
	Message message = {{MESSAGE_RANK}};

	message_append(&message, &(RankRequest){column, source, {1, 1}}, sizeof(RankRequest));
	while (ids-- > 0)
		message_append(&message, &(uint32_t){ids > 0 ? ids : EQUALS_PREVIOUS}, sizeof(uint32_t));
	return message;
}

Message match_message(uint32_t column, uint32_t count)
{
	Message message = {{MESSAGE_MATCH}};
	Message values = intern_message(0);

	message_append(&message, &(MatchRequest){column, count}, sizeof(MatchRequest));
	message_append(&message, values.body + sizeof(InternRequest), values.header.bytes - sizeof(InternRequest));
	return message;
}

Message spread_message(SpreadRequest request, bool is_ordered)
{
	Message message = {{MESSAGE_SPREAD}};
	Program program = sound_program(SOUND_TOP_COUNTS);
	Grouping grouping = *program.groupings;

	grouping.order.count = is_ordered;
	program.groupings = &grouping;
	message_append(&message, &request, sizeof(request));
	message_append(&message, &(uint64_t){0}, sizeof(uint64_t));
	append_program(&message, &program);
	return message;
}

Message marks_message(MarkKind kind)
{
	Message message = {{MESSAGE_WAL_MARKS}};

	message_append(&message, &(WalMarks){.from = 8, .to = 16, .count = 1}, sizeof(WalMarks));
	message_append(&message, &(WalMark){.lsn = 16, .kind = kind}, sizeof(WalMark));
	return message;
}

/*
 * Writes the requests of test/t/protocol.pl, in hex, so that they follow the real structs. A line has fields parted
 * by tabs. Most have five: a fault, how many requests lead up to it, those requests, a sound request, and its twin
 * with the fault. Twins have one length, so that no fault is found by its length alone.
 */
#include <stdio.h>
#include <string.h>

#include "sound_messages.h"

_Static_assert(sizeof(MessageHeader) == 2 * sizeof(uint32_t) && offsetof(MessageHeader, type) == 0,
               "the test reads replies by this frame");

static Message bare(MessageType type, size_t bytes)
{
	return (Message){{type, bytes}};
}

/* A header may announce more than is sent. */
static void print_message(const Message *message)
{
	size_t bytes = message->header.bytes <= sizeof(message->body) ? message->header.bytes : 0;

	for (size_t i = 0; i < sizeof(MessageHeader); i++)
		printf("%02x", ((const uint8_t *)&message->header)[i]);
	for (size_t i = 0; i < bytes; i++)
		printf("%02x", (uint8_t)message->body[i]);
}

/* A batch or a list of marks gets no reply, so a request follows that does. */
static void print_request(const Message *request)
{
	MessageType type = request->header.type;
	Message next = bare(type == MESSAGE_BATCH ? MESSAGE_LEASE : MESSAGE_STATUS, 0);

	printf("\t");
	print_message(request);
	if (type == MESSAGE_BATCH || type == MESSAGE_WAL_MARKS)
		print_message(&next);
}

static void print_twins(const char *name, const Message *earlier, int earlier_count, Message sound,
                        Message malformed)
{
	printf("%s\t%d\t", name, earlier_count);
	for (int i = 0; i < earlier_count; i++)
		print_message(&earlier[i]);
	print_request(&sound);
	print_request(&malformed);
	printf("\n");
}

/* The parts of a program that lies in a message, to be spoiled in place. */
typedef struct Parts {
	Program *header;
	Instruction *instructions;
	int64_t *constants;
	Grouping *groupings;
	OrderedValue *keys;
	Aggregate *aggregates;
} Parts;

static Parts parts_of(Message *message)
{
	size_t offset = message->header.type == MESSAGE_OPEN ? sizeof(OpenJob) : sizeof(uint64_t);
	Program program;

	program_read(&program, message->body + offset, message->header.bytes - offset);
	return (Parts){(Program *)(message->body + offset), (Instruction *)program.instructions,
	               (int64_t *)program.constants,        (Grouping *)program.groupings,
	               (OrderedValue *)program.keys,        (Aggregate *)program.aggregates};
}

static Instruction *first_with(const Parts *parts, Opcode opcode)
{
	Instruction *instruction = parts->instructions;

	while (instruction->opcode != opcode)
		instruction++;
	return instruction;
}

static void print_spoiled_programs(const char *request, const Message *earlier, int earlier_count, Message sound)
{
	Message malformed = sound;
	Parts parts = parts_of(&malformed);
	char name[100];

#define SPOIL(fault, change)                                                                                       \
	(malformed = sound, (change), snprintf(name, sizeof(name), "%s with %s", request, fault),                      \
	 print_twins(name, earlier, earlier_count, sound, malformed))

	SPOIL("an unknown kind of program", parts.header->kind = PROGRAM_KIND_COUNT);
	SPOIL("too many columns", parts.header->columns = MAX_INPUT_COLUMNS + 1);
	SPOIL("more instructions than it holds", parts.header->instruction_count++);
	SPOIL("a filter past the code", parts.header->filter.first = UINT32_MAX);
	SPOIL("a bracket left open", parts.header->filter.count--);
	SPOIL("a bracket never opened", first_with(&parts, OP_SAVE)->opcode = OP_CONSTANT);
	SPOIL("an unknown opcode", first_with(&parts, OP_CONSTANT)->opcode = OPCODE_COUNT);
	SPOIL("a column that it lacks", first_with(&parts, OP_COLUMN)->operand = SOUND_COLUMNS);
	SPOIL("a shift by 64", first_with(&parts, OP_SHIFT)->operand = 64);
	SPOIL("a map that it lacks", first_with(&parts, OP_MAP)->operand = parts.header->map_count);
	SPOIL("more maps than it holds", parts.header->map_count++);
	SPOIL("bins of no width", parts.constants[first_with(&parts, OP_BIN)->first_constant + 1] = 0);
	SPOIL("a table out of order", parts.constants[first_with(&parts, OP_SEARCH)->first_constant] = INT64_MAX);
	SPOIL("a table past the constants", first_with(&parts, OP_LOOK_UP)->first_constant = UINT32_MAX);
	SPOIL("keys past their array", parts.groupings->keys.count = parts.header->key_count + 1);
	SPOIL("aggregates past their array", parts.groupings->aggregates.first = UINT32_MAX);
	SPOIL("an unknown aggregate", parts.aggregates->kind = AGGREGATE_KIND_COUNT);
	SPOIL("a grouping of nothing", *parts.groupings = (Grouping){0});
	SPOIL("an order past the code", parts.keys[parts.groupings->order.first].value.count = UINT32_MAX);
	SPOIL("modes in an order", parts.groupings->only_modes = 1);
	SPOIL("fractions in an order", parts.groupings->fractions.count = 1);
	SPOIL("fractions past the constants", parts.groupings->fractions.first = UINT32_MAX);
	SPOIL("a grouping of its own rows", parts.groupings->source = 1);
	SPOIL("distinct by keys past their array", parts.aggregates->distinct_by.first = UINT32_MAX);
}

static void print_programs(void)
{
	Program totals = sound_program(SOUND_TOTALS);
	Program weighted = totals;
	Message provisional = open_message(sound_program(SOUND_PROVISIONAL), false);
	Message probe = evaluation_message(MESSAGE_PROBE, 0, &totals);

	print_spoiled_programs("an open", NULL, 0, open_message(totals, false));
	print_spoiled_programs("a probe", &provisional, 1, probe);
	print_spoiled_programs("a finish", &provisional, 1, evaluation_message(MESSAGE_FINISH, 0, &totals));
	weighted.weighted = 1;
	print_twins("a probe of other input than the job's", &provisional, 1, probe,
	            evaluation_message(MESSAGE_PROBE, 0, &weighted));
}

/* For a job without columns. */
static Message batch(uint32_t rows)
{
	Message message = bare(MESSAGE_BATCH, 0);

	message_append(&message, &(BatchHeader){.rows = rows}, sizeof(BatchHeader));
	return message;
}

/* The rows of block 0 of a table, which has none. */
static Message empty_block(uint16_t table, BlockOutcome outcome)
{
	Message message = bare(MESSAGE_BATCH, 0);

	message_append(&message, &(BatchHeader){.reports = 1, .table = table}, sizeof(BatchHeader));
	message_append(&message, &(BlockReport){.outcome = outcome}, sizeof(BlockReport));
	return message;
}

static void print_reports(void)
{
	Message reading[] = {open_message(sound_program(SOUND_ROW_COUNT), true), bare(MESSAGE_NEXT_BLOCKS, 0)};

	print_twins("a block of no table", reading, 2, empty_block(0, BLOCK_READ), empty_block(1, BLOCK_READ));
	print_twins("an unknown outcome", reading, 2, empty_block(0, BLOCK_READ), empty_block(0, 99));
}

static Message rent(uint32_t share)
{
	Message message = bare(MESSAGE_RENT, sizeof(share));

	memcpy(message.body, &share, sizeof(share));
	return message;
}

static void print_conversations(void)
{
	Message counting[] = {open_message(sound_program(SOUND_ROW_COUNT), false), bare(MESSAGE_LEASE, 0)};
	Message provisional = open_message(sound_program(SOUND_PROVISIONAL), false);
	Message status = bare(MESSAGE_STATUS, 0);
	Message evict = bare(MESSAGE_EVICT, sizeof(TableId));
	Message ranges = evaluation_message(MESSAGE_RANGES, 0, NULL);
	Message finish = evaluation_message(MESSAGE_FINISH, 0, NULL);
	Message lease = counting[1];

	print_twins("an unknown type", NULL, 0, status, bare(999, 0));
	print_twins("a reply", NULL, 0, status, bare(MESSAGE_REPLY, 0));
	print_twins("a body of 4 GB", NULL, 0, status, bare(MESSAGE_OPEN, UINT32_MAX));
	print_twins("a body where none belongs", NULL, 0, evict, bare(MESSAGE_STATUS, evict.header.bytes));
	print_twins("the end of a warming, with a body", NULL, 0, evict, bare(MESSAGE_WARMED, evict.header.bytes));
	print_twins("a short body", NULL, 0, evict, bare(MESSAGE_OPEN, evict.header.bytes));
	print_twins("an unknown mark", NULL, 0, marks_message(MARK_BLOCK), marks_message(MARK_EVERYTHING + 1));
	print_twins("a lease without a job", NULL, 0, status, lease);
	print_twins("a finish without a job", NULL, 0, evict, finish);
	print_twins("a probe without a program", counting, 1, finish, evaluation_message(MESSAGE_PROBE, 0, NULL));
	print_twins("a provisional job's finish without a program", &provisional, 1, ranges, finish);
	print_twins("more than the whole rent", counting, 1, rent(WHOLE_RENT), rent(WHOLE_RENT + 1));
	print_twins("rows without a lease", counting, 1, batch(0), batch(5));
	print_twins("a lease that no rows follow", counting, 2, batch(5), batch(0));
	print_twins("too many rows", counting, 2, batch(MAX_BATCH_ROWS), batch(MAX_BATCH_ROWS + 1));
}

static Message overwritten(Message message, size_t offset, const void *bytes, size_t size)
{
	memcpy(message.body + offset, bytes, size);
	return message;
}

#define WITH(message, offset, type, ...) overwritten(message, offset, &(type){__VA_ARGS__}, sizeof(type))

static void print_dictionary_keys(void)
{
	Message open = open_message(sound_program(SOUND_TOTALS), false);
	size_t last = open.header.bytes - sizeof(DictionaryKey);

	print_twins("a dictionary of no column", NULL, 0, open,
	            WITH(open, last, DictionaryKey, .column = SOUND_COLUMNS));
	print_twins("two dictionaries of one column", NULL, 0, open, WITH(open, last, DictionaryKey, .column = 0));
	print_twins("more dictionaries than it holds", NULL, 0, open,
	            WITH(open, 0, OpenJob, .dictionaries = SOUND_DICTIONARIES + 1));
}

static void print_dictionary_requests(void)
{
	Program totals = sound_program(SOUND_TOTALS);
	Message intern = intern_message(0);
	Message rank = rank_message(0, 0, SOUND_VALUES);
	Message job[] = {open_message(sound_program(SOUND_PROVISIONAL), false), intern, rank};
	Message probe = evaluation_message(MESSAGE_PROBE, 0, &totals);
	Message late_open = probe;

	print_twins("values of a column without a dictionary", job, 1, intern, intern_message(SOUND_DICTIONARIES));
	print_twins("values of no column", job, 1, intern, intern_message(UINT32_MAX));
	print_twins("a value longer than its message", job, 1, intern,
	            WITH(intern, sizeof(InternRequest), uint32_t, UINT32_MAX));
	print_twins("ranks of no column", job, 2, rank, rank_message(SOUND_COLUMNS, 0, SOUND_VALUES));
	print_twins("ranks of more ids than there are", job, 2, rank, rank_message(1, 0, SOUND_VALUES));
	print_twins("a rank of no id", job, 2, rank, WITH(rank, sizeof(RankRequest), uint32_t, SOUND_VALUES));
	print_twins("ranks for too high a source", job, 2, rank_message(0, MAX_JOB_RANKINGS - 1, SOUND_VALUES),
	            rank_message(0, MAX_JOB_RANKINGS, SOUND_VALUES));
	print_twins("kept ranks of a column without a dictionary", job, 3, rank_message(0, 0, 0),
	            rank_message(SOUND_DICTIONARIES, 0, 0));
	print_twins("a pattern for no column", job, 2, match_message(0, SOUND_VALUES), match_message(SOUND_COLUMNS, 0));
	print_twins("a pattern for more ids than there are", job, 2, match_message(0, SOUND_VALUES),
	            match_message(0, SOUND_VALUES + 1));
	print_twins("a piece longer than its pattern", job, 2, match_message(0, 1),
	            WITH(match_message(0, 1), sizeof(MatchRequest), uint32_t, UINT32_MAX));
	print_twins("a spread for no job", job, 2, spread_message((SpreadRequest){0}, false),
	            spread_message((SpreadRequest){UINT64_MAX}, false));
	print_twins("a spread of rows in another order", job, 2, spread_message((SpreadRequest){0}, false),
	            spread_message((SpreadRequest){0}, true));
	late_open.header.type = MESSAGE_OPEN;
	print_twins("an open where a probe uses the ranks", job, 3, probe, late_open);
}

static void print_named(const char *name, Message message)
{
	printf("%s\t", name);
	print_message(&message);
	printf("\n");
}

int main(void)
{
	printf("HELLO_BYTES\t%zu\nREPLY\t%d\nROWS\t%d\n", sizeof(Hello), MESSAGE_REPLY, MESSAGE_ROWS);
	print_named("OPEN", open_message(sound_program(SOUND_TOTALS), true));
	print_named("LEASE", bare(MESSAGE_LEASE, 0));
	print_programs();
	print_conversations();
	print_reports();
	print_dictionary_keys();
	print_dictionary_requests();
	return 0;
}

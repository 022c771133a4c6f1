/*
 * A libFuzzer target for the service's decoder. What it accepts is then used as the service would use it, so that
 * the sanitizers also find what it should have refused. .ci/sanitizers builds and runs it.
 *
 * The input is a Choices, and then either a body or changes to a sound request, which is too long for the fuzzer
 * to stumble on.
 */
#include <stdlib.h>
#include <string.h>

#include "dictionary/dictionary.h"
#include "dictionary/patterns.h"
#include "dictionary/ranks.h"
#include "protocol/decode.h"
#include "run_program.h"
#include "sound_messages.h"

typedef struct Choices {
	uint8_t type;    /* with IS_A_BODY, any; else one of SOUND_TYPES */
	uint8_t program; /* a SoundProgram */
	uint8_t rows;
	uint8_t failing_allocation;
	uint8_t cut; /* past 230, the sound request loses its last bytes */
} Choices;

#define SOUND_TYPES 8
#define IS_A_BODY 0x80
#define SETS_A_FIELD 0x80

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Message sound_request(uint8_t type, uint8_t which)
{
	Program program = sound_program(which % SOUND_PROGRAM_COUNT);

	switch (type % SOUND_TYPES) {
	case 0:
		return open_message(program, true);
	case 1:
		return evaluation_message(MESSAGE_PROBE, 0, &program);
	case 2:
		return evaluation_message(MESSAGE_FINISH, 0, &program);
	case 3:
		return intern_message(0);
	case 4:
		return rank_message(0, 0, which % 16);
	case 5:
		return match_message(0, which);
	case 6:
		return spread_message((SpreadRequest){0}, false);
	default:
		return marks_message(MARK_BLOCK);
	}
}

/* Were the requests refused before any change, the fuzzer would pass without running a program. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	uint32_t opcodes = 0;
	uint32_t aggregates = 0;
	Program any = sound_program(SOUND_TOTALS);

	for (int i = 0; i < SOUND_TYPES * SOUND_PROGRAM_COUNT; i++) {
		Message request = sound_request(i % SOUND_TYPES, i / SOUND_TYPES);

		if (!request_is_well_formed(&request.header, request.body))
			abort();
	}
	for (uint32_t i = 0; i < any.instruction_count; i++)
		opcodes |= 1U << any.instructions[i].opcode;
	for (uint32_t a = 0; a < any.aggregate_count; a++)
		aggregates |= 1U << any.aggregates[a].kind;
	if (opcodes + 1 != 1U << OPCODE_COUNT || aggregates + 1 != 1U << AGGREGATE_KIND_COUNT)
		abort();
	return 0;
}

/* Each change is two bytes of offset and a value: any byte, or for a whole field a number that may well be valid.
 */
static void apply_changes(Message *request, const uint8_t *changes, size_t size)
{
	for (; size >= 3; changes += 3, size -= 3) {
		size_t offset = (changes[0] << 8 | changes[1]) % request->header.bytes;

		if (changes[0] & SETS_A_FIELD)
			memcpy(request->body + offset / 4 * 4, &(uint32_t){changes[2] % 16}, sizeof(uint32_t));
		else
			request->body[offset] = (char)changes[2];
	}
}

/* As job_attach_maps() does, in a job that has ranks for source 0 only. */
static void run_with_maps(const Program *program, const Choices *choices)
{
	static const uint32_t sorted[] = {3, 1, 4 | EQUALS_PREVIOUS, 0, 2};
	uint32_t ids = sizeof(sorted) / sizeof(*sorted);
	uint32_t *maps = malloc(rank_maps_bytes(ids, true));

	write_rank_maps(sorted, ids, true, maps);
	for (IdMap *map = program->maps; map < program->maps + program->map_count; map++)
		if (map->source == 0)
			attach_rank_map(map, maps, NULL, ids, true);
		else
			attach_rank_map(map, NULL, NULL, 0, false);
	run_program(program, choices->rows, choices->failing_allocation);
	free(maps);
}

static void use_open(Reader reader, const Choices *choices)
{
	const OpenJob *open;
	const DictionaryKey *keys;
	Program program;
	DecodedScan table;

	if (!read_open(&reader, &open, &program, &keys) || (open->tables > 0 && !read_viewpoint(&reader)))
		abort();
	for (uint32_t k = 0; k < open->dictionaries; k++)
		if (keys[k].column >= program.columns || (k > 0 && keys[k].column == keys[k - 1].column))
			abort();
	for (uint32_t t = 0; t < open->tables; t++) {
		if (!read_table_scan(&reader, (int)program.columns, &table))
			abort();
		for (uint32_t chunk = 0; table.keys && chunk < chunks_covering(table.blocks); chunk++)
			if (table.stamps[chunk].partial)
				block_set_size(table.partial_sets++);
	}
	run_with_maps(&program, choices);
}

static void use_evaluation(Reader reader, const Choices *choices)
{
	Evaluation evaluation;

	if (!read_evaluation(&reader, &evaluation))
		abort();
	if (evaluation.has_program)
		run_with_maps(&evaluation.program, choices);
}

static void use_marks(const WalMarks *list)
{
	for (uint64_t m = 0; m < list->count; m++)
		if (list->marks[m].kind > MARK_EVERYTHING || list->marks[m].lsn <= list->from ||
		    list->marks[m].lsn > list->to)
			abort();
}

static EngineStatus grow_in_memory(void *file, EngineCall *call, size_t bytes)
{
	return mapped_file_grow(file, call, bytes, false, 0);
}

/* Each id must lead back to its value, and the value to that id. */
static void use_values(Reader reader)
{
	const char *packed = reader.next + sizeof(InternRequest);
	size_t bytes = reader.left - sizeof(InternRequest);
	int64_t count = count_packed(packed, bytes);
	uint32_t *ids = malloc(count * sizeof(uint32_t) + 1);
	DictionaryWriter writer = {mapped_file_of_nothing(true)};

	if (dictionary_add(&writer, &(EngineCall){0}, (FileGrowth){grow_in_memory, &writer.file}, packed, bytes, ids) !=
	    ENGINE_OK)
		abort();
	for (int64_t v = 0; v < count; v++) {
		Bytes sent = {packed + sizeof(uint32_t), *(const uint32_t *)packed};
		Bytes stored = dictionary_value(&writer.file, ids[v]);
		uint32_t found;

		dictionary_find(&writer.file, &sent, 1, &found);
		if (found != ids[v] || stored.length != sent.length || memcmp(stored.data, sent.data, sent.length) != 0)
			abort();
		packed += packed_bytes(sent.length);
	}
	mapped_file_close(&writer.file);
	free(ids);
}

/* The engines rely on a map's entries being below its size. */
static void use_ranks(Reader reader)
{
	const RankRequest *request = reader_take(&reader, 1, sizeof(RankRequest));
	const uint32_t *sorted = (const uint32_t *)reader.next;
	uint32_t count = reader.left / sizeof(uint32_t);
	bool has_ties = ranks_have_ties(sorted, count);
	uint32_t *maps = calloc(rank_maps_bytes(count, has_ties) + (count == 0), 1);

	write_rank_maps(sorted, count, has_ties, maps);
	for (size_t entry = 0; entry < rank_maps_bytes(count, has_ties) / sizeof(uint32_t); entry++)
		if (maps[entry] >= count)
			abort();
	if (request->source >= MAX_JOB_RANKINGS)
		abort();
	free(maps);
}

/* The pieces are tried on themselves. */
static void use_pattern(Reader reader)
{
	const char *pieces = reader.next + sizeof(MatchRequest);
	size_t bytes = reader.left - sizeof(MatchRequest);
	uint32_t *ids = malloc(count_packed(pieces, bytes) * sizeof(uint32_t));
	DictionaryWriter writer = {mapped_file_of_nothing(true)};

	if (dictionary_add(&writer, &(EngineCall){0}, (FileGrowth){grow_in_memory, &writer.file}, pieces, bytes, ids) !=
	    ENGINE_OK)
		abort();
	match_pattern(&(Matching){&writer.file, pieces, pieces + bytes, (uint8_t *)ids}, 0, writer.count);
	mapped_file_close(&writer.file);
	free(ids);
}

static void receive(MessageHeader header, const void *bytes, const Choices *choices)
{
	/* Aligned, and no longer than it says, as in the service. */
	void *body = memcpy(malloc(header.bytes + (header.bytes == 0)), bytes, header.bytes);
	bool accepted = request_is_well_formed(&header, body);

	if (accepted && header.type == MESSAGE_OPEN)
		use_open((Reader){body, header.bytes}, choices);
	else if (accepted && (header.type == MESSAGE_PROBE || header.type == MESSAGE_FINISH))
		use_evaluation((Reader){body, header.bytes}, choices);
	else if (accepted && header.type == MESSAGE_WAL_MARKS)
		use_marks(body);
	else if (accepted && header.type == MESSAGE_INTERN)
		use_values((Reader){body, header.bytes});
	else if (accepted && header.type == MESSAGE_RANK)
		use_ranks((Reader){body, header.bytes});
	else if (accepted && header.type == MESSAGE_MATCH)
		use_pattern((Reader){body, header.bytes});
	free(body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const Choices *choices = (const Choices *)data;
	Message request;

	if (size < sizeof(Choices))
		return 0;
	data += sizeof(Choices);
	size -= sizeof(Choices);
	if (choices->type & IS_A_BODY) {
		receive((MessageHeader){choices->type & ~IS_A_BODY, size}, data, choices);
		return 0;
	}
	request = sound_request(choices->type, choices->program);
	apply_changes(&request, data, size);
	request.header.bytes -= choices->cut > 230 ? (choices->cut - 230) % request.header.bytes : 0;
	receive(request.header, request.body, choices);
	return 0;
}

/*
 * A libFuzzer target for the service's decoder. What it accepts is then used as the service would use it, so that
 * the sanitizers also find what it should have refused. .ci/sanitizers builds and runs it.
 *
 * The input is a Choices, and then either a body or changes to a sound request, which is too long for the fuzzer
 * to stumble on.
 */
#include <stdlib.h>
#include <string.h>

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

#define SOUND_TYPES 4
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

static void use_open(Reader reader, const Choices *choices)
{
	const OpenJob *open;
	Program program;
	DecodedScan table;

	if (!read_open(&reader, &open, &program) || (open->tables > 0 && !read_viewpoint(&reader)))
		abort();
	for (uint32_t t = 0; t < open->tables; t++) {
		if (!read_table_scan(&reader, (int)program.columns, &table))
			abort();
		for (uint32_t chunk = 0; table.keys && chunk < chunks_covering(table.blocks); chunk++)
			if (table.stamps[chunk].partial)
				block_set_size(table.partial_sets++);
	}
	run_program(&program, choices->rows, choices->failing_allocation);
}

static void use_evaluation(Reader reader, const Choices *choices)
{
	Evaluation evaluation;

	if (!read_evaluation(&reader, &evaluation))
		abort();
	if (evaluation.has_program)
		run_program(&evaluation.program, choices->rows, choices->failing_allocation);
}

static void use_marks(const WalMarks *list)
{
	for (uint64_t m = 0; m < list->count; m++)
		if (list->marks[m].kind > MARK_EVERYTHING || list->marks[m].lsn <= list->from ||
		    list->marks[m].lsn > list->to)
			abort();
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
	request.header.bytes -= choices->cut > 230 ? choices->cut - 230 : 0;
	receive(request.header, request.body, choices);
	return 0;
}

/* Requests that the service accepts, for the fuzzer and the protocol test to spoil. */
#ifndef GPUCOUNT_TEST_SOUND_MESSAGES_H
#define GPUCOUNT_TEST_SOUND_MESSAGES_H

#include "protocol/messages.h"

#define SOUND_COLUMNS 4
/* The first columns of a program have dictionaries. */
#define SOUND_DICTIONARIES 2
#define SOUND_VALUES 3

typedef struct Message {
	MessageHeader header;
	_Alignas(8) char body[4096];
} Message;

/* Between them they use every opcode and aggregate. */
typedef enum SoundProgram {
	SOUND_TOTALS,
	SOUND_SUMMARIES,
	SOUND_WEIGHTED,
	SOUND_TOP_COUNTS,
	SOUND_ROW_COUNT,
	SOUND_COMPUTED,
	SOUND_CHAINED,
	SOUND_SEGMENT_BOUNDS,
	SOUND_PROVISIONAL,
	SOUND_PROGRAM_COUNT
} SoundProgram;

Program sound_program(SoundProgram which);

/* Returns the copy. */
void *message_append(Message *message, const void *bytes, size_t size);
/* With a table, it is a cached one of ten blocks. */
Message open_message(Program program, bool has_table);
/* A MESSAGE_PROBE or MESSAGE_FINISH. The program may be NULL. */
Message evaluation_message(MessageType type, uint64_t batches, const Program *program);
/* With SOUND_VALUES different values, the first of which comes again last. */
Message intern_message(uint32_t column);
/* Ranks that many ids, in descending order and with a tie. With none, it asks for the ranking that is kept. */
Message rank_message(uint32_t column, uint32_t source, uint32_t ids);
/* The values of intern_message() are the pattern's pieces. */
Message match_message(uint32_t column, uint32_t count);
/* Of counts by one key. With `is_ordered` the program is of a kind that cannot be spread. */
Message spread_message(SpreadRequest request, bool is_ordered);
/* With one mark, in no table's file. */
Message marks_message(MarkKind kind);

#endif

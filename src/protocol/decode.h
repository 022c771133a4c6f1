/* Checks requests before the service looks inside them. */
#ifndef GPUCOUNT_PROTOCOL_DECODE_H
#define GPUCOUNT_PROTOCOL_DECODE_H

#include "protocol/messages.h"

/* A MESSAGE_PROBE or MESSAGE_FINISH. */
typedef struct Evaluation {
	uint64_t batches;
	bool has_program;
	Program program;
} Evaluation;

/* Whether the body is whole and consistent in itself. What depends on the connection's state is checked later. */
bool request_is_well_formed(const MessageHeader *header, const void *body);

/* Each is false if the body ends too soon or makes no sense. Pointers lead into the body. */
bool read_open(Reader *reader, const OpenJob **open, Program *program, const DictionaryKey **keys);
bool read_evaluation(Reader *reader, Evaluation *evaluation);

#endif

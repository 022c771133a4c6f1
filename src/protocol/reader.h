/* Takes the parts of a message's body in turn, and never reads past its end. */
#ifndef GPUCOUNT_PROTOCOL_READER_H
#define GPUCOUNT_PROTOCOL_READER_H

#include <stddef.h>

typedef struct Reader {
	const char *next; /* aligned to 8 bytes */
	size_t left;
} Reader;

/* NULL if the body ends too soon. */
static inline const void *reader_take(Reader *reader, size_t count, size_t size)
{
	const void *taken = reader->next;

	if (count > reader->left / size)
		return NULL;
	reader->next += count * size;
	reader->left -= count * size;
	return taken;
}

#endif

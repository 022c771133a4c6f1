/* Tries a pattern on a dictionary's values. It is literal pieces with any bytes between them, as LIKE's % makes. */
#ifndef GPUCOUNT_DICTIONARY_PATTERNS_H
#define GPUCOUNT_DICTIONARY_PATTERNS_H

#include "dictionary/dictionary.h"

typedef struct Matching {
	const MappedFile *file;
	const char *pieces; /* packed, and at least two: the first must start a value, and the last must end it */
	const char *pieces_end;
	uint8_t *matches; /* gets 0 or 1 for each id */
} Matching;

/* A ShareTask, of a Matching. */
void match_pattern(void *context, uint32_t first, uint32_t end);

#endif

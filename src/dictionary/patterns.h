/* Tries a pattern on a dictionary's values. It is literal pieces with any bytes between them, as LIKE's % makes. */
#ifndef GPUCOUNT_DICTIONARY_PATTERNS_H
#define GPUCOUNT_DICTIONARY_PATTERNS_H

#include "dictionary/dictionary.h"

/*
 * The pieces are packed, and there are at least two: the first must start a value, and the last must end it. Writes
 * 0 or 1 for each of the first `count` ids. False if the call is cancelled.
 */
bool match_pattern(const MappedFile *file, EngineCall *call, uint32_t count, const void *pieces, size_t bytes,
                   int threads, uint8_t *matches);

#endif

/* Finds each value of one dictionary in another, for a join. */
#ifndef GPUCOUNT_DICTIONARY_TRANSLATION_H
#define GPUCOUNT_DICTIONARY_TRANSLATION_H

#include "dictionary/dictionary.h"

typedef struct IdRange {
	uint32_t first;
	uint32_t end;
} IdRange;

typedef struct Translating {
	const MappedFile *own;
	const MappedFile *other;
	uint32_t *map; /* by own id: the other's, or NO_ID. It is right for the ids that are new to neither. */
	IdRange new_own;
	IdRange new_other;
} Translating;

/* False if the call is cancelled. */
bool translate_new_ids(Translating *translating, EngineCall *call, int threads);

#endif

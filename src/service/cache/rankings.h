/*
 * The orders that backends have worked out for a dictionary, kept for later queries. A ranking never changes: one
 * that covers more ids replaces it.
 *
 * A *translation* is kept in the same way. It has only a map, from each id to that of the same value in another
 * dictionary, or to NO_ID.
 */
#ifndef GPUCOUNT_SERVICE_CACHE_RANKINGS_H
#define GPUCOUNT_SERVICE_CACHE_RANKINGS_H

#include <stdatomic.h>

#include "service/cache/dictionaries.h"

typedef struct RankingKey {
	OrderKey order;
	uint64_t other_dictionary; /* of a translation: its dictionary_identity() */
} RankingKey;

struct Ranking {
	atomic_int references;
	Dictionary *payer; /* NULL if there was no room for it: it is then in a temporary file, and is not kept */
	RankingKey key;
	uint32_t count;
	bool has_ties;
	MappedFile file; /* the sorted ids, then their maps */
	void *engine_maps;
	uint64_t held_bytes;  /* of those, if it has no payer */
	uint32_t other_count; /* of a translation: it leads to at least this many of the other's ids */
};

/* These give the caller a reference, which it releases before it closes the dictionary. NULL if none is kept. */
Ranking *ranking_find(Dictionary *dictionary, RankingKey key);
/* Covers both as they are now. It waits for no room, and gives NULL without any, or if the call is cancelled. */
Ranking *ranking_translate(Dictionary *dictionary, Dictionary *other, EngineCall *call);
EngineStatus ranking_create(Dictionary *dictionary, EngineCall *call, uint64_t disk_limit, OrderKey order,
                            const uint32_t *sorted, uint32_t count, Ranking **made);
/* Both take NULL, as a ranking of no ids. */
void ranking_release(Ranking *ranking);
void ranking_attach(const Ranking *ranking, IdMap *map);

#endif

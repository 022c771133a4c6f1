/*
 * The orders that backends have worked out for a dictionary, kept for later queries. A ranking never changes: one
 * that covers more ids replaces it.
 */
#ifndef GPUCOUNT_SERVICE_CACHE_RANKINGS_H
#define GPUCOUNT_SERVICE_CACHE_RANKINGS_H

#include <stdatomic.h>

#include "service/cache/dictionaries.h"

struct Ranking {
	atomic_int references;
	Dictionary *payer; /* NULL if there was no room for it: it is then in a temporary file, and is not kept */
	OrderKey order;
	uint32_t count;
	bool has_ties;
	MappedFile file; /* the sorted ids, then their maps */
	void *engine_maps;
	uint64_t held_bytes; /* of those, if it has no payer */
};

/* Both give the caller a reference, which it releases before it closes the dictionary. NULL if none is kept. */
Ranking *ranking_find(Dictionary *dictionary, OrderKey order);
EngineStatus ranking_create(Dictionary *dictionary, EngineCall *call, uint64_t disk_limit, OrderKey order,
                            const uint32_t *sorted, uint32_t count, Ranking **made);
/* Both take NULL, as a ranking of no ids. */
void ranking_release(Ranking *ranking);
void ranking_attach(const Ranking *ranking, IdMap *map);

#endif

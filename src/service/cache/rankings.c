/* See rankings.h. */
#include "service/cache/rankings.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dictionary/ranks.h"
#include "service/budget.h"
#include "service/cache/store.h"
#include "service/service.h"

/* Covers what every dictionary keeps. Nothing is called under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static size_t host_bytes(const Ranking *ranking)
{
	return ranking->count * sizeof(uint32_t) + rank_maps_bytes(ranking->count, ranking->has_ties);
}

/* The CPU engine reads the maps in the file. */
static size_t engine_bytes(const Ranking *ranking)
{
	return service_engine->host == service_engine ? 0 : rank_maps_bytes(ranking->count, ranking->has_ties);
}

static uint32_t *host_maps(const Ranking *ranking)
{
	return (uint32_t *)ranking->file.memory + ranking->count;
}

void ranking_release(Ranking *ranking)
{
	if (!ranking || --ranking->references > 0)
		return;
	if (ranking->engine_maps)
		service_engine->ops->release(service_engine, ranking->engine_maps, engine_bytes(ranking));
	if (ranking->payer)
		dictionary_refund(ranking->payer, host_bytes(ranking), engine_bytes(ranking));
	budget_let_go(ranking->held_bytes);
	mapped_file_close(&ranking->file);
	free(ranking);
}

void ranking_attach(const Ranking *ranking, IdMap *map)
{
	if (ranking)
		attach_rank_map(map, host_maps(ranking), ranking->engine_maps, ranking->count, ranking->has_ties);
	else
		attach_rank_map(map, NULL, NULL, 0, false);
}

/* That of the order's ranking, or else the last. */
static int place_of(Ranking *const *kept, OrderKey order)
{
	int place = 0;

	while (place < KEPT_RANKINGS - 1 && !(kept[place] && same_order(kept[place]->order, order)))
		place++;
	return place;
}

Ranking *ranking_find(Dictionary *dictionary, OrderKey order)
{
	Ranking **kept = dictionary_rankings(dictionary);
	Ranking *found;

	pthread_mutex_lock(&lock);
	found = kept[place_of(kept, order)];
	if (found && same_order(found->order, order))
		found->references++;
	else
		found = NULL;
	pthread_mutex_unlock(&lock);
	return found;
}

static void keep(Dictionary *dictionary, Ranking *ranking)
{
	Ranking **kept = dictionary_rankings(dictionary);
	Ranking *replaced;
	int place;

	pthread_mutex_lock(&lock);
	place = place_of(kept, ranking->order);
	replaced = kept[place];
	for (; place > 0; place--)
		kept[place] = kept[place - 1];
	kept[0] = ranking;
	ranking->references++;
	pthread_mutex_unlock(&lock);
	ranking_release(replaced);
}

/* The job keeps the engine's copy while it waits for its client or for the turn, so someone must hold it. */
static bool hold_for_job(Ranking *ranking)
{
	bool is_held = budget_hold(engine_bytes(ranking));

	if (!is_held) {
		cache_give_way();
		is_held = budget_hold(engine_bytes(ranking));
	}
	ranking->held_bytes = is_held ? engine_bytes(ranking) : 0;
	return is_held;
}

static EngineStatus copy_to_engine(Ranking *ranking, EngineCall *call)
{
	const EngineOps *ops = service_engine->ops;
	EngineStatus status;

	if (!ranking->payer && !hold_for_job(ranking)) {
		snprintf(call->error, sizeof(call->error), "The order of %u distinct values takes %zu bytes on the GPU.",
		         ranking->count, engine_bytes(ranking));
		return ENGINE_OUT_OF_MEMORY;
	}
	status = ops->allocate(service_engine, call, engine_bytes(ranking), &ranking->engine_maps);
	if (status == ENGINE_OUT_OF_MEMORY && budget_take_turn(call))
		status = ops->allocate(service_engine, call, engine_bytes(ranking), &ranking->engine_maps);
	budget_end_turn();
	if (status != ENGINE_OK) {
		ranking->engine_maps = NULL;
		return status;
	}
	return ops->upload(service_engine, call, ranking->engine_maps, host_maps(ranking), engine_bytes(ranking));
}

EngineStatus ranking_create(Dictionary *dictionary, EngineCall *call, uint64_t disk_limit, OrderKey order,
                            const uint32_t *sorted, uint32_t count, Ranking **made)
{
	Ranking *ranking = service_allocate(1, sizeof(Ranking));
	EngineStatus status;

	*ranking = (Ranking){1, NULL, order, count, ranks_have_ties(sorted, count), mapped_file_of_nothing(false)};
	if (dictionary_charge(dictionary, host_bytes(ranking), engine_bytes(ranking)))
		ranking->payer = dictionary;
	status = mapped_file_grow(&ranking->file, call, host_bytes(ranking), !ranking->payer, disk_limit);
	if (status == ENGINE_OK) {
		memcpy(ranking->file.memory, sorted, count * sizeof(uint32_t));
		write_rank_maps(sorted, count, ranking->has_ties, host_maps(ranking));
	}
	if (status == ENGINE_OK && engine_bytes(ranking) > 0)
		status = copy_to_engine(ranking, call);
	if (status != ENGINE_OK)
		ranking_release(ranking);
	else if (ranking->payer)
		keep(dictionary, ranking);
	*made = status == ENGINE_OK ? ranking : NULL;
	return status;
}

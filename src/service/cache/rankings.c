/* See rankings.h. */
#include "service/cache/rankings.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dictionary/ranks.h"
#include "dictionary/translation.h"
#include "service/budget.h"
#include "service/cache/store.h"
#include "service/service.h"

/* Covers what every dictionary keeps. Nothing is called under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static size_t sorted_ids(const Ranking *ranking)
{
	return ranking->key.other_dictionary ? 0 : ranking->count;
}

static size_t host_bytes(const Ranking *ranking)
{
	return sorted_ids(ranking) * sizeof(uint32_t) + rank_maps_bytes(ranking->count, ranking->has_ties);
}

/* The CPU engine reads the maps in the file. */
static size_t engine_bytes(const Ranking *ranking)
{
	return service_engine->host == service_engine ? 0 : rank_maps_bytes(ranking->count, ranking->has_ties);
}

static uint32_t *host_maps(const Ranking *ranking)
{
	return (uint32_t *)ranking->file.memory + sorted_ids(ranking);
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

static bool has_key(const Ranking *ranking, RankingKey key)
{
	return ranking && same_order(ranking->key.order, key.order) &&
	       ranking->key.other_dictionary == key.other_dictionary;
}

/* That of the key's ranking, or else the last. */
static int place_of(Ranking *const *kept, RankingKey key)
{
	int place = 0;

	while (place < KEPT_RANKINGS - 1 && !has_key(kept[place], key))
		place++;
	return place;
}

Ranking *ranking_find(Dictionary *dictionary, RankingKey key)
{
	Ranking **kept = dictionary_rankings(dictionary);
	Ranking *found;

	pthread_mutex_lock(&lock);
	found = kept[place_of(kept, key)];
	if (has_key(found, key))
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
	place = place_of(kept, ranking->key);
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

	*ranking = (Ranking){1, NULL, {order}, count, ranks_have_ties(sorted, count), mapped_file_of_nothing(false)};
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

/* Takes what an earlier one has, so that only the values that are new to either dictionary are looked up. */
static bool fill_translation(Ranking *made, const Ranking *earlier, Dictionary *other, EngineCall *call)
{
	Translating translating = {.map = host_maps(made),
	                           {earlier ? earlier->count : 0, made->count},
	                           {earlier ? earlier->other_count : made->other_count, made->other_count}};
	bool has_ended;

	if (earlier)
		memcpy(translating.map, host_maps(earlier), host_bytes(earlier));
	dictionaries_lock(made->payer, other, &translating.own, &translating.other);
	has_ended = translate_new_ids(&translating, call, service_cores);
	dictionaries_unlock(made->payer, other);
	return has_ended;
}

static Ranking *create_translation(Dictionary *dictionary, Dictionary *other, RankingKey key,
                                   const Ranking *earlier, EngineCall *call)
{
	const EngineOps *ops = service_engine->ops;
	Ranking *made = service_allocate(1, sizeof(Ranking));
	EngineStatus status = ENGINE_OUT_OF_MEMORY;

	*made = (Ranking){1,
	                  NULL,
	                  key,
	                  dictionary_count(dictionary),
	                  false,
	                  mapped_file_of_nothing(true),
	                  .other_count = dictionary_count(other)};
	if (dictionary_charge(dictionary, host_bytes(made), engine_bytes(made))) {
		made->payer = dictionary;
		status = mapped_file_grow(&made->file, call, host_bytes(made), false, 0);
	}
	if (status == ENGINE_OK && !fill_translation(made, earlier, other, call))
		status = ENGINE_CANCELLED;
	if (status == ENGINE_OK && engine_bytes(made) > 0 &&
	    (status = ops->allocate(service_engine, call, engine_bytes(made), &made->engine_maps)) == ENGINE_OK)
		status = ops->upload(service_engine, call, made->engine_maps, host_maps(made), engine_bytes(made));
	service_end_if_failed(status, call);
	if (status == ENGINE_OK) {
		keep(dictionary, made);
		return made;
	}
	*call->error = 0;
	ranking_release(made);
	return NULL;
}

Ranking *ranking_translate(Dictionary *dictionary, Dictionary *other, EngineCall *call)
{
	RankingKey key = {.other_dictionary = dictionary_identity(dictionary_lock(other))};
	Ranking *earlier;
	Ranking *made;

	dictionary_unlock(other);
	earlier = ranking_find(dictionary, key);
	if (earlier && earlier->count == dictionary_count(dictionary) &&
	    earlier->other_count == dictionary_count(other))
		return earlier;
	made = create_translation(dictionary, other, key, earlier, call);
	ranking_release(earlier);
	return made;
}

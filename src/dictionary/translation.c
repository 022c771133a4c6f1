/* See translation.h. */
#include "dictionary/translation.h"

#include "engine/shares.h"

/* Looks up one group of the ids from `first` on. Returns how many that has. */
static uint32_t find_group(const MappedFile *source, const MappedFile *target, uint32_t first, uint32_t end,
                           uint32_t *ids)
{
	uint32_t count = end - first < LOOK_UP_GROUP ? end - first : LOOK_UP_GROUP;
	Bytes values[LOOK_UP_GROUP];

	for (uint32_t v = 0; v < count; v++)
		values[v] = dictionary_value(source, first + v);
	dictionary_find(target, values, count, ids);
	return count;
}

static void translate_own(void *context, uint32_t first, uint32_t end)
{
	const Translating *translating = context;
	uint32_t start = translating->new_own.first;

	for (uint32_t id = start + first; id < start + end;)
		id += find_group(translating->own, translating->other, id, start + end, translating->map + id);
}

/* An old value of ours may be among the other's new ones. */
static void translate_other(void *context, uint32_t first, uint32_t end)
{
	const Translating *translating = context;
	uint32_t start = translating->new_other.first;

	for (uint32_t id = start + first; id < start + end;) {
		uint32_t own[LOOK_UP_GROUP];
		uint32_t count = find_group(translating->other, translating->own, id, start + end, own);

		for (uint32_t v = 0; v < count; v++, id++)
			if (own[v] < translating->new_own.first)
				translating->map[own[v]] = id;
	}
}

bool translate_new_ids(Translating *translating, EngineCall *call, int threads)
{
	return run_in_shares(call, threads, translating->new_own.end - translating->new_own.first, translate_own,
	                     translating) &&
	       run_in_shares(call, threads, translating->new_other.end - translating->new_other.first, translate_other,
	                     translating);
}

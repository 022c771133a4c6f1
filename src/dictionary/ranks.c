/* See ranks.h. */
#include "dictionary/ranks.h"

bool ranks_have_ties(const uint32_t *sorted, uint32_t count)
{
	uint32_t marks = 0;

	for (uint32_t position = 0; position < count; position++)
		marks |= sorted[position];
	return marks & EQUALS_PREVIOUS;
}

void write_rank_maps(const uint32_t *sorted, uint32_t count, bool has_ties, uint32_t *maps)
{
	uint32_t first_equal = 0;

	for (uint32_t position = 0; position < count; position++) {
		uint32_t id = ranked_id(sorted[position]);

		first_equal = sorted[position] & EQUALS_PREVIOUS ? first_equal : position;
		maps[id] = position;
		if (has_ties)
			maps[count + id] = first_equal;
	}
}

void attach_rank_map(IdMap *map, const uint32_t *host, const uint32_t *device, uint32_t count, bool has_ties)
{
	size_t first = map->gives_classes && has_ties ? count : 0;

	map->size = count;
	map->host = host ? host + first : NULL;
	map->device = device ? device + first : NULL;
}

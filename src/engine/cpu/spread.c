/* spread(): on one thread, so that claiming a place takes no atomic. */
#include <string.h>

#include "engine/cpu/work.h"

/* The places of this many rows are found and fetched together, so that their cache misses overlap. */
#define GROUP_ROWS 64

static void prefetch_place(const Spreading *spreading, uint32_t place)
{
	for (const HeldTable *table = spreading->tables; table <= spreading->tables + spreading->last_column; table++)
		if (place < table->places)
			__builtin_prefetch((char *)table->entries + (size_t)place * table->width, 1);
}

void spread_rows(CpuWork *work, const Spreading *spreading, SpreadOutcome *outcome)
{
	int8_t *presence = memset(spreading->tables[spreading->last_column].entries, -1, spreading->table_bytes);

	*outcome = (SpreadOutcome){0};
	for (uint32_t first = 0; first < spreading->rows && !work_should_stop_at(work, 0, first); first += GROUP_ROWS) {
		uint32_t count = spreading->rows - first < GROUP_ROWS ? spreading->rows - first : GROUP_ROWS;
		uint32_t places[GROUP_ROWS];

		for (uint32_t r = 0; r < count; r++)
			places[r] = place_of_row(spreading, spreading->ids.host, first + r);
		for (uint32_t r = 0; r < count; r++)
			prefetch_place(spreading, places[r]);
		for (uint32_t r = 0; r < count; r++) {
			if (places[r] == NO_PLACE)
				continue;
			outcome->keys_repeat |= presence[places[r]] == 0 || spread_row(spreading, first + r, places[r]);
			outcome->filled_places += presence[places[r]] != 0;
			presence[places[r]] = 0;
		}
	}
}

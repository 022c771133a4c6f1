/* What spread() does with one row, on either engine. */
#ifndef GPUCOUNT_ENGINE_SPREADING_H
#define GPUCOUNT_ENGINE_SPREADING_H

#include "program/program.h"

#define NO_PLACE UINT32_MAX

/*
 * Rows go to the places of their keys, in a table for each column. The first column is the key. The last counts
 * what a row stands for, and its table gets a 0 for each key that has a row. A table without places is left out.
 */
typedef struct Spreading {
	const Vector *columns;
	const HeldTable *tables; /* in one allocation, which the last table's entries start */
	size_t table_bytes;
	int last_column;
	uint32_t rows;
	IdMap ids; /* unless its size is 0, a key is an id, and this has its place */
} Spreading;

typedef struct SpreadOutcome {
	uint32_t filled_places;
	uint32_t keys_repeat; /* a place was wanted by a second row, or by one that stands for several */
} SpreadOutcome;

/* `ids` is the map's table, for this side of the bus. */
HOST_DEVICE uint32_t place_of_row(const Spreading *spreading, const uint32_t *ids, uint32_t row)
{
	const HeldTable *presence = &spreading->tables[spreading->last_column];
	uint64_t place = (uint64_t)vector_get(spreading->columns, row) - (uint64_t)presence->first_key;

	if (spreading->ids.size > 0)
		place = place < spreading->ids.size ? ids[place] : NO_PLACE;
	return place < presence->places && !vector_is_null(spreading->columns, row) ? (uint32_t)place : NO_PLACE;
}

/* For the row that has claimed the place. Returns whether it stands for several. */
HOST_DEVICE bool spread_row(const Spreading *spreading, uint32_t row, uint32_t place)
{
	for (int c = 0; c < spreading->last_column; c++) {
		const HeldTable *table = &spreading->tables[c];
		Vector target = {table->entries, NULL, table->base, table->range, (uint8_t)table->width};

		if (table->places > 0 && !vector_is_null(&spreading->columns[c], row))
			vector_set(&target, place, vector_get(&spreading->columns[c], row), false);
	}
	return vector_get(&spreading->columns[spreading->last_column], row) > 1;
}

#endif

/*
 * The side of a join, *spread* by its one key: a table for each column, with a place for every key that the other
 * table can have. The engine makes those, and the job that joins the side holds them, so no row reaches the
 * backend.
 */
#ifndef GPUCOUNT_PROTOCOL_SPREADS_H
#define GPUCOUNT_PROTOCOL_SPREADS_H

#include "program/steps.h"

/*
 * It is followed by what a MESSAGE_PROBE has. The program has one grouping, by the key and the other columns, and
 * its one aggregate counts rows. If the keys are too far apart or there is no room, the rows come as from a probe,
 * and the reply is empty.
 */
typedef struct SpreadRequest {
	uint64_t other_job; /* 0 if that is not in the service */
	uint16_t column;    /* these two have the dictionaries */
	uint16_t other_column;
	uint16_t has_ids;   /* the key is an id, and its place is the same value's id in the other job */
	uint16_t reads_key; /* if not, its table has no places */
} SpreadRequest;

/* Tables that a job now holds, without their entries. Those of a spread are as in engine/spreading.h. */
typedef struct HeldTables {
	uint32_t first_number;
	uint32_t count;
	uint32_t rows; /* these two are of a spread */
	uint32_t keys_repeat;
	HeldTable tables[];
} HeldTables;

static inline size_t held_tables_bytes(uint32_t count)
{
	return sizeof(HeldTables) + count * sizeof(HeldTable);
}

#endif

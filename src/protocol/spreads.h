/*
 * The side of a join, *spread* by its one key: a table for each column, with a place for every key that the other
 * table can have. The service makes those on all cores, and they are far smaller than the rows.
 */
#ifndef GPUCOUNT_PROTOCOL_SPREADS_H
#define GPUCOUNT_PROTOCOL_SPREADS_H

#include <stddef.h>
#include <stdint.h>

/*
 * It is followed by what a MESSAGE_PROBE has. The program has one grouping, by the key and the other columns, and
 * its one aggregate counts rows. If the keys are too far apart, the rows come as from a probe, and the reply is
 * empty.
 */
typedef struct SpreadRequest {
	uint64_t other_job; /* unless 0, the key is an id, and its place is the same value's id in that job */
	uint16_t column;    /* these two have the dictionaries */
	uint16_t other_column;
	uint32_t reads_key; /* if not, it gets no table */
} SpreadRequest;

/* Its entries are the values less the base, as signed integers; -1 is NULL, or a key that the side lacks. */
typedef struct SpreadTable {
	int64_t base;
	uint32_t offset; /* from the start of the reply */
	uint32_t width;
} SpreadTable;

typedef struct Spread {
	int64_t first_key;
	uint32_t places;
	uint32_t rows;
	uint64_t keys_repeat;
	SpreadTable presence; /* 0 for each key that the side has */
	SpreadTable columns[];
} Spread;

#endif

/*
 * The file that lists the cached columns, so that they can be loaded again after a restart. The service writes it,
 * and the prewarm leader reads it. It has a line of five numbers for each column, the most used first.
 */
#ifndef GPUCOUNT_PROTOCOL_COLUMN_LIST_H
#define GPUCOUNT_PROTOCOL_COLUMN_LIST_H

#include "protocol/table_scans.h"

/* In the data directory, so that a base backup passes it on to a standby. */
#define COLUMN_LIST_PATH "gpucount.columns"

typedef struct ListedColumn {
	TableId table;
	int16_t attnum;  /* as in ColumnKey */
	uint32_t blocks; /* of the table */
	uint64_t bytes;  /* that the column takes when all of those are cached; 0 loads it whatever that evicts */
} ListedColumn;

#endif

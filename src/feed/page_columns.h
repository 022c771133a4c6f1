/* Copies the wanted attributes of heap tuples into a batch, without forming slots. */
#ifndef GPUCOUNT_FEED_PAGE_COLUMNS_H
#define GPUCOUNT_FEED_PAGE_COLUMNS_H

#include "access/htup_details.h"

#include "program/vector.h"

typedef struct WantedColumn {
	AttrNumber attnum;
	int width;
	int offset; /* in a tuple without NULLs; -1 if a variable-length attribute comes before it */
	bool has_missing;
	int64 missing; /* its value in rows stored before it was added */
} WantedColumn;

typedef struct PageColumns {
	TupleDesc description;
	WantedColumn wanted[MAX_INPUT_COLUMNS];
	int by_attnum[MAX_INPUT_COLUMNS]; /* indexes of `wanted` */
	int count;
	AttrNumber last_attnum;
	bool offsets_are_fixed;
} PageColumns;

void page_columns_init(PageColumns *layout, TupleDesc description, const AttrNumber *attnums, int count);
void page_columns_copy(const PageColumns *layout, const HeapTupleHeader *tuples, int count, PlainColumn *columns,
                       size_t first_row);

#endif

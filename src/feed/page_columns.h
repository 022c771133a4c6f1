/* Copies the wanted attributes of heap tuples into a batch, without forming slots. */
#ifndef GPUCOUNT_FEED_PAGE_COLUMNS_H
#define GPUCOUNT_FEED_PAGE_COLUMNS_H

#include "access/htup_details.h"

#include "program/vector.h"

typedef struct WantedColumn {
	int input; /* its place among the job's columns */
	AttrNumber attnum;
	int width;
	int offset; /* in a tuple without NULLs; -1 if a variable-length attribute comes before it */
	bool has_missing;
	int64 missing; /* its value in rows stored before it was added */
} WantedColumn;

typedef struct PageColumns {
	TupleDesc description;
	WantedColumn *wanted; /* in the order of their attnums */
	int count;
} PageColumns;

/* Both allocate in the current memory context. A subset has the columns whose byte in `marks` is `mark`. */
void page_columns_init(PageColumns *layout, TupleDesc description, const AttrNumber *attnums, int count);
PageColumns page_columns_subset(const PageColumns *layout, const uint8 *marks, uint8 mark);

void page_columns_copy(const PageColumns *layout, const HeapTupleHeader *tuples, int count, PlainColumn *columns,
                       size_t first_row);

#endif

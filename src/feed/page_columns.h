/* Copies the wanted attributes of heap tuples into a batch, without forming slots. */
#ifndef GPUCOUNT_FEED_PAGE_COLUMNS_H
#define GPUCOUNT_FEED_PAGE_COLUMNS_H

#include "access/htup_details.h"

#include "types/encodings.h"

/* No table has it, so it is NULL in every row that is read from the heap. */
#define ABSENT_ATTNUM (MaxHeapAttributeNumber + 1)

/* What it takes to step over an attribute. */
typedef struct AttributeShape {
	int16 length; /* -1 if it varies */
	uint8 alignment;
} AttributeShape;

typedef struct WantedColumn {
	int input; /* its place among the job's columns */
	AttrNumber attnum;
	StoredType type;
	/* In a tuple without NULLs, this attribute is the last up to it that follows only fixed lengths, which end
	 * here. */
	int last_fixed;
	int fixed_end;
	bool has_missing;
	Datum missing; /* its value in rows stored before it was added */
} WantedColumn;

typedef struct PageColumns {
	TupleDesc description;
	const AttributeShape *shapes;
	WantedColumn *wanted; /* in the order of their attnums */
	int count;
} PageColumns;

/* Both allocate in the current memory context. A subset has the columns whose byte in `marks` is `mark`. */
void page_columns_init(PageColumns *layout, TupleDesc description, const AttrNumber *attnums,
                       const StoredType *types, int count);
PageColumns page_columns_subset(const PageColumns *layout, const uint8 *marks, uint8 mark);

/* A column that is not of integers gets Datums, which point into the page, for client_encode(). */
void page_columns_copy(const PageColumns *layout, const HeapTupleHeader *tuples, int count, PlainColumn *columns,
                       size_t first_row);

#endif

/* Runs of plain tuples are copied a column at a time, by fixed offsets; any other tuple is walked. */
#include "postgres.h"

#include "compat.h"
#include "types/integer_types.h"
#include "feed/page_columns.h"

static int compare_attnums(const void *a, const void *b)
{
	return ((const WantedColumn *)a)->attnum - ((const WantedColumn *)b)->attnum;
}

static void find_fixed_offsets(PageColumns *layout)
{
	WantedColumn *wanted = layout->wanted;
	WantedColumn *end = wanted + layout->count;
	size_t offset = 0;

	for (int index = 0; wanted < end && TupleDescAttr(layout->description, index)->attlen >= 0; index++) {
		Form_pg_attribute attribute = TupleDescAttr(layout->description, index);

		offset = att_align_nominal(offset, attribute->attalign);
		for (; wanted < end && wanted->attnum == index + 1; wanted++)
			wanted->offset = (int)offset;
		offset += attribute->attlen;
	}
}

void page_columns_init(PageColumns *layout, TupleDesc description, const AttrNumber *attnums, int count)
{
	*layout = (PageColumns){description, palloc(count * sizeof(WantedColumn)), count};
	for (int c = 0; c < count; c++) {
		int width = TupleDescAttr(description, attnums[c] - 1)->attlen;
		bool is_null;
		Datum missing = getmissingattr(description, attnums[c], &is_null);

		layout->wanted[c] =
		    (WantedColumn){c, attnums[c], width, -1, !is_null, is_null ? 0 : datum_to_integer(missing, width)};
	}
	qsort(layout->wanted, count, sizeof(WantedColumn), compare_attnums);
	find_fixed_offsets(layout);
}

PageColumns page_columns_subset(const PageColumns *layout, const uint8 *marks, uint8 mark)
{
	PageColumns subset = {layout->description, palloc(layout->count * sizeof(WantedColumn))};

	for (const WantedColumn *wanted = layout->wanted; wanted < layout->wanted + layout->count; wanted++)
		if (marks[wanted->input] == mark)
			subset.wanted[subset.count++] = *wanted;
	return subset;
}

/* For tuples with NULLs, variable-length attributes in front, or fewer attributes than the table now has. */
static void walk_tuple(const PageColumns *layout, HeapTupleHeader tuple, PlainColumn *columns, size_t row)
{
	const char *data = (char *)tuple + tuple->t_hoff;
	int stored = HeapTupleHeaderGetNatts(tuple);
	bool has_nulls = tuple->t_infomask & HEAP_HASNULL;
	size_t offset = 0;
	int index = 0;

	for (const WantedColumn *wanted = layout->wanted; wanted < layout->wanted + layout->count; wanted++) {
		PlainColumn *column = &columns[wanted->input];

		if (wanted->attnum > stored) {
			plain_put(column, row, wanted->missing, !wanted->has_missing);
			continue;
		}
		if (has_nulls && att_isnull(wanted->attnum - 1, tuple->t_bits)) {
			plain_put(column, row, 0, true);
			continue;
		}
		for (; index < wanted->attnum - 1; index++) {
			Form_pg_attribute attribute = TupleDescAttr(layout->description, index);

			if (has_nulls && att_isnull(index, tuple->t_bits))
				continue;
			offset = att_align_pointer(offset, attribute->attalign, attribute->attlen, data + offset);
			offset = att_addlength_pointer(offset, attribute->attlen, data + offset);
		}
		offset = att_align_nominal(offset, TupleDescAttr(layout->description, index)->attalign);
		plain_put(column, row, stored_integer(data + offset, wanted->width, 0), false);
	}
}

/* Inlined with a constant width. */
static pg_attribute_always_inline void copy_fixed(const HeapTupleHeader *tuples, int count, int offset, int width,
                                                  PlainColumn *column, size_t first_row)
{
	int64 *values = column->values + first_row;
	ValueRange range = column->range;

	for (int t = 0; t < count; t++) {
		int64 value = stored_integer((char *)tuples[t] + tuples[t]->t_hoff + offset, width, 0);

		values[t] = value;
		widen_range(&range, value);
	}
	column->range = range;
}

static void copy_regular_tuples(const PageColumns *layout, const HeapTupleHeader *tuples, int count,
                                PlainColumn *columns, size_t first_row)
{
	for (const WantedColumn *wanted = layout->wanted; wanted < layout->wanted + layout->count; wanted++) {
		PlainColumn *column = &columns[wanted->input];

		if (wanted->width == 4)
			copy_fixed(tuples, count, wanted->offset, 4, column, first_row);
		else if (wanted->width == 8)
			copy_fixed(tuples, count, wanted->offset, 8, column, first_row);
		else
			copy_fixed(tuples, count, wanted->offset, wanted->width, column, first_row);
	}
}

/* Whether every wanted attribute lies at its fixed offset, given the last of them. */
static inline bool is_regular(const WantedColumn *last, HeapTupleHeader tuple)
{
	return last->offset >= 0 && !(tuple->t_infomask & HEAP_HASNULL) &&
	       HeapTupleHeaderGetNatts(tuple) >= last->attnum;
}

void page_columns_copy(const PageColumns *layout, const HeapTupleHeader *tuples, int count, PlainColumn *columns,
                       size_t first_row)
{
	for (int first = 0, end; layout->count > 0 && first < count; first = end + 1) {
		for (end = first; end < count && is_regular(&layout->wanted[layout->count - 1], tuples[end]); end++)
			;
		if (end > first)
			copy_regular_tuples(layout, tuples + first, end - first, columns, first_row + first);
		if (end < count)
			walk_tuple(layout, tuples[end], columns, first_row + end);
	}
}

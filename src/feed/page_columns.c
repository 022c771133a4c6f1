#include "postgres.h"

#include "compat.h"
#include "types/integer_types.h"
#include "feed/page_columns.h"

static int fixed_offset(TupleDesc description, AttrNumber attnum)
{
	size_t offset = 0;

	for (int index = 0;; index++) {
		Form_pg_attribute attribute = TupleDescAttr(description, index);

		if (attribute->attlen < 0)
			return -1;
		offset = att_align_nominal(offset, attribute->attalign);
		if (index == attnum - 1)
			return (int)offset;
		offset += attribute->attlen;
	}
}

void page_columns_init(PageColumns *layout, TupleDesc description, const AttrNumber *attnums, int count)
{
	*layout = (PageColumns){.description = description, .count = count, .offsets_are_fixed = true};
	for (int c = 0; c < count; c++) {
		WantedColumn *wanted = &layout->wanted[c];
		bool is_null;
		Datum missing = getmissingattr(description, attnums[c], &is_null);
		int position = c;

		wanted->attnum = attnums[c];
		wanted->width = TupleDescAttr(description, wanted->attnum - 1)->attlen;
		wanted->offset = fixed_offset(description, wanted->attnum);
		wanted->has_missing = !is_null;
		wanted->missing = is_null ? 0 : datum_to_integer(missing, wanted->width);
		layout->offsets_are_fixed &= wanted->offset >= 0;
		layout->last_attnum = Max(layout->last_attnum, wanted->attnum);

		for (; position > 0 && attnums[layout->by_attnum[position - 1]] > wanted->attnum; position--)
			layout->by_attnum[position] = layout->by_attnum[position - 1];
		layout->by_attnum[position] = c;
	}
}

/* For tuples with NULLs, variable-length attributes in front, or fewer attributes than the table now has. */
static void walk_tuple(const PageColumns *layout, HeapTupleHeader tuple, PlainColumn *columns, size_t row)
{
	const char *data = (char *)tuple + tuple->t_hoff;
	int stored = HeapTupleHeaderGetNatts(tuple);
	bool has_nulls = tuple->t_infomask & HEAP_HASNULL;
	size_t offset = 0;
	int index = 0;

	for (const int *c = layout->by_attnum; c < layout->by_attnum + layout->count; c++) {
		const WantedColumn *wanted = &layout->wanted[*c];

		if (wanted->attnum > stored) {
			plain_put(&columns[*c], row, wanted->missing, !wanted->has_missing);
			continue;
		}
		if (has_nulls && att_isnull(wanted->attnum - 1, tuple->t_bits)) {
			plain_put(&columns[*c], row, 0, true);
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
		plain_put(&columns[*c], row, stored_integer(data + offset, wanted->width, 0), false);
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
	for (int c = 0; c < layout->count; c++) {
		const WantedColumn *wanted = &layout->wanted[c];

		if (wanted->width == 4)
			copy_fixed(tuples, count, wanted->offset, 4, &columns[c], first_row);
		else if (wanted->width == 8)
			copy_fixed(tuples, count, wanted->offset, 8, &columns[c], first_row);
		else
			copy_fixed(tuples, count, wanted->offset, wanted->width, &columns[c], first_row);
	}
}

static inline bool is_regular(const PageColumns *layout, HeapTupleHeader tuple)
{
	return !(tuple->t_infomask & HEAP_HASNULL) && HeapTupleHeaderGetNatts(tuple) >= layout->last_attnum;
}

void page_columns_copy(const PageColumns *layout, const HeapTupleHeader *tuples, int count, PlainColumn *columns,
                       size_t first_row)
{
	for (int first = 0, end; first < count; first = end + 1) {
		for (end = first; layout->offsets_are_fixed && end < count && is_regular(layout, tuples[end]); end++)
			;
		if (end > first)
			copy_regular_tuples(layout, tuples + first, end - first, columns, first_row + first);
		if (end < count)
			walk_tuple(layout, tuples[end], columns, first_row + end);
	}
}

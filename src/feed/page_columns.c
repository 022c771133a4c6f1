/* Runs of plain tuples are copied a column at a time, so that their loads overlap; any other tuple is walked. */
#include "postgres.h"

#include "utils/datum.h"

#include "compat.h"
#include "feed/page_columns.h"

static int compare_attnums(const void *a, const void *b)
{
	return ((const WantedColumn *)a)->attnum - ((const WantedColumn *)b)->attnum;
}

static AttributeShape *describe_attributes(TupleDesc description)
{
	AttributeShape *shapes = palloc(description->natts * sizeof(AttributeShape));

	for (int index = 0; index < description->natts; index++) {
		Form_pg_attribute attribute = TupleDescAttr(description, index);

		shapes[index] = (AttributeShape){attribute->attlen, att_align_nominal(1, attribute->attalign)};
	}
	return shapes;
}

static void find_fixed_offsets(PageColumns *layout)
{
	size_t end = 0;
	int index = 0;

	for (WantedColumn *wanted = layout->wanted; wanted < layout->wanted + layout->count; wanted++) {
		for (; index < Min(wanted->attnum - 1, layout->description->natts) && layout->shapes[index].length >= 0;
		     index++)
			end = TYPEALIGN(layout->shapes[index].alignment, end) + layout->shapes[index].length;
		wanted->last_fixed = index;
		wanted->fixed_end = (int)end;
	}
}

void page_columns_init(PageColumns *layout, TupleDesc description, const AttrNumber *attnums,
                       const StoredType *types, int count)
{
	*layout =
	    (PageColumns){description, describe_attributes(description), palloc(count * sizeof(WantedColumn)), count};
	for (int c = 0; c < count; c++) {
		StoredType type = types[c];
		bool is_null = true;
		Datum missing = attnums[c] == ABSENT_ATTNUM ? 0 : getmissingattr(description, attnums[c], &is_null);

		layout->wanted[c] = (WantedColumn){c, attnums[c], type, .has_missing = !is_null,
		                                   is_null ? 0 : datumCopy(missing, type.by_value, type.length)};
	}
	qsort(layout->wanted, count, sizeof(WantedColumn), compare_attnums);
	find_fixed_offsets(layout);
}

PageColumns page_columns_subset(const PageColumns *layout, const uint8 *marks, uint8 mark)
{
	PageColumns subset = {layout->description, layout->shapes, palloc(layout->count * sizeof(WantedColumn))};

	for (const WantedColumn *wanted = layout->wanted; wanted < layout->wanted + layout->count; wanted++)
		if (marks[wanted->input] == mark)
			subset.wanted[subset.count++] = *wanted;
	return subset;
}

/* A value of varying length is not aligned if its header is short, and then its first byte is not zero as padding
 * is. */
static inline size_t start_of_attribute(AttributeShape shape, const char *data, size_t offset)
{
	return shape.length < 0 && data[offset] != 0 ? offset : TYPEALIGN(shape.alignment, offset);
}

static inline Datum fetch_datum(const char *value, StoredType type)
{
	return type.by_value ? Int64GetDatum(stored_integer(value, type.length, 0)) : PointerGetDatum(value);
}

/* For tuples with NULLs, or fewer attributes than the table now has. */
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
			put_datum(column, row, wanted->type, wanted->missing, !wanted->has_missing);
			continue;
		}
		if (has_nulls && att_isnull(wanted->attnum - 1, tuple->t_bits)) {
			plain_put(column, row, 0, true);
			continue;
		}
		for (; index < wanted->attnum - 1; index++) {
			AttributeShape shape = layout->shapes[index];

			if (has_nulls && att_isnull(index, tuple->t_bits))
				continue;
			offset = start_of_attribute(shape, data, offset);
			offset += shape.length < 0 ? VARSIZE_ANY(data + offset) : (size_t)shape.length;
		}
		offset = start_of_attribute(layout->shapes[index], data, offset);
		put_datum(column, row, wanted->type, fetch_datum(data + offset, wanted->type), false);
	}
}

/* Inlined with a constant width. */
static pg_attribute_always_inline void copy_integers(const char *const *starts, int count, int offset, int width,
                                                     PlainColumn *column, size_t first_row)
{
	int64 *values = column->values + first_row;
	ValueRange range = column->range;

	for (int t = 0; t < count; t++) {
		int64 value = stored_integer(starts[t] + offset, width, 0);

		values[t] = value;
		widen_range(&range, value);
	}
	column->range = range;
}

/* Each value lies `offset` after its start. */
static void copy_values(const char *const *starts, int count, int offset, StoredType type, PlainColumn *column,
                        size_t first_row)
{
	int64 *values = column->values + first_row;

	if (type.encoding != ENCODING_INTEGER)
		for (int t = 0; t < count; t++)
			values[t] = DatumGetInt64(fetch_datum(starts[t] + offset, type));
	else if (type.length == 4)
		copy_integers(starts, count, offset, 4, column, first_row);
	else if (type.length == 8)
		copy_integers(starts, count, offset, 8, column, first_row);
	else
		copy_integers(starts, count, offset, type.length, column, first_row);
}

/* A tuple's data is aligned for any type, so its addresses align as its offsets do. */
static void step_to_attribute(AttributeShape shape, const char **cursors, int count)
{
	for (int t = 0; t < count; t++)
		if (shape.length >= 0 || *cursors[t] == 0)
			cursors[t] += -(uintptr_t)cursors[t] & (shape.alignment - 1);
}

static void step_over_attribute(AttributeShape shape, const char **cursors, int count)
{
	step_to_attribute(shape, cursors, count);
	for (int t = 0; t < count; t++)
		cursors[t] += shape.length < 0 ? VARSIZE_ANY(cursors[t]) : (size_t)shape.length;
}

static void copy_regular_tuples(const PageColumns *layout, const HeapTupleHeader *tuples, int count,
                                PlainColumn *columns, size_t first_row)
{
	const char *cursors[MaxHeapTuplesPerPage];
	int index = -1; /* of the attribute that the cursors have reached, once they have left the tuples' starts */

	for (int t = 0; t < count; t++)
		cursors[t] = (char *)tuples[t] + tuples[t]->t_hoff;
	for (const WantedColumn *wanted = layout->wanted; wanted < layout->wanted + layout->count; wanted++) {
		AttributeShape shape = layout->shapes[wanted->attnum - 1];
		int offset = 0;

		if (wanted->last_fixed == wanted->attnum - 1 && shape.length >= 0)
			offset = (int)TYPEALIGN(shape.alignment, wanted->fixed_end);
		else {
			for (int t = 0; index < 0 && t < count; t++)
				cursors[t] += wanted->fixed_end;
			for (index = Max(index, wanted->last_fixed); index < wanted->attnum - 1; index++)
				step_over_attribute(layout->shapes[index], cursors, count);
			step_to_attribute(shape, cursors, count);
		}
		copy_values(cursors, count, offset, wanted->type, &columns[wanted->input], first_row);
	}
}

/* Whether it stores a value of every attribute, up to the last that is wanted. */
static inline bool is_regular(const WantedColumn *last, HeapTupleHeader tuple)
{
	int whole_bytes = last->attnum / BITS_PER_BYTE;
	int bits = (1 << last->attnum % BITS_PER_BYTE) - 1;

	if (HeapTupleHeaderGetNatts(tuple) < last->attnum)
		return false;
	if (!(tuple->t_infomask & HEAP_HASNULL))
		return true;
	for (int byte = 0; byte < whole_bytes; byte++)
		if (tuple->t_bits[byte] != 0xFF)
			return false;
	return bits == 0 || (tuple->t_bits[whole_bytes] & bits) == bits;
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

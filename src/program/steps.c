/* What can be said about steps without rows: whether they are sound, and what they can give. */
#include "program/steps.h"

static const ValueRange any_integer = {INT64_MIN, INT64_MAX};

static bool has_values(ValueRange range)
{
	return range.min <= range.max;
}

static bool includes(ValueRange range, int64_t least, int64_t greatest)
{
	return range.min <= greatest && range.max >= least;
}

static void admit(Outlook *outlook, Register result)
{
	if (result.status == STATUS_VALUE)
		widen_range(&outlook->range, result.value);
	outlook->range.has_nulls |= result.status == STATUS_NULL;
	outlook->faults |= result.status > STATUS_FAULT ? MAY_LACK : result.status == STATUS_FAULT ? MAY_FAIL : 0;
}

static void admit_all(Outlook *outlook, Outlook other)
{
	merge_range(&outlook->range, &other.range);
	outlook->faults |= other.faults;
}

/* Of some entries as they are, and as unsigned numbers, among which the negative ones come last. */
typedef struct TableEnds {
	int64_t ends[4];
} TableEnds;

/* For each width, so that the loop is vectorized. */
#define DEFINE_TABLE_ENDS(bits)                                                                                    \
	static TableEnds table_ends_##bits(const int##bits##_t *entries, size_t first, size_t last)                    \
	{                                                                                                              \
		int##bits##_t least = entries[last], greatest = least;                                                     \
		uint##bits##_t least_unsigned = least, greatest_unsigned = least;                                          \
                                                                                                                   \
		for (size_t e = first; e < last; e++) {                                                                    \
			uint##bits##_t as_unsigned = entries[e];                                                               \
                                                                                                                   \
			least = entries[e] < least ? entries[e] : least;                                                       \
			greatest = entries[e] > greatest ? entries[e] : greatest;                                              \
			least_unsigned = as_unsigned < least_unsigned ? as_unsigned : least_unsigned;                          \
			greatest_unsigned = as_unsigned > greatest_unsigned ? as_unsigned : greatest_unsigned;                 \
		}                                                                                                          \
		return (TableEnds){{least, greatest, (int##bits##_t)least_unsigned, (int##bits##_t)greatest_unsigned}};    \
	}
DEFINE_TABLE_ENDS(8)
DEFINE_TABLE_ENDS(16)
DEFINE_TABLE_ENDS(32)
DEFINE_TABLE_ENDS(64)

static Outlook table_outlook(const Step *step, const int64_t *tables, ValueRange keys)
{
	const void *entries = tables + step->table;
	__int128_t first = (__int128_t)keys.min - step->constant;
	__int128_t last = (__int128_t)keys.max - step->constant;
	Outlook outlook = {empty_range()};
	TableEnds found;

	admit(&outlook, read_table(step->kind, step, tables, keys.min));
	admit(&outlook, read_table(step->kind, step, tables, keys.max));
	first = first < 0 ? 0 : first;
	last = last < step->entries ? last : (__int128_t)step->entries - 1;
	if (first > last)
		return outlook;
	found = step->width == 1   ? table_ends_8(entries, first, last)
	        : step->width == 2 ? table_ends_16(entries, first, last)
	        : step->width == 4 ? table_ends_32(entries, first, last)
	                           : table_ends_64(entries, first, last);
	for (int e = 0; e < 4; e++)
		admit(&outlook, entry_as_register(step->kind, step, found.ends[e]));
	return outlook;
}

static int64_t greatest_magnitude(ValueRange range)
{
	return range.min == INT64_MIN ? INT64_MAX : -range.min > range.max ? -range.min : range.max;
}

static Outlook remainder_outlook(ValueRange a, ValueRange b)
{
	int64_t most = greatest_magnitude(b) - (b.min != INT64_MIN);

	return (Outlook){{a.min >= 0      ? 0
	                  : a.min > -most ? a.min
	                                  : -most,
	                  a.max <= 0     ? 0
	                  : a.max < most ? a.max
	                                 : most},
	                 includes(b, 0, 0)};
}

static bool are_finite(ValueRange codes)
{
	return codes.min > ~FLOAT8_INFINITY && codes.max < FLOAT8_INFINITY;
}

/* Whether a range of floats has any but zero that is nearer to zero than this. */
static bool has_smaller(ValueRange codes, double magnitude)
{
	return includes(codes, code_of_float(-magnitude) + 1, -2) || includes(codes, 1, code_of_float(magnitude) - 1);
}

/* The corners of the ranges would not show it. */
static bool may_underflow(int kind, ValueRange a, ValueRange b)
{
	const double tiny = 0x1p-500;

	if (kind == STEP_NARROW)
		return has_smaller(a, 0x1p-149);
	if (kind == STEP_FLOAT_DIVIDE)
		return b.min < code_of_float(-1) || b.max > code_of_float(1);
	return kind == STEP_FLOAT_MULTIPLY && has_smaller(a, 1) && has_smaller(b, 1) &&
	       (has_smaller(a, tiny) || has_smaller(b, tiny));
}

/* For a step that is monotonic in each operand, as long as no divisor is 0 and no float is infinite. */
static Outlook corner_outlook(const Step *step, const int64_t *tables, ValueRange a, ValueRange b)
{
	int kind = step->kind;
	bool combines_floats = kind >= STEP_FLOAT_ADD;
	Outlook outlook = {empty_range()};

	for (int corner = 0; corner < 4; corner++)
		admit(&outlook,
		      apply_to_values(kind, step, tables, corner & 1 ? a.max : a.min, corner & 2 ? b.max : b.min, 0));
	if ((kind == STEP_DIVIDE || kind == STEP_FLOOR_DIVIDE) && includes(b, 0, 0) && a.min > INT64_MIN)
		return (Outlook){{-greatest_magnitude(a), greatest_magnitude(a)}, MAY_FAIL};
	if (outlook.faults || ((kind == STEP_DIVIDE || kind == STEP_FLOOR_DIVIDE) && includes(b, 0, 0)) ||
	    (kind == STEP_FLOAT_DIVIDE && includes(b, -1, 0)) ||
	    (combines_floats && !(are_finite(a) && are_finite(b))) || (kind == STEP_NARROW && !are_finite(a)))
		return (Outlook){kind == STEP_NARROW  ? (ValueRange){~FLOAT4_INFINITY, FLOAT4_INFINITY + 1}
		                 : kind >= STEP_ROUND ? (ValueRange){~FLOAT8_INFINITY, FLOAT8_INFINITY + 1}
		                                      : any_integer,
		                 MAY_FAIL};
	outlook.faults = may_underflow(kind, a, b);
	return outlook;
}

/* Of floats on one side of zero, no bit lies below the least one's mantissa, or above the greatest one's. */
static Outlook places_outlook(ValueRange codes)
{
	int64_t nearest = codes.min > 0 ? codes.min : codes.max;
	int64_t least;
	int64_t greatest;

	if (!are_finite(codes) || includes(codes, -1, 0))
		return (Outlook){{0, FLOAT_PLACES - 1, true}};
	mantissa_of(nearest, &least);
	mantissa_of(nearest == codes.min ? codes.max : codes.min, &greatest);
	return (Outlook){{least, greatest + MANTISSA_BITS}};
}

static Outlook strict_outlook(const Step *step, const int64_t *tables, ValueRange a, ValueRange b, ValueRange c)
{
	int64_t digit = (int64_t)((UINT64_C(1) << (c.min == c.max ? c.min & 63 : 63)) - 1);
	Outlook outlook = {empty_range()};

	if (!has_values(a) || !has_values(b) || !has_values(c))
		return outlook;
	if (a.min == a.max && b.min == b.max && c.min == c.max) {
		admit(&outlook, apply_to_values(step->kind, step, tables, a.min, b.min, c.min));
		return outlook;
	}
	switch (step->kind) {
	case STEP_LOOK_UP:
	case STEP_ENTRY:
		return table_outlook(step, tables, a);
	case STEP_WITHIN:
		return (Outlook){{a.min > b.min ? a.min : b.min, a.max < c.max ? a.max : c.max},
		                 a.min < b.max || a.max > c.min};
	case STEP_EQUAL:
		return (Outlook){{0, includes(a, b.min, b.max)}};
	case STEP_REMAINDER:
		return remainder_outlook(a, b);
	case STEP_BIT_PLACE:
		return places_outlook(a);
	case STEP_FLOAT_DIGIT:
		return (Outlook){{a.min < -1 ? -digit : 0, a.max > 0 ? digit : 0}};
	default:
		return corner_outlook(step, tables, a, b);
	}
}

Outlook step_outlook(const Step *step, const int64_t *tables, Outlook a, Outlook b, Outlook c)
{
	bool may_be_true = has_values(a.range) && (a.range.min != 0 || a.range.max != 0);
	bool may_be_false = has_values(a.range) && includes(a.range, 0, 0);
	Outlook outlook = {empty_range(), a.faults};

	switch (step->kind) {
	case STEP_CONSTANT:
		outlook.faults = 0;
		admit(&outlook, (Register){step->constant, step->status});
		return outlook;
	case STEP_STATUS:
		return (Outlook){{!has_values(a.range), a.faults ? LAST_STATUS : a.range.has_nulls}};
	case STEP_CHOOSE:
		if (may_be_true)
			admit_all(&outlook, b);
		if (may_be_false || a.range.has_nulls)
			admit_all(&outlook, c);
		return outlook;
	case STEP_AND:
		outlook.range.has_nulls = a.range.has_nulls;
		if (may_be_false)
			widen_range(&outlook.range, 0);
		if (may_be_true || a.range.has_nulls)
			admit_all(&outlook, b);
		return outlook;
	default:
		outlook = strict_outlook(step, tables, a.range, b.range, c.range);
		outlook.range.has_nulls |= a.range.has_nulls || b.range.has_nulls || c.range.has_nulls;
		outlook.faults |= a.faults | b.faults | c.faults;
		return outlook;
	}
}

Outlook gather_outlook(const HeldTable *table, Outlook key)
{
	Outlook outlook = {table->range, key.faults};

	outlook.range.has_nulls |= key.range.has_nulls || key.range.min < table->first_key ||
	                           (uint64_t)key.range.max - (uint64_t)table->first_key >= table->places;
	return outlook;
}

static bool table_is_valid(const Step *step, uint32_t words)
{
	return (step->width == 8 ||
	        (step->kind != STEP_SEARCH && (step->width == 1 || step->width == 2 || step->width == 4))) &&
	       (uint64_t)step->table * 8 + (uint64_t)step->entries * step->width <= (uint64_t)words * 8;
}

bool computation_is_valid(const Computation *computation, uint32_t columns)
{
	uint64_t written = 0;

	for (uint32_t s = 0; s < computation->step_count; s++) {
		const Step *step = &computation->steps[s];

		if (step->kind >= STEP_KIND_COUNT || step->result >= MAX_REGISTERS ||
		    (step->kind == STEP_LOAD && (uint64_t)step->constant >= columns) ||
		    (step->kind >= STEP_LOOK_UP && step->kind <= STEP_SEARCH &&
		     !table_is_valid(step, computation->table_words)))
			return false;
		for (int o = 0; o < 3; o++)
			if (step->operands[o] >= MAX_REGISTERS ||
			    (step->kind != STEP_LOAD && step->kind != STEP_CONSTANT && !(written >> step->operands[o] & 1)))
				return false;
		written |= (uint64_t)(step->kind != STEP_STORE) << step->result;
	}
	return true;
}

uint32_t computed_columns(const Computation *computation)
{
	uint32_t columns = 0;

	for (uint32_t s = 0; s < computation->step_count; s++)
		columns += computation->steps[s].kind == STEP_STORE;
	return columns;
}

static bool is_always_value(Outlook outlook)
{
	return has_values(outlook.range) && !outlook.range.has_nulls && !outlook.faults;
}

void computed_ranges(const Computation *computation, const ValueRange *columns, ValueRange *computed, Step *marked)
{
	Outlook registers[MAX_REGISTERS] = {0};

	for (const Step *step = computation->steps; step < computation->steps + computation->step_count; step++) {
		Outlook a = registers[step->operands[0]];
		Outlook b = registers[step->operands[1]];
		Outlook c = registers[step->operands[2]];
		HeldTable held = held_table(computation, step);
		Outlook result = step->kind == STEP_STORE    ? a
		                 : step->kind == STEP_LOAD   ? (Outlook){columns[step->constant]}
		                 : step->kind == STEP_GATHER ? gather_outlook(&held, a)
		                                             : step_outlook(step, computation->tables, a, b, c);
		bool has_operands = step->kind != STEP_LOAD && step->kind != STEP_CONSTANT;

		*marked = *step;
		marked++->is_plain = is_always_value(result) &&
		                     (!has_operands || (is_always_value(a) && is_always_value(b) && is_always_value(c)));
		if (step->kind == STEP_STORE)
			*computed++ = (ValueRange){a.range.min, a.range.max, !is_always_value(a)};
		else
			registers[step->result] = result;
	}
}

/*
 * The comparison's own function is the judge. We list every value at which its answer could change, and ask it once
 * for each interval between them. That is exact even where it is not monotonic, as between timestamp and
 * timestamptz around a change of the clocks.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "types/boundaries.h"
#include "types/integer_types.h"
#include "types/time_zone.h"
#include "types/wide_numbers.h"

/* No zone is further from UTC; SET TIME ZONE accepts a week. */
#define MOST_OFFSET_DAYS 8

typedef struct Comparison {
	const PlannedTest *test;
	const Coding *coding;
	MemoryContext scratch; /* for a coded subject's values */
	FmgrInfo function;
	FmgrInfo cast;
	FmgrInfo ordering;
	Datum operand;
	ValueRange finite;
	int64 least; /* of the subject's type: -infinity, if it has one */
	bool has_infinities;
	Integers cuts;
	Integers rises; /* where the operands begin to accept, and where they cease */
	Integers falls;
} Comparison;

static Comparison begin_comparison(const PlannedTest *test)
{
	Comparison comparison = {test};

	fmgr_info(test->function, &comparison.function);
	if (OidIsValid(test->cast))
		fmgr_info(test->cast, &comparison.cast);
	/* A dictionary may have a number that overflows, and that no row has. */
	if (test->cast == F_FLOAT8_NUMERIC)
		comparison.cast.fn_addr = numeric_float8_no_overflow;
	if (OidIsValid(test->ordering))
		fmgr_info(test->ordering, &comparison.ordering);
	return comparison;
}

static Datum as_operator_takes(Comparison *comparison, Datum subject)
{
	return OidIsValid(comparison->test->cast) ? FunctionCall1(&comparison->cast, subject) : subject;
}

/* Calls a function of the subject's value and the operand, or a hash function of that value. */
static Datum call_with_subject(Comparison *comparison, FmgrInfo *function, int64 subject, bool subject_first)
{
	MemoryContext caller = MemoryContextSwitchTo(comparison->coding ? comparison->scratch : CurrentMemoryContext);
	Datum value = as_operator_takes(comparison, comparison->coding ? coded_value(comparison->coding, subject)
	                                                               : integer_to_datum(subject));
	Datum result = function->fn_nargs == 1 ? FunctionCall1Coll(function, comparison->test->collation, value)
	                                       : FunctionCall2Coll(function, comparison->test->collation,
	                                                           subject_first ? value : comparison->operand,
	                                                           subject_first ? comparison->operand : value);

	MemoryContextSwitchTo(caller);
	if (comparison->coding)
		MemoryContextReset(comparison->scratch);
	return result;
}

/* A type without an order is ranked by its hash. */
static int order_against_operand(Comparison *comparison, int64 subject)
{
	FmgrInfo *ordering = &comparison->ordering;
	int32 order = DatumGetInt32(call_with_subject(comparison, ordering, subject, true));
	int32 hash;

	if (ordering->fn_nargs == 2)
		return order;
	hash = DatumGetInt32(FunctionCall1Coll(ordering, comparison->test->collation, comparison->operand));
	return (order > hash) - (order < hash);
}

static void add_cut(Comparison *comparison, __int128 value)
{
	if (value > comparison->finite.min && value <= comparison->finite.max)
		integers_append(&comparison->cuts, (int64)value);
}

/* Around an operand that is not in the column's time scale, under each offset that the zone has near it. */
static void add_zone_cuts(Comparison *comparison, __int128 operand)
{
	int64 from = (int64)Min(Max(operand - MOST_OFFSET_DAYS * USECS_PER_DAY, MIN_TIMESTAMP), END_TIMESTAMP);
	int64 to = (int64)Min(Max(operand + MOST_OFFSET_DAYS * USECS_PER_DAY, MIN_TIMESTAMP), END_TIMESTAMP);

	for (int64 instant = from; instant <= to; instant = next_zone_change(session_timezone, instant)) {
		int64 offset = zone_offset_at(session_timezone, instant);

		for (int next = 0; next <= 1; next++) {
			add_cut(comparison, operand + offset + next);
			add_cut(comparison, operand - offset + next);
		}
		add_cut(comparison, (__int128)instant + offset);
		add_cut(comparison, (__int128)instant + zone_offset_at(session_timezone, instant - 1));
	}
}

/* Before the first value that is not less than the operand, and the first that is greater. */
static void add_searched_cuts(Comparison *comparison)
{
	__int128 first = comparison->finite.min;

	for (int least_order = 0; least_order <= 1; least_order++) {
		__int128 from = first;

		for (__int128 end = (__int128)comparison->finite.max + 1; first < end;) {
			__int128 middle = first + (end - first) / 2;

			if (order_against_operand(comparison, (int64)middle) < least_order)
				first = middle + 1;
			else
				end = middle;
		}
		add_cut(comparison, first);
		/* Values of one hash need not be equal. */
		while (least_order == 1 && comparison->ordering.fn_nargs == 1 && ++from < first)
			add_cut(comparison, from);
	}
}

/* For an equality that is one of bytes. */
static void add_looked_up_cuts(Comparison *comparison)
{
	Datum operand = comparison->operand;
	Bytes bytes = bytes_of_datum(&operand, comparison->coding->stored);
	uint32 id;

	dictionary_find(comparison->coding->dictionary, &bytes, 1, &id);
	add_cut(comparison, id);
	add_cut(comparison, (__int128)id + 1);
}

/* For an operand that is stored as an integer too. */
static void add_nearby_cuts(Comparison *comparison)
{
	Oid column = comparison->test->subject_type;
	Oid other = comparison->test->operand_type;
	int64 operand = datum_to_integer(comparison->operand, countable_width(other));
	__int128 scaled = other == DATEOID && column != DATEOID ? (__int128)operand * USECS_PER_DAY : operand;

	if (comparison->has_infinities) {
		integers_append(&comparison->cuts, comparison->finite.min);
		integers_append(&comparison->cuts, -(comparison->least + 1));
	}
	add_cut(comparison, scaled);
	add_cut(comparison, scaled + 1);
	if (column == DATEOID && other != DATEOID)
		for (int days = -MOST_OFFSET_DAYS; days <= MOST_OFFSET_DAYS + 1; days++)
			add_cut(comparison, operand / USECS_PER_DAY + days);
	else if (column != other && (column == TIMESTAMPTZOID || other == TIMESTAMPTZOID))
		add_zone_cuts(comparison, scaled);
}

static void add_operand(Comparison *comparison, Datum operand)
{
	const PlannedTest *test = comparison->test;
	bool passed = false;

	comparison->operand = operand;
	comparison->cuts.count = 0;
	integers_append(&comparison->cuts, comparison->least);
	(OidIsValid(test->ordering) ? add_searched_cuts
	 : comparison->coding       ? add_looked_up_cuts
	                            : add_nearby_cuts)(comparison);
	integers_sort_unique(&comparison->cuts);
	for (size_t i = 0; i < comparison->cuts.count; i++) {
		int64 cut = comparison->cuts.items[i];
		bool passes = DatumGetBool(call_with_subject(comparison, &comparison->function, cut,
		                                             test->subject_first)) != test->negated;

		if (passes != passed)
			integers_append(passes ? &comparison->rises : &comparison->falls, cut);
		passed = passes;
	}
}

/* The values that at least `needed` operands accept. */
static void combine_operands(Comparison *comparison, int needed, Integers *boundaries)
{
	const Integers *rises = &comparison->rises;
	const Integers *falls = &comparison->falls;
	bool passed = false;

	sort_values(rises->items, rises->count);
	sort_values(falls->items, falls->count);
	for (size_t risen = 0, fallen = 0; risen < rises->count || fallen < falls->count;) {
		int64 value = Min(risen < rises->count ? rises->items[risen] : PG_INT64_MAX,
		                  fallen < falls->count ? falls->items[fallen] : PG_INT64_MAX);

		while (risen < rises->count && rises->items[risen] == value)
			risen++;
		while (fallen < falls->count && falls->items[fallen] == value)
			fallen++;
		if ((risen - fallen >= (size_t)needed) != passed) {
			integers_append(boundaries, value == comparison->least ? PG_INT64_MIN : value);
			passed = !passed;
		}
	}
}

/* Returns whether a NULL passes, which it does only when ALL ranges over nothing. */
static bool resolve_comparison(const PlannedTest *test, const Coding *coding, Datum operand, Integers *boundaries)
{
	Comparison comparison = begin_comparison(test);
	bool needs_all = test->kind != TEST_COMPARE && (test->kind == TEST_ALL) != test->negated;
	Datum *operands = &operand;
	bool *is_null = &(bool){false};
	int count = 1;

	comparison.coding = coding;
	comparison.finite = coding ? coding_range(coding) : finite_range(test->subject_type);
	comparison.has_infinities =
	    test->subject_type == DATEOID || test->subject_type == TIMESTAMPOID || test->subject_type == TIMESTAMPTZOID;
	comparison.least = !comparison.has_infinities      ? comparison.finite.min
	                   : test->subject_type == DATEOID ? PG_INT32_MIN
	                                                   : PG_INT64_MIN;
	if (test->kind != TEST_COMPARE) {
		ArrayType *array = DatumGetArrayTypeP(operand);
		int16 length;
		bool by_value;
		char alignment;

		get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
		deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &operands, &is_null, &count);
	}
	if (needs_all && count == 0) {
		integers_append(boundaries, PG_INT64_MIN);
		return true;
	}
	if (coding)
		comparison.scratch = AllocSetContextCreate(CurrentMemoryContext, "gpucount test", ALLOCSET_SMALL_SIZES);
	for (int i = 0; i < count && comparison.finite.min <= comparison.finite.max; i++) {
		CHECK_FOR_INTERRUPTS();
		if (!is_null[i])
			add_operand(&comparison, operands[i]);
	}
	combine_operands(&comparison, needs_all ? count : 1, boundaries);
	return false;
}

bool resolve_test(const PlannedTest *test, const Coding *coding, NullableDatum operand, Integers *boundaries)
{
	bool all_values_pass =
	    test->kind == TEST_CONSTANT ? DatumGetBool(operand.value) != test->negated : test->negated;

	if (operand.isnull)
		return false;
	if (test->kind == TEST_COMPARE || test->kind == TEST_ANY || test->kind == TEST_ALL)
		return resolve_comparison(test, coding, operand.value, boundaries);
	if (all_values_pass)
		integers_append(boundaries, PG_INT64_MIN);
	if (test->kind == TEST_TRUE)
		integers_append(boundaries, 1);
	return test->kind == TEST_CONSTANT ? all_values_pass : test->kind == TEST_NULL && !test->negated;
}

static bool is_below_operand(void *context, Datum number)
{
	Comparison *comparison = context;

	return DatumGetInt32(FunctionCall2(&comparison->ordering, as_operator_takes(comparison, number),
	                                   comparison->operand)) < (comparison->test->kind == TEST_NOT_GREATER);
}

void resolve_wide_test(const PlannedTest *test, Datum operand, int64 *words)
{
	Comparison comparison = begin_comparison(test);

	comparison.operand = operand;
	greatest_wide_number(words, test->words, is_below_operand, &comparison);
}

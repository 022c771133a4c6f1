/*
 * The run-time half of conditions.h: turns each comparison into the boundaries of the values that pass it.
 *
 * The comparison's own function is the judge. We list every value at which its answer could change, and ask it once
 * for each stretch between them. That is exact even where it is not monotonic, as between timestamp and timestamptz
 * around a change of the clocks.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "program/selection.h"
#include "types/integer_types.h"
#include "planner/conditions.h"
#include "types/integers.h"
#include "types/time_zone.h"

/* No zone is further from UTC; SET TIME ZONE accepts a week. */
#define MOST_OFFSET_DAYS 8

typedef struct Comparison {
	const PlannedTest *test;
	FmgrInfo function;
	ValueRange finite;
	int64 least; /* of the column's type: -infinity, if it has one */
	bool has_infinities;
	Integers cuts;
	Integers rises; /* where the operands begin to accept, and where they cease */
	Integers falls;
} Comparison;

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

	for (int64 instant = from; instant <= to; instant = next_zone_change(instant)) {
		int64 offset = zone_offset_at(instant);

		for (int next = 0; next <= 1; next++) {
			add_cut(comparison, operand + offset + next);
			add_cut(comparison, operand - offset + next);
		}
		add_cut(comparison, (__int128)instant + offset);
		add_cut(comparison, (__int128)instant + zone_offset_at(instant - 1));
	}
}

static void list_cuts(Comparison *comparison, int64 operand)
{
	Oid column = comparison->test->column_type;
	Oid other = comparison->test->operand_type;
	__int128 scaled = other == DATEOID && column != DATEOID ? (__int128)operand * USECS_PER_DAY : operand;

	comparison->cuts.count = 0;
	integers_append(&comparison->cuts, comparison->least);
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
	integers_sort_unique(&comparison->cuts);
}

static void add_operand(Comparison *comparison, Datum operand)
{
	const PlannedTest *test = comparison->test;
	bool passed = false;

	list_cuts(comparison, datum_to_integer(operand, countable_width(test->operand_type)));
	for (size_t i = 0; i < comparison->cuts.count; i++) {
		int64 cut = comparison->cuts.items[i];
		Datum value = integer_to_datum(cut);
		bool passes = DatumGetBool(test->column_first
		                               ? FunctionCall2(&comparison->function, value, operand)
		                               : FunctionCall2(&comparison->function, operand, value)) != test->negated;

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
static bool resolve_comparison(const PlannedTest *test, Datum operand, Integers *boundaries)
{
	Comparison comparison = {.test = test, .finite = finite_range(test->column_type)};
	bool needs_all = test->kind != TEST_COMPARE && (test->kind == TEST_ALL) != test->negated;
	int width = countable_width(test->operand_type);
	Datum *operands = &operand;
	bool *is_null = &(bool){false};
	int count = 1;

	comparison.has_infinities =
	    test->column_type == DATEOID || test->column_type == TIMESTAMPOID || test->column_type == TIMESTAMPTZOID;
	comparison.least = !comparison.has_infinities     ? comparison.finite.min
	                   : test->column_type == DATEOID ? PG_INT32_MIN
	                                                  : PG_INT64_MIN;
	fmgr_info(test->function, &comparison.function);
	if (test->kind != TEST_COMPARE) {
		ArrayType *array = DatumGetArrayTypeP(operand);

		deconstruct_array(array, ARR_ELEMTYPE(array), width, true,
		                  width == 8   ? TYPALIGN_DOUBLE
		                  : width == 4 ? TYPALIGN_INT
		                  : width == 2 ? TYPALIGN_SHORT
		                               : TYPALIGN_CHAR,
		                  &operands, &is_null, &count);
	}
	if (needs_all && count == 0) {
		integers_append(boundaries, PG_INT64_MIN);
		return true;
	}
	for (int i = 0; i < count; i++) {
		CHECK_FOR_INTERRUPTS();
		if (!is_null[i])
			add_operand(&comparison, operands[i]);
	}
	combine_operands(&comparison, needs_all ? count : 1, boundaries);
	return false;
}

/* Appends its boundaries, and returns whether a NULL passes. */
static bool resolve_test(const PlannedTest *test, NullableDatum operand, Integers *boundaries)
{
	bool all_values_pass =
	    test->kind == TEST_CONSTANT ? DatumGetBool(operand.value) != test->negated : test->negated;

	if (operand.isnull)
		return false;
	if (test->kind == TEST_COMPARE || test->kind == TEST_ANY || test->kind == TEST_ALL)
		return resolve_comparison(test, operand.value, boundaries);
	if (all_values_pass)
		integers_append(boundaries, PG_INT64_MIN);
	if (test->kind == TEST_TRUE)
		integers_append(boundaries, 1);
	return test->kind == TEST_CONSTANT ? all_values_pass : test->kind == TEST_NULL && !test->negated;
}

/* An operand that no row can get to is not evaluated, so that `$1 <> 0 AND v > 100 / $1` raises no error. */
const int64 *resolve_conditions(const CountPlan *plan, List *operands, ExprContext *context, JobSpec *spec)
{
	bool reached[FIRST_TEST + MAX_TESTS] = {false};
	Integers boundaries = {0};

	for (const CountRequest *request = spec->pass; request < spec->pass + spec->passes; request++) {
		reached[request->where] = true;
		reached[request->tuple[request->columns - 1].derivation.only_if] = true;
	}
	for (int t = (int)spec->conditions.test_count - 1; t >= 0; t--) {
		Test *test = &spec->conditions.tests[t];
		size_t first = boundaries.count;
		NullableDatum operand;

		if (!reached[FIRST_TEST + t])
			continue;
		operand.value = ExecEvalExprSwitchContext(list_nth(operands, t), context, &operand.isnull);
		test->null_passes = resolve_test(&plan->tests[t], operand, &boundaries);
		if (boundaries.count > MAX_BOUNDARIES)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("too many values in the query's lists"),
			        errdetail("The engine takes at most %d.", MAX_BOUNDARIES / 2),
			        errhint("Join with them, or set gpucount.enable to off."));
		test->first_boundary = first;
		test->boundaries = boundaries.count - first;
		mark_successors(test, boundaries.items, (ValueRange){PG_INT64_MIN, PG_INT64_MAX, true}, reached);
	}
	spec->conditions.boundary_count = boundaries.count;
	return boundaries.items;
}

#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"

#include "compat.h"
#include "engine/key_layout.h"
#include "types/integer_types.h"
#include "types/buckets.h"
#include "planner/conditions.h"
#include "types/integers.h"
#include "planner/match.h"
#include "types/time_zone.h"

#define NOT_TRUNCATING 0
#define UNSUPPORTED (-1)

/* Weeks, months and longer units all begin at a local midnight. Seconds would need too many edges. */
static int64 truncation_unit(const Const *name)
{
	char *word;
	int unit;

	if (!IsA(name, Const) || name->constisnull)
		return UNSUPPORTED;
	word = TextDatumGetCString(name->constvalue);
	if (DecodeUnits(0, downcase_truncate_identifier(word, (int)strlen(word), false), &unit) != UNITS)
		return UNSUPPORTED;
	if (unit == DTK_MINUTE || unit == DTK_HOUR)
		return unit == DTK_MINUTE ? USECS_PER_MINUTE : USECS_PER_HOUR;
	return unit == DTK_DAY || unit == DTK_WEEK || unit == DTK_MONTH || unit == DTK_QUARTER || unit == DTK_YEAR ||
	               unit == DTK_DECADE || unit == DTK_CENTURY || unit == DTK_MILLENNIUM
	           ? USECS_PER_DAY
	           : UNSUPPORTED;
}

/* The local time unit within which a call's result stays the same. */
static int64 unit_of_call(const FuncExpr *call)
{
	switch (IsA(call, FuncExpr) ? call->funcid : InvalidOid) {
	case F_DATE_TIMESTAMP:
	case F_DATE_TIMESTAMPTZ:
		return USECS_PER_DAY;
	case F_DATE_TRUNC_TEXT_TIMESTAMP:
	case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
		return truncation_unit(linitial(call->args));
	case F_TIMESTAMP_DATE:
	case F_TIMESTAMPTZ_DATE:
	case F_TIMESTAMP_TIMESTAMPTZ:
	case F_TIMESTAMPTZ_TIMESTAMP:
		return NOT_TRUNCATING;
	default:
		return UNSUPPORTED;
	}
}

/* Only the innermost call decides the stretches: those around it see one value for each. */
Var *match_buckets(Expr *expression, PlannedBuckets *planned, Expr **of_value)
{
	FuncExpr *call = (FuncExpr *)copyObject(expression);
	CaseTestExpr *value = makeNode(CaseTestExpr);
	Var *column = NULL;

	*of_value = (Expr *)call;
	while ((planned->unit = unit_of_call(call)) != UNSUPPORTED && !(column = plain_column(llast(call->args))))
		call = llast(call->args);
	if (!column)
		return NULL;
	planned->result_type = base_type_of(expression);
	planned->column_type = value->typeId = base_type_of((Expr *)column);
	value->typeMod = -1;
	llast(call->args) = value;
	if (planned->column_type == DATEOID)
		planned->unit = 1;
	return planned->unit == NOT_TRUNCATING ? NULL : column;
}

CountRequest bucket_probe(const PlannedBuckets *planned, uint8 input, uint8 where)
{
	CountRequest probe = request_for(FINISH_SUMMARY, 2);

	probe.tuple[0] = (TupleColumn){.input = input, .derivation = {.shift = bits_needed(planned->unit)}};
	probe.tuple[1].input = input;
	probe.where = where;
	probe.wanted = MEASURE_BIT(MEASURE_VALUES) | MEASURE_BIT(MEASURE_MIN) | MEASURE_BIT(MEASURE_MAX);
	return probe;
}

/* The next start of a local unit, or change of the clocks. */
static int64 next_edge(const PlannedBuckets *planned, int64 value)
{
	bool zoned = planned->column_type == TIMESTAMPTZOID;
	int64 edge = value + planned->unit - floor_modulo(value + (zoned ? zone_offset_at(value) : 0), planned->unit);

	return zoned ? Min(edge, next_zone_change(value)) : edge;
}

static int64 evaluate_at(const PlannedBuckets *planned, int64 value, ExprState *of_value, ExprContext *context)
{
	bool is_null;

	CHECK_FOR_INTERRUPTS();
	context->caseValue_datum = integer_to_datum(value);
	context->caseValue_isNull = false;
	value = datum_to_integer(ExecEvalExprSwitchContext(of_value, context, &is_null),
	                         countable_width(planned->result_type));
	ResetExprContext(context);
	return value;
}

/*
 * These functions fail only at the ends of the calendar, and it is evaluated only between values that occur, so it
 * raises an error exactly when PostgreSQL would. An infinity is alone in its stretch.
 */
Buckets resolve_buckets(const PlannedBuckets *planned, const CountRequest *probe, ResultStore *found,
                        ExprState *of_value, ExprContext *context, const int64 **results)
{
	Integers edges = {0};
	Integers ids = {0};
	Integers distinct = {0};
	ResultReader reader;

	for (result_reader_begin(&reader, found); reader.row && !result_is_null(reader.row, 0);
	     result_reader_advance(&reader)) {
		int64 greatest = result_measure(probe, reader.row, MEASURE_MAX);

		for (int64 edge = result_measure(probe, reader.row, MEASURE_MIN); edge <= greatest;
		     edge = next_edge(planned, edge)) {
			int64 result = evaluate_at(planned, edge, of_value, context);

			if (ids.count == 0 || ids.items[ids.count - 1] != result) {
				integers_append(&edges, edge);
				integers_append(&ids, result);
				integers_append(&distinct, result);
			}
			if (edge == greatest)
				break;
		}
		if (edges.count > MAX_EDGES)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("too many time buckets"),
			        errdetail("The engine takes at most %d for one expression.", MAX_EDGES),
			        errhint("Set gpucount.enable to off for this query."));
	}
	integers_sort_unique(&distinct);
	for (size_t i = 0; i < ids.count; i++)
		ids.items[i] = count_at_or_below(distinct.items, distinct.count, ids.items[i]) - 1;
	*results = distinct.items;
	return (Buckets){edges.items, ids.items, edges.count};
}

/* See buckets.h. */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"

#include "compat.h"
#include "program/expression.h"
#include "types/buckets.h"
#include "types/expressions.h"
#include "types/integer_types.h"
#include "types/time_zone.h"

/* Of one expression: fifteen years of minutes. */
#define MAX_EDGES 8000000
/* A piece takes about as long to evaluate as a probe takes for this many rows, or as its round trip for the next.
 */
#define ROWS_PER_PIECE 16384
#define PIECES_PER_ROUND_TRIP 400
/* Within this many days of the year 2000, no truncation or cast fails. */
#define SAFE_DAYS 700000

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

/* Only the innermost call decides the pieces: those around it see one value for each. */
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

bool buckets_are_few(const PlannedBuckets *planned, ValueRange range, double rows)
{
	int64 safe = planned->column_type == DATEOID ? SAFE_DAYS : SAFE_DAYS * USECS_PER_DAY;

	return range.min > range.max || (range.min > -safe && range.max < safe &&
	                                 (double)(range.max - range.min) / (double)planned->unit <
	                                     PIECES_PER_ROUND_TRIP + rows / ROWS_PER_PIECE);
}

/* The next start of a local unit, or change of the clocks. */
static int64 next_edge(const PlannedBuckets *planned, int64 value)
{
	bool zoned = planned->column_type == TIMESTAMPTZOID;
	int64 edge = value + planned->unit -
	             floor_modulo(value + (zoned ? zone_offset_at(session_timezone, value) : 0), planned->unit);

	return zoned ? Min(edge, next_zone_change(session_timezone, value)) : edge;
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
 * These functions fail only at the ends of the calendar, and there a probe's ranges lie between values that occur,
 * so it raises an error exactly when PostgreSQL would. An infinity is alone in its range.
 */
void buckets_add_range(Buckets *buckets, const PlannedBuckets *planned, ValueRange range, ExprState *of_value,
                       ExprContext *context)
{
	Integers *ranks = &buckets->ranks; /* as yet, the results themselves */

	for (int64 edge = range.min; edge <= range.max; edge = next_edge(planned, edge)) {
		int64 result = evaluate_at(planned, edge, of_value, context);

		if (ranks->count == 0 || ranks->items[ranks->count - 1] != result) {
			integers_append(&buckets->edges, edge);
			integers_append(ranks, result);
			integers_append(&buckets->results, result);
		}
		if (edge == range.max)
			break;
	}
	if (ranks->count > MAX_EDGES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("too many time buckets"),
		        errdetail("The engine takes at most %d for one expression.", MAX_EDGES),
		        errhint("Set gpucount.enable to off for this query."));
}

void buckets_rank(Buckets *buckets)
{
	Integers *results = &buckets->results;

	integers_sort_unique(results);
	for (size_t i = 0; i < buckets->ranks.count; i++)
		buckets->ranks.items[i] = count_at_or_below(results->items, results->count, buckets->ranks.items[i]) - 1;
}

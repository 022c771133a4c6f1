/* The grain divides every unit, shift and zone offset in the expression, and every instant of a clock change. */
#include "postgres.h"

#include <math.h>

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"

#include "compat.h"
#include "formulas/term.h"
#include "formulas/time_grain.h"
#include "types/expressions.h"
#include "types/time_zone.h"

/* In all. With more, a time could leave the calendar within a cell. */
#define MOST_SHIFTED_DAYS 100000
/* No zone is further from UTC, and a local time is resolved by looking a day to either side. */
#define ZONE_MARGIN_DAYS 10

typedef struct Grain {
	int attnum;
	ExprContext *context;
	int64 length;
	double shifted_days;
	List *zones;
} Grain;

/* The arguments of a function of time, by their places; -1 where it has none. */
typedef struct TimeFunction {
	Oid function;
	bool is_shift;
	int8 time;
	int8 unit;
	int8 zone;
	int8 interval;
} TimeFunction;

/* clang-format off */
static const TimeFunction time_functions[] = {
	/*                                              shift time unit zone interval */
	{F_TIMESTAMP_TIMESTAMPTZ,                       true,  0, -1, -1, -1},
	{F_TIMESTAMPTZ_TIMESTAMP,                       true,  0, -1, -1, -1},
	{F_TIMEZONE_TEXT_TIMESTAMP,                     true,  1, -1,  0, -1},
	{F_TIMEZONE_TEXT_TIMESTAMPTZ,                   true,  1, -1,  0, -1},
	{F_TIMEZONE_INTERVAL_TIMESTAMP,                 true,  1, -1, -1,  0},
	{F_TIMEZONE_INTERVAL_TIMESTAMPTZ,               true,  1, -1, -1,  0},
	{F_TIMESTAMP_PL_INTERVAL,                       true,  0, -1, -1,  1},
	{F_TIMESTAMP_MI_INTERVAL,                       true,  0, -1, -1,  1},
	{F_TIMESTAMPTZ_PL_INTERVAL,                     true,  0, -1, -1,  1},
	{F_TIMESTAMPTZ_MI_INTERVAL,                     true,  0, -1, -1,  1},
	{F_DATE_TIMESTAMP,                              false, 0, -1, -1, -1},
	{F_DATE_TIMESTAMPTZ,                            false, 0, -1, -1, -1},
	{F_ISFINITE_TIMESTAMP,                          false, 0, -1, -1, -1},
	{F_ISFINITE_TIMESTAMPTZ,                        false, 0, -1, -1, -1},
	{F_DATE_TRUNC_TEXT_TIMESTAMP,                   false, 1,  0, -1, -1},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ,                 false, 1,  0, -1, -1},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT,            false, 1,  0,  2, -1},
	{F_EXTRACT_TEXT_TIMESTAMP,                      false, 1,  0, -1, -1},
	{F_EXTRACT_TEXT_TIMESTAMPTZ,                    false, 1,  0, -1, -1},
	{F_DATE_PART_TEXT_TIMESTAMP,                    false, 1,  0, -1, -1},
	{F_DATE_PART_TEXT_TIMESTAMPTZ,                  false, 1,  0, -1, -1},
	{F_TO_CHAR_TIMESTAMP_TEXT,                      false, 0,  1, -1, -1},
	{F_TO_CHAR_TIMESTAMPTZ_TEXT,                    false, 0,  1, -1, -1},
	{F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP,       false, 1, -1, -1,  0},
	{F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ,   false, 1, -1, -1,  0},
};
/* clang-format on */

bool is_time_function(Oid function)
{
	for (size_t f = 0; f < lengthof(time_functions); f++)
		if (time_functions[f].function == function)
			return true;
	return false;
}

/* NULL unless only its time depends on the row. */
static const TimeFunction *time_function(Expr *expression, List **arguments)
{
	Oid function = called_function(expression, arguments);

	for (const TimeFunction *known = time_functions; known < time_functions + lengthof(time_functions); known++)
		if (known->function == function)
			return contain_var_clause(list_nth(*arguments, known->time)) &&
			               !contain_var_clause((Node *)list_delete_nth_cell(list_copy(*arguments), known->time))
			           ? known
			           : NULL;
	return NULL;
}

Expr *shifted_time(Expr *expression)
{
	List *arguments;
	const TimeFunction *function = time_function(expression, &arguments);

	return function && function->is_shift ? list_nth(arguments, function->time) : NULL;
}

static void divide(Grain *grain, int64 amount)
{
	for (int64 rest = amount % grain->length; rest != 0;) {
		int64 next = grain->length % rest;

		grain->length = rest < 0 ? -rest : rest;
		rest = next;
	}
}

/* False for a NULL, and for an argument that only a row may cause to be evaluated: the grain is then `at_worst`. */
static bool get_argument(Grain *grain, List *arguments, int place, int64 at_worst, Datum *value)
{
	Expr *argument = place >= 0 ? list_nth(arguments, place) : NULL;
	bool is_null = true;

	while (argument && IsA(argument, RelabelType))
		argument = ((RelabelType *)argument)->arg;
	if (argument && IsA(argument, Const)) {
		*value = ((Const *)argument)->constvalue;
		return !((Const *)argument)->constisnull;
	}
	if (argument && !is_plain_constant(argument))
		divide(grain, at_worst);
	else if (argument && grain->context)
		*value = ExecEvalExpr(ExecInitExpr(argument, NULL), grain->context, &is_null);
	return !is_null;
}

static char *lower_case(Datum name)
{
	char *word = TextDatumGetCString(name);

	return downcase_identifier(word, (int)strlen(word), false, false);
}

/* Letters that only look like a pattern, as in a quoted text, merely make the grain finer. */
static int64 unit_of_format(const char *format)
{
	return strstr(format, "ms") || strstr(format, "us") || strstr(format, "ff") ? 1
	       : strstr(format, "ss")                                               ? USECS_PER_SEC
	       : strstr(format, "mi")                                               ? USECS_PER_MINUTE
	       : strstr(format, "hh") || strstr(format, "am") || strstr(format, "pm") || strstr(format, ".m.")
	           ? USECS_PER_HOUR
	           : USECS_PER_DAY;
}

static int64 unit_of_name(char *name, bool truncates)
{
	int unit;

	if (DecodeUnits(0, name, &unit) != UNITS && DecodeSpecial(0, name, &unit) != UNITS)
		return 1;
	switch (unit) {
	case DTK_MICROSEC:
	case DTK_JULIAN:
		return 1;
	case DTK_MILLISEC:
	case DTK_SECOND:
		return !truncates ? 1 : unit == DTK_SECOND ? USECS_PER_SEC : 1000;
	case DTK_MINUTE:
		return USECS_PER_MINUTE;
	case DTK_HOUR:
		return USECS_PER_HOUR;
	default:
		return USECS_PER_DAY;
	}
}

/* An abbreviation comes before a zone of the same name. Every offset is in whole seconds. */
static void add_zone(Grain *grain, Datum name)
{
	int offset = 0;
	pg_tz *zone = NULL;
	int kind = UNKNOWN_FIELD;

	decode_zone_abbreviation(lower_case(name), &kind, &offset, &zone);
	zone = kind == UNKNOWN_FIELD ? pg_tzset(TextDatumGetCString(name)) : NULL;
	if (zone)
		grain->zones = lappend(grain->zones, zone);
	else
		divide(grain, (kind == TZ || kind == DTZ ? offset : 1) * USECS_PER_SEC);
}

static void add_call(Grain *grain, const TimeFunction *known, List *arguments)
{
	Oid function = known->function;
	bool formats = function == F_TO_CHAR_TIMESTAMP_TEXT || function == F_TO_CHAR_TIMESTAMPTZ_TEXT;
	bool bins = !known->is_shift && known->interval >= 0;
	Datum value;

	if (get_argument(grain, arguments, known->unit, 1, &value))
		divide(grain, formats ? unit_of_format(lower_case(value))
		                      : unit_of_name(lower_case(value), function == F_DATE_TRUNC_TEXT_TIMESTAMP ||
		                                                            function == F_DATE_TRUNC_TEXT_TIMESTAMPTZ ||
		                                                            known->zone >= 0));
	if (get_argument(grain, arguments, known->zone, USECS_PER_SEC, &value))
		add_zone(grain, value);
	if (get_argument(grain, arguments, known->interval, 1, &value)) {
		const Interval *interval = DatumGetIntervalP(value);

		/* As a zone, it is cut to whole seconds. */
		divide(grain, known->is_shift && known->time == 1 && interval->time % USECS_PER_SEC ? 1 : interval->time);
		grain->shifted_days +=
		    fabs(31.0 * interval->month) + fabs(1.0 * interval->day) + fabs((double)interval->time / USECS_PER_DAY);
	}
	if (bins && get_argument(grain, arguments, 2, 1, &value))
		divide(grain, DatumGetTimestamp(value) < -SAFE_TIME || DatumGetTimestamp(value) > SAFE_TIME
		                  ? 1
		                  : DatumGetTimestamp(value));
	if (known->zone < 0 && !bins &&
	    (function == F_TIMESTAMPTZ_TIMESTAMP || base_type_of(list_nth(arguments, known->time)) == TIMESTAMPTZOID))
		grain->zones = lappend(grain->zones, session_timezone);
	grain->shifted_days += ZONE_MARGIN_DAYS;
}

static bool is_the_column(const Grain *grain, Expr *expression)
{
	return plain_column(expression) && plain_column(expression)->varattno == grain->attnum;
}

/* Takes the calls from this one down to the column, if all below it are shifts. */
static bool add_calls(Grain *grain, Expr *expression)
{
	Expr *time = expression;
	const TimeFunction *function;
	List *arguments;

	if (!(function = time_function(expression, &arguments)))
		return false;
	for (time = list_nth(arguments, function->time); shifted_time(time);)
		time = shifted_time(time);
	if (!is_the_column(grain, time))
		return false;
	for (time = expression; (function = time_function(time, &arguments));
	     time = list_nth(arguments, function->time))
		add_call(grain, function, arguments);
	return true;
}

static bool add_uses(Node *node, void *context)
{
	Grain *grain = context;

	if (!node || (!shifted_time((Expr *)node) && add_calls(grain, (Expr *)node)))
		return false;
	if (IsA(node, Var) && is_the_column(grain, (Expr *)node))
		grain->length = 1;
	return expression_tree_walker(node, add_uses, grain);
}

int64 time_grain(Expr *expression, int attnum, ValueRange range, ExprContext *context)
{
	Grain grain = {attnum, context, USECS_PER_DAY};
	int64 margin;
	ListCell *cell;

	if (!shifted_time(expression) || !context || !add_calls(&grain, expression))
		add_uses((Node *)expression, &grain);
	if (grain.shifted_days > MOST_SHIFTED_DAYS)
		return 1;
	margin = (int64)grain.shifted_days * USECS_PER_DAY;
	foreach (cell, range.min <= SAFE_TIME && range.max >= -SAFE_TIME ? grain.zones : NIL)
		for (int64 instant = Max(range.min, -SAFE_TIME) - margin; instant <= Min(range.max, SAFE_TIME) + margin;) {
			divide(&grain, zone_offset_at(lfirst(cell), instant));
			instant = next_zone_change(lfirst(cell), instant);
			if (instant <= Min(range.max, SAFE_TIME) + margin)
				divide(&grain, instant);
		}
	return grain.length;
}

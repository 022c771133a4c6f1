/*
 * The engine knows no calendar. But an expression such as extract(hour FROM at) is constant over whole *cells* of
 * time: stretches of one length, the grain, counted from the year 2000 in UTC. It can be looked up by the cell.
 */
#ifndef GPUCOUNT_FORMULAS_TIME_GRAIN_H
#define GPUCOUNT_FORMULAS_TIME_GRAIN_H

#include "catalog/pg_type.h"
#include "nodes/execnodes.h"

#include "program/vector.h"

/* Further than this from the year 2000, a function may fail within a cell, so each value is a cell of its own. */
#define SAFE_TIME (700000 * USECS_PER_DAY)

static inline bool is_timestamp(Oid type)
{
	return type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

/* Whether it is one of those whose cells are known. */
bool is_time_function(Oid function);

/* For a call that moves a timestamp by an interval or to another zone: that timestamp. Else NULL. */
Expr *shifted_time(Expr *expression);

/*
 * In microseconds, for that column's values in a range. Within a cell the expression is constant, or if it is only
 * a shift, it shifts by one amount. Without a context, parameters are taken to be favorable.
 */
int64 time_grain(Expr *expression, int attnum, ValueRange range, ExprContext *context);

#endif

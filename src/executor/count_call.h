/*
 * How a table function counts. It runs an ordinary query, so that PostgreSQL applies privileges, row security,
 * views and partitions:
 *
 *     SELECT <the tuple's columns>, count(*) FROM <source> GROUP BY <the tuple's columns>
 *
 * To fill the cache it is `SELECT count(<a column>), ... FROM <source>`, which takes columns of any type.
 *
 * The call rides on that query's parameter list. The planner hook finds it there, and the node then runs the call's
 * request and leaves the rows in the call, returning none. If the query ran without the node, its rows are merged
 * and finished here instead. So are the rows of a query that has shards count whole arrays.
 */
#ifndef GPUCOUNT_EXECUTOR_COUNT_CALL_H
#define GPUCOUNT_EXECUTOR_COUNT_CALL_H

#include "nodes/params.h"
#include "nodes/parsenodes.h"

#include "client/tuple_count.h"

typedef struct CountCall {
	TupleCount *count;
	int columns;
	bool cache_only; /* fill the cache and count nothing; there is no count and no store */

	MemoryContext context;
	ResultStore *store;
	bool served;
} CountCall;

/* The store is made in the current memory context. */
void count_call_run(CountCall *call, const char *query);

/* NULL for the parameters of any other query. */
CountCall *count_call_of(ParamListInfo parameters);

/* For a node that has lost its call or would serve it twice, and for rows that come from beside the node. */
__attribute__((noreturn)) void raise_call_rerouted(void);

#endif

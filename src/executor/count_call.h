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
 * and finished here instead. So are the rows of a query that counts a table part by part; see shards.h.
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
	List *parts;     /* the OID of the table for each arm of the query, if it has arms */

	MemoryContext context;
	ResultStore *store;
	bool served;
} CountCall;

/* The store is made in the current memory context. */
void count_call_run(CountCall *call, const char *query);

/* Parses and rewrites a SELECT that gpucount has written. */
Query *analyze_own_query(const char *text);

/* NULL for the parameters of any other query. */
CountCall *count_call_of(ParamListInfo parameters);

/* For a node that has lost its call or would serve it twice, and for rows that come from beside the node. */
__attribute__((noreturn)) void raise_call_rerouted(void);

#endif

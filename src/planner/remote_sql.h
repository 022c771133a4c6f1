/*
 * Writes expressions as SQL for another server, where that gives the values that this server would.
 *
 * postgres_fdw's session there runs in UTC, with that database's default collation and only pg_catalog on its path.
 * So only immutable built-in functions are written, text is only ever compared as bytes, a time zone is spelled
 * out, and whatever is the same for all rows, such as now(), is evaluated here and sent as a parameter.
 */
#ifndef GPUCOUNT_PLANNER_REMOTE_SQL_H
#define GPUCOUNT_PLANNER_REMOTE_SQL_H

#include "nodes/primnodes.h"

typedef struct RemoteSql {
	List *column_names; /* of the table that the Vars belong to */
	List *parameters;   /* the expression for $1, $2 and so on */
	bool must_not_fail; /* the server will see rows that a condition here is still to reject */
	const char *case_subject;
} RemoteSql;

/* NULL if it is not safe to ship, and then it adds no parameters. An Aggref is a count, a sum or an extreme. */
char *remote_expression(RemoteSql *sql, Expr *expression);
bool is_shippable(RemoteSql sql, Expr *expression);

/*
 * An item of GROUP BY that keeps apart all values that are unequal here, or with `by_spelling` all that differ in
 * any way. Its text is input for the expression's type. A column always has one; NULL as above for the rest.
 */
char *remote_group_item(RemoteSql *sql, Expr *expression, bool by_spelling);

/* Whether equal values of the expression can be spelled differently. All of a numeric(9, 2) have one scale. */
bool spelling_varies(const Expr *expression, Oid collation);

#endif

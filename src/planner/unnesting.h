/*
 * Recognizes a grouping step whose rows are one table's, each repeated for the elements of an array column:
 *
 *     SELECT e, count(*) FROM t, unnest(t.a) e GROUP BY e
 *     SELECT e, count(*) FROM (SELECT unnest(a) AS e FROM t) elements GROUP BY e
 *     SELECT unnest(a), count(*) FROM t GROUP BY 1
 */
#ifndef GPUCOUNT_PLANNER_UNNESTING_H
#define GPUCOUNT_PLANNER_UNNESTING_H

#include "planner/paths.h"

typedef struct Unnesting {
	PlannerInfo *root;    /* the table's */
	RelOptInfo *subquery; /* the step's input, if the table is in that */
	RelOptInfo *table;    /* its paths return the table's own rows */
	Expr *array;
	Expr *element;    /* as `root` knows it */
	List *conditions; /* on the repeated rows, as the step knows them */
} Unnesting;

bool match_unnesting(const Planning *planning, Unnesting *unnesting);

#endif

/* See capacity.h. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "nodes/nodeFuncs.h"
#include "utils/selfuncs.h"

#include "planner/capacity.h"
#include "types/encodings.h"

/* The rest is for estimates that are too low, and for the values of deleted rows. */
#define MOST_EXPECTED_VALUES (0.8 * MAX_DICTIONARY_VALUES)

typedef double (*DistinctEstimate)(PlannerInfo *root, Node *input, double rows);

/* The planner's own estimates are of the rows that pass the WHERE clause. */
static double distinct_in_table(PlannerInfo *root, Node *column, double rows)
{
	VariableStatData statistics;
	double distinct = 0; /* if negative, a share of the rows */

	examine_variable(root, column, 0, &statistics);
	if (statistics.isunique)
		distinct = -1;
	else if (statistics.statsTuple)
		distinct = ((Form_pg_statistic)GETSTRUCT(statistics.statsTuple))->stadistinct;
	ReleaseVariableStats(statistics);
	return distinct < 0 ? -distinct * rows : distinct;
}

static double distinct_in_rows(PlannerInfo *root, Node *input, double rows)
{
	return estimate_num_groups(root, list_make1(input), rows, NULL, NULL);
}

static bool all_fit(PlannerInfo *root, List *inputs, double rows, DistinctEstimate estimate)
{
	ListCell *cell;

	foreach (cell, rows > MOST_EXPECTED_VALUES ? inputs : NIL)
		if (stored_type(exprType(lfirst(cell))).encoding == ENCODING_DICTIONARY &&
		    estimate(root, lfirst(cell), rows) > MOST_EXPECTED_VALUES)
			return false;
	return true;
}

bool columns_fit_dictionaries(PlannerInfo *root, List *columns, double table_rows)
{
	return all_fit(root, columns, table_rows, distinct_in_table);
}

bool inputs_fit_dictionaries(PlannerInfo *root, List *inputs, double rows)
{
	return all_fit(root, inputs, rows, distinct_in_rows);
}

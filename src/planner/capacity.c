/* See capacity.h. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "nodes/nodeFuncs.h"
#include "utils/selfuncs.h"

#include "planner/capacity.h"
#include "types/encodings.h"

/* The rest is for estimates that are too low, and for the values of deleted rows. */
#define MOST_EXPECTED_VALUES (0.8 * MAX_DICTIONARY_VALUES)
/* Past these, a dictionary is not built just to tell where a column is NULL. Below them, later queries may use it.
 */
#define MANY_VALUES 1000000
#define MANY_TOAST_BLOCKS 4096

double distinct_in_table(PlannerInfo *root, Node *column, double rows)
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

static double toast_blocks(const HeapSource *source)
{
	double blocks = 0;

	for (int t = 0; t < item_count(&source->relations, Oid) && blocks <= MANY_TOAST_BLOCKS; t++) {
		Relation table = table_open(((Oid *)source->relations.data)[t], NoLock);

		if (OidIsValid(table->rd_rel->reltoastrelid)) {
			Relation toast = table_open(table->rd_rel->reltoastrelid, AccessShareLock);

			blocks += RelationGetNumberOfBlocks(toast);
			table_close(toast, AccessShareLock);
		}
		table_close(table, NoLock);
	}
	return blocks;
}

StoredType *choose_encodings(PlannerInfo *root, const CompiledQuery *compiled, const HeapSource *source,
                             double table_rows)
{
	StoredType *types = palloc(list_length(compiled->inputs) * sizeof(StoredType));
	double toasted = -1;

	for (int c = 0; c < list_length(compiled->inputs); c++) {
		Node *column = list_nth(compiled->inputs, c);
		double distinct;

		types[c] = stored_type(exprType(column));
		if (types[c].encoding != ENCODING_DICTIONARY)
			continue;
		distinct = distinct_in_table(root, column, table_rows);
		if (bms_is_member(c, compiled->valued)) {
			if (distinct > MOST_EXPECTED_VALUES)
				return NULL;
			continue;
		}
		toasted = toasted < 0 ? toast_blocks(source) : toasted;
		if (distinct > MANY_VALUES || (types[c].length < 0 && toasted > MANY_TOAST_BLOCKS))
			types[c].encoding = ENCODING_PRESENCE;
	}
	return types;
}

bool inputs_fit_dictionaries(PlannerInfo *root, List *inputs, double rows)
{
	ListCell *cell;

	foreach (cell, rows > MOST_EXPECTED_VALUES ? inputs : NIL)
		if (stored_type(exprType(lfirst(cell))).encoding == ENCODING_DICTIONARY &&
		    estimate_num_groups(root, list_make1(lfirst(cell)), rows, NULL, NULL) > MOST_EXPECTED_VALUES)
			return false;
	return true;
}

/* See capacity.h. */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "client/settings.h"
#include "formulas/look_up.h"
#include "formulas/time_grain.h"
#include "planner/capacity.h"
#include "types/encodings.h"

/* The rest is for estimates that are too low, and for the values of deleted rows. */
#define MOST_EXPECTED_VALUES (0.8 * MAX_DICTIONARY_VALUES)
/* Past these, a dictionary is not built just to tell where a column is NULL. Below them, later queries may use it.
 */
#define MANY_VALUES 1000000
#define MANY_TOAST_BLOCKS 4096
/* A guess, for values of which ANALYZE only says that they have over 1 kB. */
#define WIDE_VALUE_BYTES 4096
/* Of gpucount.memory_limit; and in bytes, where the engine chooses that limit. */
#define ARRAYS_SHARE 0.25
#define MOST_ARRAY_BYTES 4e9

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

double distinct_in_column(PlannerInfo *root, Var *column)
{
	return distinct_in_table(root, (Node *)column, find_base_rel(root, column->varno)->tuples);
}

static double toast_blocks(const HeapSource *source)
{
	double blocks = 0;

	for (int t = 0; t < item_count(&source->relations, Oid); t++) {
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

/* ANALYZE gives the width as stored. But it keeps no value that is wide, so a column with none kept has only those.
 */
double bytes_in_table(PlannerInfo *root, Node *column, const HeapSource *source)
{
	double bytes = source->rows * get_typavgwidth(exprType(column), exprTypmod(column));
	VariableStatData statistics;

	examine_variable(root, column, 0, &statistics);
	if (statistics.statsTuple && get_typlen(exprType(column)) < 0) {
		const FormData_pg_statistic *known = (Form_pg_statistic)GETSTRUCT(statistics.statsTuple);
		double values = source->rows * (1 - known->stanullfrac);

		bytes = values * known->stawidth;
		if (known->stakind1 == 0 && known->stawidth >= (int)TOAST_POINTER_SIZE)
			bytes = Max(values * WIDE_VALUE_BYTES, toast_blocks(source) * BLCKSZ);
	}
	ReleaseVariableStats(statistics);
	return bytes;
}

bool arrays_fit_cache(PlannerInfo *root, const RelOptInfo *table, Var *column)
{
	double distinct = distinct_in_table(root, (Node *)column, table->tuples);
	double share = distinct > 0 ? distinct / Max(table->tuples, distinct) : 1;
	HeapSource source = {.rows = table->tuples};

	initStringInfo(&source.relations);
	for (int index = 1; index < root->simple_rel_array_size; index++)
		if (root->simple_rel_array[index] && planner_rt_fetch(index, root)->rtekind == RTE_RELATION)
			append_item(&source.relations, planner_rt_fetch(index, root)->relid);
	return share * bytes_in_table(root, (Node *)column, &source) <=
	       (settings.memory_limit_kb > 0 ? ARRAYS_SHARE * 1024 * settings.memory_limit_kb : MOST_ARRAY_BYTES);
}

StoredType *choose_encodings(PlannerInfo *root, const CompiledQuery *compiled, const HeapSource *source,
                             double table_rows)
{
	StoredType *types = palloc(list_length(compiled->inputs) * sizeof(StoredType));
	double toasted = -1;

	for (int c = 0; c < list_length(compiled->inputs); c++) {
		Node *column = list_nth(compiled->inputs, c);
		double distinct;

		types[c] = stored_column_type(exprType(column), exprTypmod(column));
		if (types[c].encoding != ENCODING_DICTIONARY)
			continue;
		distinct = distinct_in_table(root, column, table_rows);
		if (bms_is_member(c, compiled->valued)) {
			if (distinct > MOST_EXPECTED_VALUES)
				return NULL;
			continue;
		}
		toasted = toasted < 0 ? toast_blocks(source) : toasted;
		if (distinct > MANY_VALUES || (types[c].length < 0 && Max(toasted, bytes_in_table(root, column, source) /
		                                                                       BLCKSZ) > MANY_TOAST_BLOCKS))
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

/* Nothing is known of a computed source, so it counts as one value. A job that finds too many gives up. */
static double bytes_of_look_ups(PlannerInfo *root, const Term *term, double rows)
{
	bool is_dense = list_length(term->arguments) == 1;
	double bytes = 0;
	double keys = 1;
	ListCell *cell;

	check_stack_depth();
	foreach (cell, term->arguments) {
		const Term *source = lfirst(cell);

		bytes += bytes_of_look_ups(root, source, rows);
		if (term->operation == TERM_LOOK_UP && source->operation == TERM_COLUMN)
			keys = Min(keys * Max(distinct_in_column(root, (Var *)source->expression), 1), rows);
		is_dense &= source->form != FORM_FLOAT && !is_timestamp(source->type);
	}
	return term->operation == TERM_LOOK_UP ? bytes + keys * (is_dense ? sizeof(int32) : LISTED_KEY_BYTES) : bytes;
}

double look_up_bytes(PlannerInfo *root, const CompiledQuery *compiled, double table_rows, double selected_rows)
{
	double bytes = 0;
	ListCell *cell;

	foreach (cell, compiled->formulas)
		bytes += bytes_of_look_ups(root, make_term(lfirst(cell)),
		                           compiled->plan.formulas[foreach_current_index(cell)].role <= ROLE_CONJUNCT
		                               ? table_rows
		                               : selected_rows);
	return bytes;
}

/* See weighted_rows.h. */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "parser/parse_oper.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "client/settings.h"
#include "planner/offer.h"
#include "planner/weighted_rows.h"

Aggref *make_aggregate(Oid function, Expr *value, Expr *filter)
{
	Aggref *call = makeNode(Aggref);

	call->aggfnoid = function;
	call->aggtype = get_func_rettype(function);
	call->aggtranstype = call->aggtype == INT8OID ? INT8OID : INTERNALOID;
	call->aggargtypes = value ? list_make1_oid(exprType((Node *)value)) : NIL;
	call->args = value ? list_make1(makeTargetEntry(value, 1, NULL, false)) : NIL;
	call->aggfilter = filter;
	call->aggstar = !value;
	call->aggkind = AGGKIND_NORMAL;
	call->location = -1;
	return call;
}

/* A placeholder is matched by its number. */
Expr *unique_column(PlannerInfo *root, Expr *description)
{
	PlaceHolderVar *column = makeNode(PlaceHolderVar);

	column->phexpr = description;
	column->phid = ++root->glob->lastPHId;
	return (Expr *)column;
}

Expr *add_weight(PlannerInfo *root, CompiledQuery *compiled)
{
	compiled->inputs = lappend(compiled->inputs, unique_column(root, (Expr *)make_aggregate(F_COUNT_, NULL, NULL)));
	compiled->plan.program.columns++;
	compiled->plan.program.weighted = true;
	return llast(compiled->inputs);
}

/* PostgreSQL's own way to group the rows. NULL if it would take a sort. */
static Path *stock_groups_path(Planning *local, List *keys)
{
	PlannerInfo *root = local->root;
	Path *scan = local->input->cheapest_total_path;
	PathTarget *input = create_empty_pathtarget();
	ListCell *cell;

	foreach (cell, keys) {
		SortGroupClause *clause = makeNode(SortGroupClause);

		clause->tleSortGroupRef = foreach_current_index(cell) + 1;
		get_sort_group_operators(exprType(lfirst(cell)), false, false, false, &clause->sortop, &clause->eqop, NULL,
		                         &clause->hashable);
		add_column_to_pathtarget(input, lfirst(cell), clause->tleSortGroupRef);
		local->grouping = lappend(local->grouping, clause);
	}
	if (!grouping_is_hashable(local->grouping))
		return NULL;
	add_new_columns_to_pathtarget(input, pull_var_clause((Node *)local->query.target->exprs,
	                                                     PVC_RECURSE_AGGREGATES | PVC_RECURSE_PLACEHOLDERS));
	return &create_agg_path(
	            root, local->output,
	            &create_projection_path(root, local->input, scan, set_pathtarget_cost_width(root, input))->path,
	            local->query.target, keys ? AGG_HASHED : AGG_PLAIN, AGGSPLIT_SIMPLE, local->grouping, NIL,
	            &(AggClauseCosts){0}, estimate_num_groups(root, keys, scan->rows, NULL, NULL))
	            ->path;
}

Path *begin_local_grouping(PlannerInfo *root, RelOptInfo *table, List *keys, List *aggregates, Planning *local)
{
	PathTarget *target = create_empty_pathtarget();
	List *grouped = list_concat_unique(NIL, keys);
	Path *stock;
	ListCell *cell;

	*local = (Planning){root,
	                    table,
	                    makeNode(RelOptInfo),
	                    {.target = target, .root = root, .limit = UINT64_MAX},
	                    .forced = settings.min_rows == 0};
	foreach (cell, grouped) {
		QueryOrder *key = palloc(sizeof(QueryOrder));

		*key = (QueryOrder){lfirst(cell)};
		local->query.keys = lappend(local->query.keys, key);
	}
	foreach (cell, aggregates)
		local->query.aggregates = lappend(local->query.aggregates, match_aggregate(lfirst(cell)));
	target->exprs = list_concat_copy(keys, aggregates);
	local->output->reloptkind = RELOPT_OTHER_UPPER_REL;
	local->output->reltarget = set_pathtarget_cost_width(root, target);
	stock = stock_groups_path(local, grouped);
	local->output->pathlist = list_make1(stock);
	return stock;
}

CountPath *local_count_path(const Planning *local)
{
	DeclineCause cause;
	ListCell *cell;

	foreach (cell, local->query.keys) {
		const Expr *key = ((QueryOrder *)lfirst(cell))->expression;

		if (!can_equate(base_type_of(key), exprCollation((const Node *)key)))
			return NULL;
	}
	return list_member_ptr(local->query.aggregates, NULL) ? NULL : best_count_path(local, &cause);
}

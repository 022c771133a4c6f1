/* See verdicts.h. */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "client/settings.h"
#include "executor/feed_node.h"
#include "feed/cache_proof.h"
#include "planner/capacity.h"
#include "planner/conjuncts.h"
#include "planner/costs.h"
#include "planner/describe.h"
#include "planner/elements.h"
#include "planner/heap_source.h"
#include "planner/placeholders.h"
#include "planner/stock_paths.h"
#include "planner/verdicts.h"

#define STEP_PARTS (PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS | PVC_RECURSE_PLACEHOLDERS)

/* As in count_call.c, the list has one parameter that is never used. */
static ParamExternData *fetch_nothing(ParamListInfo parameters, int id, bool speculative,
                                      ParamExternData *workspace)
{
	*workspace = (ParamExternData){.isnull = true, .ptype = InvalidOid};
	return workspace;
}

ParamListInfo parameters_for_verdicts(List **verdicts)
{
	ParamListInfo parameters = makeParamList(1);

	parameters->paramFetch = fetch_nothing;
	parameters->paramFetchArg = verdicts;
	return parameters;
}

bool verdicts_are_wanted(const PlannerInfo *root)
{
	return root->glob->boundParams && root->glob->boundParams->paramFetch == fetch_nothing;
}

static bool is_distinct_step(const Planning *planning)
{
	return planning->grouping && planning->grouping == planning->root->parse->distinctClause;
}

static List *keys_of(const Planning *planning)
{
	return get_sortgrouplist_exprs(planning->grouping, planning->root->processed_tlist);
}

/* The aggregates, or else the columns outside them, in the select list and HAVING. */
static List *parts_of(const Planning *planning, NodeTag kind)
{
	PlannerInfo *root = planning->root;
	List *parts = NIL;
	ListCell *cell;

	foreach (cell, pull_var_clause((Node *)list_make2(root->processed_tlist, root->parse->havingQual), STEP_PARTS))
		if (nodeTag(lfirst(cell)) == kind && !is_distinct_step(planning))
			parts = list_append_unique(parts, lfirst(cell));
	return parts;
}

static void blame_match(const Planning *planning, Verdict *verdict)
{
	PlannerInfo *root = planning->root;
	List *aggregates = parts_of(planning, T_Aggref);
	List *loose =
	    list_difference(parts_of(planning, T_Var), pull_var_clause((Node *)keys_of(planning), STEP_PARTS));
	List *bad_aggregates = NIL;
	List *bad_keys = NIL;
	ListCell *cell;

	foreach (cell, aggregates)
		if (!match_aggregate(lfirst(cell)))
			bad_aggregates = lappend(bad_aggregates, lfirst(cell));
	foreach (cell, keys_of(planning))
		if (!can_equate(base_type_of(lfirst(cell)), exprCollation(lfirst(cell))))
			bad_keys = lappend(bad_keys, lfirst(cell));
	if (is_distinct_step(planning) && root->parse->hasDistinctOn)
		verdict->reason = "the node does not take DISTINCT ON";
	else if (bad_keys)
		verdict->reason = psprintf("the node cannot group by %s, of type %s",
		                           describe_expressions(root, list_make1(linitial(bad_keys))),
		                           format_type_be(exprType(linitial(bad_keys))));
	else if (bad_aggregates) {
		verdict->reason = psprintf("the node does not compute %s", describe_expressions(root, bad_aggregates));
		if (list_length(bad_aggregates) < list_length(aggregates))
			verdict->hint = "Move the other aggregates to a query of their own.";
	} else if (loose) {
		verdict->reason = psprintf("the node does not return columns that only depend on its keys: %s",
		                           describe_expressions(root, loose));
		verdict->hint = "Add them to GROUP BY.";
	} else if (is_distinct_step(planning))
		verdict->reason = "the node does not take DISTINCT over groups or window functions";
}

/* The table whose rows a job would read, if the input has one. */
static const RelOptInfo *scanned_table(const Planning *planning)
{
	const Star *star = find_star(planning->root, planning->input);

	return star ? star->table : planning->input;
}

static List *conditions_of(const Planning *planning)
{
	const Star *star = find_star(planning->root, planning->input);
	List *conditions = in_stock_order(planning->root, scanned_table(planning)->baserestrictinfo);
	ListCell *cell;

	foreach (cell, star ? star->sides : NIL)
		conditions = list_concat(conditions, ((Side *)lfirst(cell))->clauses);
	return star ? list_concat(list_concat(conditions, star->gates), star->conditions) : conditions;
}

static bool compiles(const Planning *planning, List *where, QueryOrder *key, QueryAggregate *aggregate)
{
	CountQuery part = planning->query;
	CompiledQuery compiled;

	part.keys = key ? list_make1(key) : NIL;
	part.aggregates = list_make1(aggregate ? aggregate : count_of_rows());
	part.having = part.order = part.sets = NIL;
	return compile_for_heap(planning->root, &part, where, NULL, &compiled) == NO_OBSTACLE;
}

/* The conditions, keys and arguments that the engine cannot evaluate. */
static List *refused_expressions(const Planning *planning)
{
	List *refused = NIL;
	ListCell *cell;

	foreach (cell, conditions_of(planning))
		if (!compiles(planning, list_make1(without_placeholders(lfirst(cell), NIL, NULL)), NULL, NULL))
			refused = lappend(refused, lfirst(cell));
	foreach (cell, planning->query.keys)
		if (!IsA(((QueryOrder *)lfirst(cell))->expression, GroupingFunc) &&
		    !compiles(planning, NIL, lfirst(cell), NULL))
			refused = list_append_unique(refused, ((QueryOrder *)lfirst(cell))->expression);
	foreach (cell, planning->query.aggregates) {
		QueryAggregate *aggregate = lfirst(cell);
		Expr *filter = aggregate->call->aggfilter;
		QueryAggregate unfiltered = *aggregate;

		unfiltered.call = copyObject(aggregate->call);
		unfiltered.call->aggfilter = NULL;
		if (filter && !compiles(planning, list_make1(filter), NULL, NULL))
			refused = list_append_unique(refused, filter);
		else if (filter)
			unfiltered = *aggregate;
		if (aggregate->value && !compiles(planning, NIL, NULL, &unfiltered))
			refused = list_append_unique(refused, aggregate->value);
	}
	return refused;
}

static bool has_system_column(List *expressions)
{
	ListCell *cell;

	foreach (cell, pull_var_clause((Node *)expressions, STEP_PARTS))
		if (((Var *)lfirst(cell))->varattno <= 0)
			return true;
	return false;
}

/* Whether PostgreSQL would allow generated columns for all of them, and the cache would then take the table. */
static bool can_be_stored(const Planning *planning, List *expressions)
{
	const RangeTblEntry *table = planner_rt_fetch(planning->input->relid, planning->root);
	ListCell *cell;

	if (!IS_SIMPLE_REL(planning->input) || table->rtekind != RTE_RELATION || table->tablesample ||
	    !(table->relkind == RELKIND_PARTITIONED_TABLE ||
	      (table->relkind == RELKIND_RELATION && is_heap(table->relid))) ||
	    get_rel_persistence(table->relid) != RELPERSISTENCE_PERMANENT || table->relid < FirstNormalObjectId)
		return false;
	foreach (cell, pull_var_clause((Node *)expressions, STEP_PARTS))
		if (((Var *)lfirst(cell))->varattno > 0 && get_attgenerated(table->relid, ((Var *)lfirst(cell))->varattno))
			return false;
	foreach (cell, expressions)
		if (get_typtype(exprType(lfirst(cell))) == TYPTYPE_PSEUDO)
			return false;
	return !contain_mutable_functions((Node *)expressions) && !contain_subplans((Node *)expressions) &&
	       !has_parameter((Node *)expressions, NULL) && !has_system_column(expressions) &&
	       !expression_returns_set((Node *)expressions);
}

/* Of those that need a dictionary. */
static List *most_distinct_column(const Planning *planning)
{
	List *read = list_make3(keys_of(planning), parts_of(planning, T_Aggref), conditions_of(planning));
	const RelOptInfo *table = scanned_table(planning);
	List *worst = NIL;
	double most = -1;
	ListCell *cell;

	foreach (cell, pull_var_clause((Node *)read, PVC_RECURSE_AGGREGATES | PVC_RECURSE_PLACEHOLDERS)) {
		double distinct = distinct_in_table(planning->root, lfirst(cell), table->tuples);

		if (((Var *)lfirst(cell))->varno == (int)table->relid &&
		    stored_column_type(exprType(lfirst(cell)), exprTypmod(lfirst(cell))).encoding == ENCODING_DICTIONARY &&
		    distinct > most) {
			worst = list_make1(lfirst(cell));
			most = distinct;
		}
	}
	return worst;
}

/* The expression whose look-up tables would take the most memory. */
static List *largest_formula(const Planning *planning)
{
	List *largest = NIL;
	double most = -1;
	CompiledQuery compiled;
	HeapSource source;
	ListCell *cell;

	(void)find_heap_source(planning->root, planning->input, &planning->query, &compiled, &source);
	foreach (cell, compiled.formulas) {
		CompiledQuery alone = {.formulas = list_make1(lfirst(cell)),
		                       .plan.formulas = compiled.plan.formulas + foreach_current_index(cell)};
		double bytes = look_up_bytes(planning->root, &alone, source.rows, planning->input->rows);

		if (bytes > most) {
			largest = alone.formulas;
			most = bytes;
		}
	}
	return largest;
}

static void blame_look_ups(const Planning *planning, Verdict *verdict)
{
	List *largest =
	    IS_SIMPLE_REL(scanned_table(planning)) && !planning->query.inner ? largest_formula(planning) : NIL;

	verdict->reason = describe_obstacle(OBSTACLE_TOO_MANY_KEYS);
	if (largest)
		verdict->reason = psprintf("%s: %s", verdict->reason, describe_expressions(planning->root, largest));
	verdict->hint = largest && can_be_stored(planning, largest)
	                    ? "Raise work_mem, or make it a STORED generated column and use that in the query."
	                    : "Raise work_mem.";
}

static void blame_obstacle(const Planning *planning, HeapObstacle obstacle, Verdict *verdict)
{
	bool is_of_expressions = obstacle == OBSTACLE_FILTER || obstacle == OBSTACLE_EXPRESSION;
	List *refused =
	    is_of_expressions && IS_SIMPLE_REL(scanned_table(planning)) ? refused_expressions(planning) : NIL;

	verdict->cause = DECLINE_NOT_CACHEABLE;
	if (obstacle == OBSTACLE_NOT_ONE_TABLE && (verdict->reason = why_no_star(planning->root, planning->input)))
		return;
	if (obstacle == OBSTACLE_TOO_MANY_VALUES) {
		verdict->reason = psprintf("%s: %s", describe_obstacle(obstacle),
		                           describe_expressions(planning->root, most_distinct_column(planning)));
		return;
	}
	if (obstacle == OBSTACLE_TOO_MANY_KEYS) {
		blame_look_ups(planning, verdict);
		return;
	}
	if (!refused) {
		verdict->reason = is_of_expressions ? "the engine cannot evaluate all of the query's expressions together"
		                                    : describe_obstacle(obstacle);
		return;
	}
	verdict->reason = psprintf(
	    "the engine cannot evaluate %s%s", describe_expressions(planning->root, refused),
	    contain_volatile_functions((Node *)refused) ? "; a volatile function must run for each row"
	    : contain_subplans((Node *)refused) ? "; a subquery must be one that PostgreSQL hashes, within work_mem"
	                                        : "");
}

static HeapObstacle obstacle_of(const Planning *planning)
{
	HeapObstacle obstacle;

	return heap_fed_path(planning, &obstacle) ? OBSTACLE_RUN_TIME_SCAN : obstacle;
}

static void blame_cost(const Planning *planning, const CountPath *ours, Verdict *verdict)
{
	HeapObstacle obstacle;
	const CountPath *direct = heap_fed_path(planning, &obstacle);
	const CountPath *cached = direct ? direct : elements_path(planning);
	Path *rival = ours ? linitial(planning->output->pathlist)
	                   : stock_choice(planning->root, planning->output, cached->custom.path.pathkeys);

	verdict->reason = psprintf("%s: %.0f against %.0f", decline_note(DECLINE_COST),
	                           rival_cost(planning, rival).total, cached->custom.path.total_cost);
}

/* Why the first of the input's tables that bypasses the cache does. */
static const char *first_bypass(const Planning *planning)
{
	const char *bypass = NULL;
	CompiledQuery compiled;
	HeapSource source;

	(void)find_heap_source(planning->root, planning->input, &planning->query, &compiled, &source);
	for (int t = 0; !bypass && t < item_count(&source.relations, Oid); t++) {
		Relation table = table_open(((Oid *)source.relations.data)[t], NoLock);

		bypass = cache_bypass(table, GetActiveSnapshot());
		table_close(table, NoLock);
	}
	return bypass;
}

static void blame(const Planning *planning, const CountPath *ours, Verdict *verdict)
{
	if (ours && ours->obstacle != OBSTACLE_COST)
		blame_obstacle(planning, ours->obstacle, verdict);
	else if (verdict->cause == DECLINE_NOT_CACHEABLE)
		blame_obstacle(planning, obstacle_of(planning), verdict);
	else if (verdict->cause == DECLINE_DISABLED)
		verdict->hint = "SET gpucount.enable = on";
	else if (verdict->cause == DECLINE_SMALL)
		verdict->reason =
		    psprintf("the planner expects %.0f rows, fewer than gpucount.min_rows", planning->input->rows);
	else if (verdict->cause == DECLINE_UNSUPPORTED)
		blame_match(planning, verdict);
	else if (verdict->cause == DECLINE_COST)
		blame_cost(planning, ours, verdict);
	else if (verdict->cause == DECLINE_CACHE_BYPASSED)
		verdict->reason = psprintf("%s: %s", decline_note(verdict->cause), first_bypass(planning));
	if (!verdict->reason)
		verdict->reason = decline_note(verdict->cause);
}

void add_verdict(const Planning *planning, const CountPath *ours, DeclineCause cause)
{
	PlannerInfo *root = planning->root;
	List **verdicts = root->glob->boundParams->paramFetchArg;
	Verdict *verdict = palloc(sizeof(Verdict));

	*verdict =
	    (Verdict){describe_relations(root, root->all_baserels), describe_expressions(root, keys_of(planning)),
	              describe_expressions(root, parts_of(planning, T_Aggref)),
	              ours ? list_copy(planning->output->pathlist) : NIL, cause};
	if (!ours || ours->obstacle != NO_OBSTACLE)
		blame(planning, ours, verdict);
	*verdicts = lappend(*verdicts, verdict);
}

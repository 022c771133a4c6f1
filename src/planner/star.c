/* Reads the query's join tree, in which the planner has by now pulled up subqueries and reduced outer joins. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_statistic.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/prep.h"
#include "optimizer/restrictinfo.h"
#include "utils/fmgroids.h"
#include "utils/selfuncs.h"
#include "utils/typcache.h"

#include "compat.h"
#include "executor/sides.h"
#include "planner/conjuncts.h"
#include "planner/describe.h"
#include "planner/placeholders.h"
#include "planner/star.h"
#include "planner/stock_paths.h"

/*
 * Statistics that give a side fewer keys than this share of its rows say that they repeat. Where a condition keeps
 * one row of each key, the planner expects as little as 1 - 1/e.
 */
#define LEAST_DISTINCT_SHARE 0.6
/* Below this share, a star around another table is preferred. */
#define SAFE_DISTINCT_SHARE 0.9

/* The relations that no outer join makes NULL are `inner`. Any order of the joins that has their keys will do. */
typedef struct Joins {
	PlannerInfo *root;
	List *inner; /* Sides, as are the others */
	List *others;
	List *clauses; /* of the inner joins and of WHERE */
	List *nullable;

	/* The first reason found why they are no star, and the relation that it is about, if any. */
	const char *refusal;
	Relids culprit;
} Joins;

static bool refuse(Joins *joins, const char *reason, Relids culprit)
{
	if (!joins->refusal) {
		joins->refusal = reason;
		joins->culprit = culprit;
	}
	return false;
}

static Side *make_side(RelOptInfo *rel, JoinType type, List *clauses)
{
	Side *side = palloc(sizeof(Side));

	*side = (Side){rel, type, clauses};
	return side;
}

static Relids tables_of(Node *expression)
{
	Relids tables = NULL;
	ListCell *cell;

	foreach (cell, pull_var_clause(expression, PVC_RECURSE_PLACEHOLDERS))
		tables = bms_add_member(tables, lfirst_node(Var, cell)->varno);
	return tables;
}

static bool reads_only(Node *expression, Relids tables)
{
	return contain_var_clause(expression) && bms_is_subset(tables_of(expression), tables);
}

/* The planner has made the others restrictions of the relation itself. */
static List *clauses_beyond(PlannerInfo *root, List *clauses, const RelOptInfo *rel)
{
	List *beyond = NIL;
	ListCell *cell;

	foreach (cell, clauses)
		if (!contain_var_clause(lfirst(cell)) || !bms_is_subset(pull_varnos(root, lfirst(cell)), rel->relids))
			beyond = lappend(beyond, lfirst(cell));
	return beyond;
}

static List *children_of(Node *tree)
{
	return IsA(tree, FromExpr)   ? ((FromExpr *)tree)->fromlist
	       : IsA(tree, JoinExpr) ? list_make2(((JoinExpr *)tree)->larg, ((JoinExpr *)tree)->rarg)
	                             : NIL;
}

static List *clauses_of(Node *tree)
{
	return (List *)(IsA(tree, FromExpr)   ? ((FromExpr *)tree)->quals
	                : IsA(tree, JoinExpr) ? ((JoinExpr *)tree)->quals
	                                      : NULL);
}

/* Those of a LATERAL or correlated subquery that read outer tables, which the planner puts off to the join above.
 */
static List *postponed_clauses(PlannerInfo *root, Node *tree, const RelOptInfo *rel)
{
	List *postponed = NIL;
	ListCell *cell;

	check_stack_depth();
	foreach (cell, children_of(tree))
		postponed = list_concat(postponed, postponed_clauses(root, lfirst(cell), rel));
	foreach (cell, clauses_of(tree))
		if (!bms_is_subset(pull_varnos(root, lfirst(cell)), rel->relids))
			postponed = lappend(postponed, lfirst(cell));
	return postponed;
}

/* NULL if the planner has none, or has removed it. */
static RelOptInfo *relation_of(PlannerInfo *root, Node *tree)
{
	Relids relids = relids_of_join_tree(tree);
	int only;
	RelOptInfo *rel =
	    bms_get_singleton_member(relids, &only) ? root->simple_rel_array[only] : find_join_rel(root, relids);

	return rel && (rel->reloptkind == RELOPT_BASEREL || rel->reloptkind == RELOPT_JOINREL) &&
	               rel->cheapest_total_path
	           ? rel
	           : NULL;
}

static bool collect_joins(Joins *joins, Node *tree)
{
	static const char rearranged[] = "PostgreSQL has merged or rearranged its joins";
	PlannerInfo *root = joins->root;
	const JoinExpr *join = (JoinExpr *)tree;
	RelOptInfo *rel;
	ListCell *cell;

	check_stack_depth();
	if (IsA(tree, RangeTblRef)) {
		rel = relation_of(root, tree);
		joins->inner = lappend(joins->inner, make_side(rel, JOIN_INNER, NIL));
		return rel || refuse(joins, rearranged, NULL);
	}
	if (IsA(tree, FromExpr) || join->jointype == JOIN_INNER) {
		foreach (cell, children_of(tree))
			if (!collect_joins(joins, lfirst(cell)))
				return false;
		joins->clauses = list_concat(joins->clauses, clauses_of(tree));
		return true;
	}
	if (join->jointype == JOIN_FULL)
		return refuse(joins, "it is a full join", NULL);
	rel = relation_of(root, join->rarg);
	/* A left join to one relation is removed if it changes nothing. */
	if (!rel && !(join->jointype == JOIN_LEFT && bms_num_members(relids_of_join_tree(join->rarg)) == 1))
		return refuse(joins, rearranged, NULL);
	if (rel) {
		List *clauses =
		    list_concat(postponed_clauses(root, join->rarg, rel), clauses_beyond(root, clauses_of(tree), rel));

		joins->others = lappend(joins->others, make_side(rel, join->jointype, clauses));
		joins->nullable = lappend(joins->nullable, nullable_relation(rel->relids, clauses));
	}
	return collect_joins(joins, join->larg);
}

/*
 * The planner has more conditions without columns than this part of the tree: from `x = $1 AND x = $2` it keeps the
 * first and `$1 = $2`, and it lifts them out of a semi join's subquery.
 */
static void collect_gates(Joins *joins, const RelOptInfo *inner)
{
	ListCell *cell;

	foreach (cell, extract_actual_clauses(inner->joininfo, true))
		joins->clauses = list_append_unique(joins->clauses, lfirst(cell));
}

/* `below` is the side whose join they are of, if any. */
static bool strip_placeholders(Joins *joins, List **clauses, Relids below)
{
	*clauses = (List *)without_placeholders((Node *)*clauses, joins->nullable, below);
	return !has_placeholders((Node *)*clauses) ||
	       refuse(joins, "a condition reads an expression that must be computed below an outer join", NULL);
}

/* The operators between the two kinds of float widen the shorter one. */
static OpExpr *with_floats_alike(OpExpr *clause)
{
	Oid function = get_opcode(clause->opno);
	int shorter = function == F_FLOAT48EQ ? 0 : 1;

	if (function != F_FLOAT48EQ && function != F_FLOAT84EQ)
		return clause;
	clause = copyObject(clause);
	clause->opno = lookup_type_cache(FLOAT8OID, TYPECACHE_EQ_OPR)->eq_opr;
	lfirst(list_nth_cell(clause->args, shorter)) =
	    makeFuncExpr(F_FLOAT8_FLOAT4, FLOAT8OID, list_make1(list_nth(clause->args, shorter)), InvalidOid,
	                 InvalidOid, COERCE_IMPLICIT_CAST);
	return clause;
}

/* If it equates the two sides of a join as the engine's codes do, they become keys. */
static bool take_key(Side *side, OpExpr *clause, Relids joined)
{
	int own = IsA(clause, OpExpr) && list_length(clause->args) == 2
	              ? reads_only(llast(clause->args), side->rel->relids)
	              : -1;
	Expr *arguments[2];
	Oid types[2];

	if (own < 0 || !reads_only(list_nth(clause->args, own), side->rel->relids) ||
	    !reads_only(list_nth(clause->args, !own), joined))
		return false;
	clause = with_floats_alike(clause);
	for (int a = 0; a < 2; a++) {
		Expr *argument = list_nth(clause->args, a);

		types[a] = base_type_of(argument);
		arguments[a] = canonicalize_ec_expression(argument, exprType((Node *)argument),
		                                          type_is_collatable(types[a]) ? clause->inputcollid : InvalidOid);
	}
	if (is_integer_type(types[0]) && is_integer_type(types[1])
	        ? get_op_opfamily_strategy(clause->opno, INTEGER_BTREE_FAM_OID) != BTEqualStrategyNumber
	        : types[0] != types[1] || !can_equate(types[0], clause->inputcollid) ||
	              !is_own_equality(types[0], clause->opno))
		return false;
	side->own_keys = lappend(side->own_keys, arguments[own]);
	side->keys = lappend(side->keys, arguments[!own]);
	return true;
}

bool needs_unique_keys(const Side *side)
{
	return (side->type != JOIN_SEMI && side->type != JOIN_ANTI) ||
	       bms_overlap(tables_of((Node *)side->conditions), side->rel->relids);
}

static double share_not_null(PlannerInfo *root, Node *key)
{
	VariableStatData statistics;
	double share = 1;

	examine_variable(root, key, 0, &statistics);
	if (statistics.statsTuple)
		share -= ((Form_pg_statistic)GETSTRUCT(statistics.statsTuple))->stanullfrac;
	ReleaseVariableStats(statistics);
	return share;
}

static bool has_unique_index(PlannerInfo *root, const Side *side)
{
	List *operators = NIL;
	ListCell *cell;

	foreach (cell, side->own_keys)
		operators = lappend_oid(operators, lookup_type_cache(base_type_of(lfirst(cell)), TYPECACHE_EQ_OPR)->eq_opr);
	return relation_has_unique_index_for(root, side->rel, NIL, side->own_keys, operators);
}

/* Without statistics, the job will find out. A row with a NULL key repeats nothing. */
static double distinct_share(PlannerInfo *root, const Side *side)
{
	double combinations = 1;
	double rows = side->rel->rows;
	ListCell *cell;

	foreach (cell, side->own_keys) {
		EstimationInfo estimation;

		combinations *= estimate_num_groups(root, list_make1(lfirst(cell)), side->rel->rows, NULL, &estimation);
		rows *= share_not_null(root, lfirst(cell));
		if (estimation.flags & SELFLAG_USED_DEFAULT)
			return 1;
	}
	return combinations >= rows || has_unique_index(root, side) ? 1 : combinations / rows;
}

static List *by_cost(PlannerInfo *root, List *clauses)
{
	List *restrictions = NIL;
	ListCell *cell;

	foreach (cell, clauses)
		restrictions = lappend(restrictions, make_simple_restrictinfo(root, lfirst(cell)));
	return in_stock_order(root, restrictions);
}

/*
 * Adds it if the tables that are joined so far give it keys. An inner join takes only those from `clauses`.
 * Returns why not, or NULL.
 */
static const char *add_side(PlannerInfo *root, Star *star, const Side *wanted, Relids *joined, List **clauses)
{
	Side *side = make_side(wanted->rel, wanted->type, wanted->clauses);
	ListCell *cell;

	foreach (cell, side->type == JOIN_INNER ? *clauses : NIL)
		if (take_key(side, lfirst(cell), *joined))
			side->clauses = lappend(side->clauses, lfirst(cell));
	foreach (cell, side->type == JOIN_INNER ? NIL : side->clauses)
		if (!take_key(side, lfirst(cell), *joined))
			side->conditions = lappend(side->conditions, lfirst(cell));
	if (!side->keys || !bms_is_subset(tables_of((Node *)side->conditions), bms_union(*joined, side->rel->relids)))
		return "no equality of one type gives a key to";
	if (needs_unique_keys(side) && distinct_share(root, side) < LEAST_DISTINCT_SHARE)
		return "statistics say that keys repeat in";
	side->rows = needs_unique_keys(side) ? side->rel->rows
	                                     : estimate_num_groups(root, side->own_keys, side->rel->rows, NULL, NULL);
	side->conditions = by_cost(root, side->conditions);
	star->sides = lappend(star->sides, side);
	*joined = bms_union(*joined, side->rel->relids);
	*clauses = list_difference_ptr(*clauses, side->clauses);
	return NULL;
}

/* The nullable side of a left join can be the table if one inner relation gives all that its ON needs. */
static bool add_preserved_side(const Joins *joins, Star *star, const Side *centre, Relids *joined)
{
	Relids others = bms_difference(tables_of((Node *)centre->clauses), centre->rel->relids);
	List *no_clauses = NIL;
	ListCell *cell;

	foreach (cell, joins->inner)
		if (bms_equal(others, ((Side *)lfirst(cell))->rel->relids))
			return !add_side(joins->root, star, make_side(((Side *)lfirst(cell))->rel, JOIN_RIGHT, centre->clauses),
			                 joined, &no_clauses);
	return false;
}

static Star *star_around(Joins *joins, const Side *centre)
{
	Star *star = palloc0(sizeof(Star));
	Relids joined = centre->rel->relids;
	List *waiting = list_concat_copy(joins->inner, joins->others);
	List *clauses = joins->clauses;
	ListCell *cell;

	star->table = centre->rel;
	star->nullable = joins->nullable;
	if (centre->type == JOIN_LEFT && !add_preserved_side(joins, star, centre, &joined))
		return NULL;
	for (int before = -1; waiting && before != list_length(waiting);) {
		before = list_length(waiting);
		foreach (cell, waiting)
			if (bms_overlap(((Side *)lfirst(cell))->rel->relids, joined) ||
			    !add_side(joins->root, star, lfirst(cell), &joined, &clauses))
				waiting = foreach_delete_current(waiting, cell);
	}
	if (waiting) {
		const Side *left_over = linitial(waiting);

		refuse(joins, add_side(joins->root, star, left_over, &joined, &clauses), left_over->rel->relids);
		return NULL;
	}
	foreach (cell, clauses)
		if (contain_var_clause(lfirst(cell)))
			star->conditions = lappend(star->conditions, lfirst(cell));
		else
			star->gates = lappend(star->gates, lfirst(cell));
	star->conditions = by_cost(joins->root, star->conditions);
	return star;
}

/* Before PostgreSQL 18, a parent's own figure leaves out the rows that its conditions reject. */
static double stored_rows(const PlannerInfo *root, const RelOptInfo *rel)
{
	double rows = 0;

	for (int index = 1; root->append_rel_list && index < root->simple_rel_array_size; index++) {
		const RelOptInfo *child = root->simple_rel_array[index];

		if (child && !root->simple_rte_array[index]->inh && bms_equal(child->top_parent_relids, rel->relids))
			rows += child->tuples;
	}
	return Max(rows, rel->tuples);
}

static int largest_first(const ListCell *a, const ListCell *b)
{
	double rows[2] = {((Side *)lfirst(a))->rows, ((Side *)lfirst(b))->rows};

	return (rows[0] < rows[1]) - (rows[0] > rows[1]);
}

static bool may_be_given_up(PlannerInfo *root, const Star *star)
{
	ListCell *cell;

	foreach (cell, star->sides) {
		const Side *side = lfirst(cell);

		if (!side_fits(side->rows, list_length(side->keys) + 1) ||
		    (needs_unique_keys(side) && distinct_share(root, side) < SAFE_DISTINCT_SHARE))
			return true;
	}
	return false;
}

/* Another extension's join, or a foreign server's, may have other rows. */
static bool has_only_stock_joins(const RelOptInfo *input)
{
	ListCell *cell;

	foreach (cell, paths_below(input->cheapest_total_path))
		if (IS_JOIN_REL(((Path *)lfirst(cell))->parent) &&
		    (IsA(lfirst(cell), CustomPath) || IsA(lfirst(cell), ForeignPath)))
			return false;
	return true;
}

static bool read_joins(Joins *joins, const RelOptInfo *input)
{
	PlannerInfo *root = joins->root;
	ListCell *cell;

	if (IS_DUMMY_REL((RelOptInfo *)input))
		return refuse(joins, "PostgreSQL has proved that it has no rows", NULL);
	if (!has_only_stock_joins(input))
		return refuse(joins, "a foreign server or another extension runs it", NULL);
	if (!collect_joins(joins, (Node *)root->parse->jointree))
		return false;
	foreach (cell, list_concat_copy(joins->inner, joins->others)) {
		Side *side = lfirst(cell);

		if (side->rel->lateral_relids)
			return refuse(joins, "each row needs its own scan of", side->rel->relids);
		if (!strip_placeholders(joins, &side->clauses, side->rel->relids))
			return false;
		if (side->type == JOIN_INNER) {
			joins->clauses = clauses_beyond(root, joins->clauses, side->rel);
			collect_gates(joins, side->rel);
		}
	}
	return strip_placeholders(joins, &joins->clauses, NULL);
}

static Star *star_of(Joins *joins, const RelOptInfo *input)
{
	Star *doubtful = NULL;
	List *centres;
	ListCell *cell;

	if (input->reloptkind != RELOPT_JOINREL || !read_joins(joins, input))
		return NULL;
	centres = list_concat_copy(joins->inner, joins->others);
	foreach (cell, centres)
		((Side *)lfirst(cell))->rows = stored_rows(joins->root, ((Side *)lfirst(cell))->rel);
	list_sort(centres, largest_first);
	foreach (cell, centres) {
		const Side *centre = lfirst(cell);
		Star *star = IS_SIMPLE_REL(centre->rel) && centre->rel->rtekind == RTE_RELATION && centre->type <= JOIN_LEFT
		                 ? star_around(joins, centre)
		                 : NULL;

		if (star && !may_be_given_up(joins->root, star))
			return star;
		doubtful = doubtful ? doubtful : star;
	}
	refuse(joins, "it has no table from whose rows all the others can be reached", NULL);
	return doubtful;
}

Star *find_star(PlannerInfo *root, RelOptInfo *input)
{
	return star_of(&(Joins){root}, input);
}

const char *why_no_star(PlannerInfo *root, RelOptInfo *input)
{
	Joins joins = {root};
	const char *culprit;

	if (input->reloptkind != RELOPT_JOINREL || star_of(&joins, input))
		return NULL;
	culprit = joins.culprit ? describe_relations(root, bms_intersect(joins.culprit, root->all_baserels)) : "";
	return psprintf("the join is no look-up: %s%s%s", joins.refusal, joins.culprit ? " " : "",
	                culprit ? culprit : "a row of constants");
}

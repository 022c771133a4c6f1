/* Reads the query's join tree, in which the planner has by now pulled up subqueries and reduced outer joins. */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_opfamily.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/prep.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "planner/conjuncts.h"
#include "planner/star.h"
#include "planner/stock_paths.h"

/* Statistics that give a side fewer keys than this share of its rows say that they repeat. */
#define LEAST_DISTINCT_SHARE 0.7

/* The relations that no outer join makes NULL are `inner`. Any order of the joins that has their keys will do. */
typedef struct Joins {
	PlannerInfo *root;
	List *inner; /* Sides, as are the others */
	List *others;
	List *clauses; /* of the inner joins and of WHERE */
} Joins;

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
static List *clauses_beyond(List *clauses, const RelOptInfo *rel)
{
	List *beyond = NIL;
	ListCell *cell;

	foreach (cell, clauses)
		if (!reads_only(lfirst(cell), rel->relids))
			beyond = lappend(beyond, lfirst(cell));
	return beyond;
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
	const JoinExpr *join = (JoinExpr *)tree;
	RelOptInfo *rel;
	ListCell *cell;

	check_stack_depth();
	if (IsA(tree, RangeTblRef)) {
		rel = relation_of(joins->root, tree);
		joins->inner = lappend(joins->inner, make_side(rel, JOIN_INNER, NIL));
		return rel != NULL;
	}
	if (IsA(tree, FromExpr) || join->jointype == JOIN_INNER) {
		foreach (cell, IsA(tree, FromExpr) ? ((FromExpr *)tree)->fromlist : list_make2(join->larg, join->rarg))
			if (!collect_joins(joins, lfirst(cell)))
				return false;
		joins->clauses =
		    list_concat(joins->clauses, (List *)(IsA(tree, FromExpr) ? ((FromExpr *)tree)->quals : join->quals));
		return true;
	}
	rel = relation_of(joins->root, join->rarg);
	if (rel)
		joins->others =
		    lappend(joins->others, make_side(rel, join->jointype, clauses_beyond((List *)join->quals, rel)));
	return join->jointype != JOIN_FULL && join->jointype != JOIN_RIGHT &&
	       (rel || (join->jointype == JOIN_LEFT && IsA(join->rarg, RangeTblRef))) &&
	       collect_joins(joins, join->larg);
}

/* If it equates the two sides of a join as the engine's codes do, they become keys. */
static bool take_key(Side *side, const OpExpr *clause, Relids joined)
{
	int own = IsA(clause, OpExpr) && list_length(clause->args) == 2
	              ? reads_only(llast(clause->args), side->rel->relids)
	              : -1;
	Expr *arguments[2];
	Oid types[2];

	if (own < 0 || !reads_only(list_nth(clause->args, own), side->rel->relids) ||
	    !reads_only(list_nth(clause->args, !own), joined))
		return false;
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

/* Without statistics, the job will find out. */
static bool keys_seem_to_repeat(PlannerInfo *root, const Side *side)
{
	double combinations = 1;
	ListCell *cell;

	foreach (cell, side->own_keys) {
		EstimationInfo estimation;

		combinations *= estimate_num_groups(root, list_make1(lfirst(cell)), side->rel->rows, NULL, &estimation);
		if (estimation.flags & SELFLAG_USED_DEFAULT)
			return false;
	}
	return combinations < LEAST_DISTINCT_SHARE * side->rel->rows;
}

static List *by_cost(PlannerInfo *root, List *clauses)
{
	List *restrictions = NIL;
	ListCell *cell;

	foreach (cell, clauses)
		restrictions = lappend(restrictions, make_simple_restrictinfo(root, lfirst(cell)));
	return in_stock_order(root, restrictions);
}

/* Adds it if the tables that are joined so far give it keys. An inner join takes only those from `clauses`. */
static bool add_side(PlannerInfo *root, Star *star, const Side *wanted, Relids *joined, List **clauses)
{
	Side *side = make_side(wanted->rel, wanted->type, wanted->clauses);
	ListCell *cell;

	foreach (cell, side->type == JOIN_INNER ? *clauses : NIL)
		if (take_key(side, lfirst(cell), *joined))
			side->clauses = lappend(side->clauses, lfirst(cell));
	foreach (cell, side->type == JOIN_INNER ? NIL : side->clauses)
		if (!take_key(side, lfirst(cell), *joined))
			side->conditions = lappend(side->conditions, lfirst(cell));
	if (!side->keys || !bms_is_subset(tables_of((Node *)side->conditions), bms_union(*joined, side->rel->relids)) ||
	    (needs_unique_keys(side) && keys_seem_to_repeat(root, side)))
		return false;
	side->conditions = by_cost(root, side->conditions);
	star->sides = lappend(star->sides, side);
	*joined = bms_union(*joined, side->rel->relids);
	*clauses = list_difference_ptr(*clauses, side->clauses);
	return true;
}

/* The nullable side of a left join can be the table if one inner relation gives all that its ON needs. */
static bool add_preserved_side(const Joins *joins, Star *star, const Side *centre, Relids *joined)
{
	Relids others = bms_difference(tables_of((Node *)centre->clauses), centre->rel->relids);
	List *no_clauses = NIL;
	ListCell *cell;

	foreach (cell, joins->inner)
		if (bms_equal(others, ((Side *)lfirst(cell))->rel->relids))
			return add_side(joins->root, star, make_side(((Side *)lfirst(cell))->rel, JOIN_RIGHT, centre->clauses),
			                joined, &no_clauses);
	return false;
}

static Star *star_around(const Joins *joins, const Side *centre)
{
	Star *star = palloc0(sizeof(Star));
	Relids joined = centre->rel->relids;
	List *waiting = list_concat_copy(joins->inner, joins->others);
	List *clauses = joins->clauses;
	ListCell *cell;

	star->table = centre->rel;
	if (centre->type == JOIN_LEFT && !add_preserved_side(joins, star, centre, &joined))
		return NULL;
	for (int before = -1; waiting && before != list_length(waiting);) {
		before = list_length(waiting);
		foreach (cell, waiting)
			if (bms_overlap(((Side *)lfirst(cell))->rel->relids, joined) ||
			    add_side(joins->root, star, lfirst(cell), &joined, &clauses))
				waiting = foreach_delete_current(waiting, cell);
	}
	foreach (cell, clauses)
		if (contain_var_clause(lfirst(cell)))
			star->conditions = lappend(star->conditions, lfirst(cell));
		else
			star->gates = lappend(star->gates, lfirst(cell));
	star->conditions = by_cost(joins->root, star->conditions);
	return waiting ? NULL : star;
}

static int largest_first(const ListCell *a, const ListCell *b)
{
	double rows[2] = {((Side *)lfirst(a))->rel->tuples, ((Side *)lfirst(b))->rel->tuples};

	return (rows[0] < rows[1]) - (rows[0] > rows[1]);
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

Star *find_star(PlannerInfo *root, RelOptInfo *input)
{
	Joins joins = {root};
	List *centres;
	ListCell *cell;

	/* A placeholder is an expression that must be evaluated below some outer join. */
	if (input->reloptkind != RELOPT_JOINREL || IS_DUMMY_REL(input) || root->placeholder_list ||
	    !has_only_stock_joins(input) || !collect_joins(&joins, (Node *)root->parse->jointree))
		return NULL;
	centres = list_concat_copy(joins.inner, joins.others);
	foreach (cell, centres)
		if (((Side *)lfirst(cell))->rel->lateral_relids)
			return NULL;
	foreach (cell, joins.inner)
		joins.clauses = clauses_beyond(joins.clauses, ((Side *)lfirst(cell))->rel);
	list_sort(centres, largest_first);
	foreach (cell, centres) {
		const Side *centre = lfirst(cell);
		Star *star = IS_SIMPLE_REL(centre->rel) && centre->rel->rtekind == RTE_RELATION && centre->type <= JOIN_LEFT
		                 ? star_around(&joins, centre)
		                 : NULL;

		if (star)
			return star;
	}
	return NULL;
}

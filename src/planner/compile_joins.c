/* See compile_joins.h. */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "feed/page_columns.h"
#include "planner/compile_joins.h"

/* A Var can number this many, beside the inputs. */
#define MOST_SIDE_COLUMNS 30000

static Expr *stand_in_column(const Star *star)
{
	return star && ((Side *)linitial(star->sides))->type == JOIN_RIGHT
	           ? (Expr *)makeVar((int)star->table->relid, ABSENT_ATTNUM, INT4OID, -1, InvalidOid, 0)
	           : NULL;
}

static Expr *test_for_stand_in(const Star *star, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	*test = (NullTest){test->xpr, stand_in_column(star), type, false, -1};
	return (Expr *)test;
}

List *sparing_stand_ins(const Star *star, List *where)
{
	List *conditions = star ? list_copy(star->gates) : NIL;
	ListCell *cell;

	foreach (cell, where)
		conditions =
		    lappend(conditions, stand_in_column(star)
		                            ? make_orclause(list_make2(test_for_stand_in(star, IS_NOT_NULL), lfirst(cell)))
		                            : lfirst(cell));
	return conditions;
}

/* An AND would go on after a NULL. */
static Expr *all_in_turn(List *conditions)
{
	Expr *all = conditions ? llast(conditions) : (Expr *)makeBoolConst(true, false);

	for (int c = list_length(conditions) - 2; c >= 0; c--)
		all = null_unless(list_nth(conditions, c), all);
	return all;
}

void compile_joins(Compiler *compiler)
{
	const Star *star = compiler->compiled->star;
	ListCell *cell;
	ListCell *key;

	if (stand_in_column(star))
		compiler->compiled->plan.stand_in_input = input_for(compiler, stand_in_column(star));
	foreach (cell, star->sides) {
		Side *side = lfirst(cell);

		foreach (key, side->keys)
			add_formula(compiler,
			            side->type == JOIN_RIGHT && !plain_column(lfirst(key))
			                ? null_unless(test_for_stand_in(star, IS_NULL), lfirst(key))
			                : lfirst(key),
			            ROLE_JOIN_KEY, NO_FORMULA);
		add_formula(compiler, all_in_turn(side->conditions), ROLE_JOIN, NO_FORMULA);
	}
	foreach (cell, star->conditions)
		add_formula(compiler, lfirst(cell), ROLE_CONJUNCT, NO_FORMULA);
}

typedef struct SideReader {
	const Star *star;
	const PlannedJoin *joins; /* NULL while the columns are being listed */
	bool is_ranked;
} SideReader;

/* As the side itself has it, below the outer joins that are above it. */
static Node *unjoined(Node *node, void *side)
{
	Var *column = (Var *)expression_tree_mutator(node, unjoined, side);
	ListCell *cell;

	if (!column || !IsA(column, Var))
		return (Node *)column;
	foreach (cell, ((Side *)side)->rel->reltarget->exprs)
		if (IsA(lfirst(cell), Var) && lfirst_node(Var, cell)->varno == column->varno &&
		    lfirst_node(Var, cell)->varattno == column->varattno)
			return lfirst(cell);
	forget_outer_joins(column);
	return (Node *)column;
}

static int column_for(Side *side, Node *value, bool is_ranked)
{
	ListCell *cell;

	foreach (cell, side->columns)
		if (equal(lfirst(cell), value) && bms_is_member(foreach_current_index(cell), side->ranked) == is_ranked)
			return foreach_current_index(cell);
	if (is_ranked)
		side->ranked = bms_add_member(side->ranked, list_length(side->columns));
	side->columns = lappend(side->columns, value);
	return list_length(side->columns) - 1;
}

static Node *read_from_side(Node *node, void *context)
{
	const SideReader *reader = context;
	const Var *column = node && (IsA(node, Var) || reader->is_ranked) ? plain_column((Expr *)node) : NULL;
	ListCell *cell;

	foreach (cell, column ? reader->star->sides : NIL)
		if (bms_is_member(column->varno, ((Side *)lfirst(cell))->rel->relids)) {
			int place = column_for(lfirst(cell), unjoined(node, lfirst(cell)), reader->is_ranked);

			return reference_to(reader->joins ? reader->joins[foreach_current_index(cell)].first_column + place : 0,
			                    node);
		}
	return expression_tree_mutator(node, read_from_side, context);
}

/* The service keeps the ranks of a side's dictionary, so a formula that is only its column leaves ranking to it. */
static bool is_ranked_column(const Compiler *compiler, int formula)
{
	const PlannedCoding *codings = (PlannedCoding *)compiler->conditions.codings.data;

	for (int c = 0; c < item_count(&compiler->conditions.codings, PlannedCoding); c++)
		if (codings[c].input == formula_input(formula))
			return codings[c].is_ranked && stored_type(codings[c].type).encoding == ENCODING_DICTIONARY &&
			       plain_column(list_nth(compiler->compiled->formulas, formula));
	return false;
}

static List *read_all(const Compiler *compiler, List *formulas, const PlannedJoin *joins)
{
	List *read = NIL;
	ListCell *cell;

	foreach (cell, formulas)
		read =
		    lappend(read, read_from_side(lfirst(cell),
		                                 &(SideReader){compiler->compiled->star, joins,
		                                               is_ranked_column(compiler, foreach_current_index(cell))}));
	return read;
}

List *read_sides(Compiler *compiler, List *formulas)
{
	CountPlan *plan = &compiler->compiled->plan;
	List *sides = compiler->compiled->star->sides;
	PlannedJoin *joins = palloc(list_length(sides) * sizeof(PlannedJoin));
	int next_column = (int)compiler->program->columns;
	ListCell *cell;

	foreach (cell, sides)
		((Side *)lfirst(cell))->columns = (List *)unjoined((Node *)((Side *)lfirst(cell))->own_keys, lfirst(cell));
	read_all(compiler, formulas, NULL);
	foreach (cell, sides) {
		const Side *side = lfirst(cell);

		joins[foreach_current_index(cell)] = (PlannedJoin){side->type, list_length(side->keys), next_column,
		                                                   list_length(side->columns), needs_unique_keys(side)};
		next_column += list_length(side->columns);
	}
	plan->joins = joins;
	plan->join_count = list_length(sides);
	if (next_column > MOST_SIDE_COLUMNS)
		compiler->obstacle = OBSTACLE_EXPRESSION;
	return read_all(compiler, formulas, joins);
}

/* Compiles what is evaluated for each input row: conditions, keys and the aggregates' arguments. */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "planner/compile_joins.h"
#include "planner/conjuncts.h"
#include "planner/placeholders.h"

static int position_in(List *list, const void *expression)
{
	ListCell *cell;

	foreach (cell, list)
		if (equal(lfirst(cell), expression))
			return foreach_current_index(cell);
	return -1;
}

static void note_obstacle(Compiler *compiler, HeapObstacle obstacle)
{
	compiler->obstacle = compiler->obstacle == NO_OBSTACLE ? obstacle : compiler->obstacle;
}

Var *own_column(const Compiler *compiler, Expr *expression)
{
	const Star *star = compiler->compiled->star;
	Var *column = plain_column(expression);

	if (!column || !star)
		return column;
	column = copyObject(column);
	forget_outer_joins(column);
	return column->varno == (int)star->table->relid ? column : NULL;
}

Expr *as_evaluated(const Compiler *compiler, Expr *expression)
{
	const Star *star = compiler->compiled->star;

	return compiler->for_heap ? (Expr *)without_placeholders((Node *)expression, star ? star->nullable : NIL, NULL)
	                          : expression;
}

int input_for(Compiler *compiler, Expr *expression)
{
	CompiledQuery *compiled = compiler->compiled;
	int input;

	/* A child may supply a relabelled key without the column beneath it. */
	if (compiler->for_heap && own_column(compiler, expression))
		expression = (Expr *)own_column(compiler, expression);
	else
		note_obstacle(compiler, OBSTACLE_EXPRESSION);
	input = contain_volatile_functions((Node *)expression) ? -1 : position_in(compiled->inputs, expression);
	if (input >= 0)
		return input;
	compiled->inputs = lappend(compiled->inputs, expression);
	return (int)compiler->program->columns++;
}

bool find_input_subject(void *compiler, Expr *expression, Subject *subject)
{
	if (!own_column(compiler, expression))
		return false;
	*subject = (Subject){base_type_of(expression), input_for(compiler, expression), 1, NO_BUCKETS, NO_CODING};
	return true;
}

/* Of an EXISTS that can run for each row or be hashed. The node stays, by which the planner keeps the chosen plan.
 */
static Node *with_hashed_subqueries(Node *node, void *unused)
{
	node = expression_tree_mutator(node, with_hashed_subqueries, unused);
	if (node && IsA(node, AlternativeSubPlan))
		((AlternativeSubPlan *)node)->subplans = list_make1(llast(((AlternativeSubPlan *)node)->subplans));
	return node;
}

int add_formula(Compiler *compiler, Expr *expression, FormulaRole role, int filter)
{
	PlannedFormula planned = {role, filter};
	List **formulas = &compiler->compiled->formulas;
	ListCell *cell;

	if (compiler->for_heap)
		expression = (Expr *)with_hashed_subqueries((Node *)expression, NULL);
	if (compiler->for_heap && !can_be_term(expression)) {
		note_obstacle(compiler, role == ROLE_VALUE ? OBSTACLE_EXPRESSION : OBSTACLE_FILTER);
		return NO_FORMULA;
	}
	foreach (cell, role < ROLE_CONJUNCT || contain_volatile_functions((Node *)expression) ? NIL : *formulas)
		if (equal(lfirst(cell), expression) &&
		    memcmp((PlannedFormula *)compiler->formulas.data + foreach_current_index(cell), &planned,
		           sizeof(planned)) == 0)
			return foreach_current_index(cell);
	*formulas = lappend(*formulas, expression);
	append_item(&compiler->formulas, planned);
	return list_length(*formulas) - 1;
}

int value_formula(Compiler *compiler, Expr *value, Expr *filter)
{
	if (filter && !compiler->for_heap)
		return add_formula(compiler, null_unless(filter, value), ROLE_VALUE, NO_FORMULA);
	return add_formula(compiler, as_evaluated(compiler, value), ROLE_VALUE,
	                   filter ? add_formula(compiler, as_evaluated(compiler, filter), ROLE_FILTER, NO_FORMULA)
	                          : NO_FORMULA);
}

/* A Var would have to be one of the node's scan tuple. */
Node *reference_to(int column, const Node *value)
{
	Param *reference = makeNode(Param);

	*reference = (Param){reference->xpr,    PARAM_SUBLINK,        column, exprType(value),
	                     exprTypmod(value), exprCollation(value), -1};
	return (Node *)reference;
}

/* A child plan supplies each formula whole. */
static Node *read_inputs(Node *node, void *context)
{
	Compiler *compiler = context;
	int input;

	if (!node || (compiler->for_heap && !IsA(node, Var)))
		return expression_tree_mutator(node, read_inputs, compiler);
	if (compiler->for_heap && !own_column(compiler, (Expr *)node))
		return node;
	input = input_for(compiler, (Expr *)node);
	compiler->compiled->valued = bms_add_member(compiler->compiled->valued, input);
	return reference_to(input, node);
}

List *formulas_over_inputs(Compiler *compiler)
{
	List *formulas = NIL;
	ListCell *cell;

	foreach (cell, compiler->compiled->formulas)
		formulas = lappend(formulas, read_inputs(lfirst(cell), compiler));
	return compiler->compiled->star && compiler->obstacle == NO_OBSTACLE ? read_sides(compiler, formulas)
	                                                                     : formulas;
}

static Expression compile_filter(Compiler *compiler, Expr *filter)
{
	int position = position_in(compiler->filters, filter);
	int first_test = list_length(compiler->conditions.operands);
	Expression code;

	if (position >= 0)
		return ((Expression *)compiler->filter_code.data)[position];
	if (emit_condition(&compiler->conditions, filter))
		defer_operands(compiler, first_test, false);
	else
		emit_formula_test(&compiler->conditions, add_formula(compiler, filter, ROLE_FILTER, NO_FORMULA));
	code = builder_end_expression(compiler->program);
	compiler->filters = lappend(compiler->filters, filter);
	append_item(&compiler->filter_code, code);
	return code;
}

/* Aggregates skip NULLs, so a row that FILTER rejects can stay, as a NULL. */
Expr *null_unless(Expr *condition, Expr *value)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = condition;
	when->result = value;
	choice->casetype = exprType((Node *)value);
	choice->casecollid = exprCollation((Node *)value);
	choice->args = list_make1(when);
	choice->defresult = (Expr *)makeNullConst(choice->casetype, -1, choice->casecollid);
	when->location = choice->location = -1;
	return (Expr *)choice;
}

/* A composite of NULL fields is not NULL. */
Expr *is_not_null(Expr *value)
{
	NullTest *test = makeNode(NullTest);

	test->arg = value;
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	return (Expr *)test;
}

/* Buckets would be evaluated for the rows that FILTER keeps the expression from failing on. */
static bool needs_formula(const Compiler *compiler, Expr *value, const Expr *filter)
{
	PlannedBuckets planned;
	Expr *of_value;
	Var *bucketed;

	if (!compiler->for_heap || !value || own_column(compiler, value))
		return false;
	bucketed = filter || compiler->query->side ? NULL : match_buckets(value, &planned, &of_value);
	return !bucketed || !own_column(compiler, (Expr *)bucketed);
}

/* Returns the number of the buckets whose ranks it has emitted, if the value is such an expression. */
static int emit_value(Compiler *compiler, Expr *value, int *input)
{
	int index = position_in(compiler->bucketed, value);
	PlannedBuckets planned;
	Expr *of_value;
	Var *column = compiler->for_heap ? match_buckets(value, &planned, &of_value) : NULL;

	*input = planned.input = input_for(compiler, column ? (Expr *)column : value);
	builder_emit(compiler->program, (Instruction){OP_COLUMN, .operand = planned.input});
	if (!column)
		return NO_BUCKETS;
	if (index < 0) {
		index = list_length(compiler->bucketed);
		compiler->bucketed = lappend(compiler->bucketed, value);
		compiler->bucket_functions = lappend(compiler->bucket_functions, of_value);
		append_item(&compiler->buckets, planned);
	}
	emit_with_source(&compiler->conditions, (Instruction){OP_SEARCH}, (TableSource){SOURCE_BUCKET_EDGES, index});
	emit_with_source(&compiler->conditions, (Instruction){OP_LOOK_UP}, (TableSource){SOURCE_BUCKET_RANKS, index});
	return index;
}

/* Ranks are worked out only where the ids would not do. */
static int choose_coding(Compiler *compiler, const Expr *value, int input, Need need)
{
	Oid type = base_type_of(value);

	if (need == NEED_NULLS || countable_width(type) > 0 || (need == NEED_EQUALITY && is_grouped_by_id(value)))
		return NO_CODING;
	return add_coding(&compiler->conditions,
	                  (PlannedCoding){input, type, exprCollation((const Node *)value),
	                                  need >= NEED_ORDER || (need != NEED_IDS && !is_grouped_by_id(value))});
}

static bool takes_classes(const Expr *value, int coding, Need need)
{
	return coding != NO_CODING && need != NEED_POSITIONS && need != NEED_IDS && expression_has_spellings(value);
}

static Expression end_formula(Compiler *compiler, int formula, int coding, bool as_classes)
{
	builder_emit(compiler->program, placeholder(as_classes ? PLACEHOLDER_CLASS : PLACEHOLDER_VALUE, formula));
	if (coding != NO_CODING)
		emit_coded(&compiler->conditions, coding, as_classes);
	return builder_end_expression(compiler->program);
}

static CompiledValue compile_formula(Compiler *compiler, Expr *value, Expr *filter, Need need)
{
	int formula = value_formula(compiler, value, filter);
	CompiledValue compiled = {.buckets = NO_BUCKETS,
	                          formula == NO_FORMULA ? NO_CODING
	                                                : choose_coding(compiler, value, formula_input(formula), need)};
	bool as_classes = takes_classes(value, compiled.coding, need);

	compiled.code = end_formula(compiler, formula, compiled.coding, as_classes);
	if (as_classes && need != NEED_EQUALITY)
		compiled.positions = end_formula(compiler, formula, compiled.coding, false);
	return compiled;
}

CompiledValue compile_value(Compiler *compiler, Expr *value, Expr *filter, Need need)
{
	CompiledValue compiled = {.buckets = NO_BUCKETS, NO_CODING};
	Expression condition = {0};
	bool as_classes;
	int input = 0;

	if (needs_formula(compiler, value, filter))
		return compile_formula(compiler, value, filter, need);
	/* A dictionary that no later query uses would be built for nothing. */
	if (need == NEED_NULLS && value && !compiler->for_heap &&
	    stored_type(base_type_of(value)).encoding == ENCODING_DICTIONARY)
		value = null_unless(is_not_null(value), (Expr *)makeBoolConst(true, false));
	if (filter && !compiler->for_heap)
		value = null_unless(filter, value ? value : (Expr *)makeBoolConst(true, false));
	else if (filter)
		condition = compile_filter(compiler, filter);
	builder_emit_copy(compiler->program, condition);
	if (value) {
		compiled.buckets = emit_value(compiler, value, &input);
		compiled.coding = choose_coding(compiler, value, input, need);
		if (need != NEED_NULLS)
			compiler->compiled->valued = bms_add_member(compiler->compiled->valued, input);
	} else if (filter)
		builder_emit(compiler->program, (Instruction){OP_CONSTANT});
	as_classes = takes_classes(value, compiled.coding, need);
	if (compiled.coding != NO_CODING)
		emit_coded(&compiler->conditions, compiled.coding, as_classes);
	compiled.code = builder_end_expression(compiler->program);
	if (as_classes && need != NEED_EQUALITY) {
		builder_emit_copy(compiler->program, condition);
		builder_emit(compiler->program, (Instruction){OP_COLUMN, .operand = input});
		emit_coded(&compiler->conditions, compiled.coding, false);
		compiled.positions = builder_end_expression(compiler->program);
	}
	return compiled;
}

/* Compiles what is evaluated for each input row: conditions, keys and the aggregates' arguments. */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "planner/compiler.h"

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

int input_for(Compiler *compiler, Expr *expression)
{
	CompiledQuery *compiled = compiler->compiled;
	int input;

	/* A child may supply a relabelled key without the column beneath it. */
	if (compiler->for_heap && plain_column(expression))
		expression = (Expr *)plain_column(expression);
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
	if (!plain_column(expression))
		return false;
	*subject = (Subject){base_type_of(expression), input_for(compiler, expression), 1, NO_BUCKETS, NO_CODING};
	return true;
}

Expression compile_condition(Compiler *compiler, Expr *condition)
{
	int position = position_in(compiler->filters, condition);
	Expression code;

	if (position >= 0)
		return ((Expression *)compiler->filter_code.data)[position];
	if (!emit_condition(&compiler->conditions, condition))
		note_obstacle(compiler, OBSTACLE_FILTER);
	code = builder_end_expression(compiler->program);
	compiler->filters = lappend(compiler->filters, condition);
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

/* NULL where the value is. A composite of NULL fields is not. */
static Expr *presence_of(Expr *value)
{
	NullTest *test = makeNode(NullTest);

	test->arg = value;
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	return null_unless((Expr *)test, (Expr *)makeBoolConst(true, false));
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
	return add_coding(&compiler->conditions, (PlannedCoding){input, type, exprCollation((const Node *)value),
	                                                         need >= NEED_ORDER || !is_grouped_by_id(value)});
}

CompiledValue compile_value(Compiler *compiler, Expr *value, Expr *filter, Need need)
{
	CompiledValue compiled = {.buckets = NO_BUCKETS, NO_CODING};
	Expression condition = {0};
	bool as_classes;
	int input = 0;

	/* A dictionary that no later query uses would be built for nothing. */
	if (need == NEED_NULLS && value && !compiler->for_heap &&
	    stored_type(base_type_of(value)).encoding == ENCODING_DICTIONARY)
		value = presence_of(value);
	if (filter && !compiler->for_heap)
		value = null_unless(filter, value ? value : (Expr *)makeBoolConst(true, false));
	else if (filter)
		condition = compile_condition(compiler, filter);
	builder_emit_copy(compiler->program, condition);
	if (value) {
		compiled.buckets = emit_value(compiler, value, &input);
		compiled.coding = choose_coding(compiler, value, input, need);
		if (need != NEED_NULLS)
			compiler->compiled->valued = bms_add_member(compiler->compiled->valued, input);
	} else if (filter)
		builder_emit(compiler->program, (Instruction){OP_CONSTANT});
	/* Buckets would be evaluated for the rows that FILTER keeps the expression from failing on. */
	if (filter && compiled.buckets != NO_BUCKETS)
		note_obstacle(compiler, OBSTACLE_EXPRESSION);
	as_classes = compiled.coding != NO_CODING && need != NEED_POSITIONS && expression_has_spellings(value);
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

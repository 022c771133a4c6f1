/* See inner_groups.h. */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "planner/inner_groups.h"
#include "types/integer_types.h"
#include "types/wide_numbers.h"

/* Those whose argument is used as the one integer that it is. */
static bool takes_group_value(const QueryAggregate *aggregate)
{
	switch (aggregate->function) {
	case FUNCTION_SUM:
	case FUNCTION_AVERAGE:
		return is_integer_type(base_type_of(aggregate->value));
	case FUNCTION_COUNT:
	case FUNCTION_DISTINCT_COUNT:
	case FUNCTION_DISTINCT_ROWS:
	case FUNCTION_MIN:
	case FUNCTION_MAX:
	case FUNCTION_MODE:
	case FUNCTION_MODE_COUNT:
		return true;
	default:
		return is_listed(aggregate);
	}
}

bool can_read_groups(const CountQuery *query, const CountQuery *inner)
{
	ListCell *cell;

	if (query->call || !inner->keys || inner->sets ||
	    contain_volatile_functions((Node *)inner->root->processed_tlist))
		return false;
	foreach (cell, inner->aggregates)
		if (is_listed(lfirst(cell)) || !takes_group_value(lfirst(cell)))
			return false;
	foreach (cell, query->aggregates)
		if (!takes_group_value(lfirst(cell)))
			return false;
	return true;
}

int emit_ranked(ConditionBuilder *conditions, int coding, const Expr *expression)
{
	PlannedCoding planned =
	    coding == NO_CODING ? (PlannedCoding){0} : ((PlannedCoding *)conditions->codings.data)[coding];

	if (coding == NO_CODING || planned.is_ranked)
		return coding;
	coding = add_coding(
	    conditions, (PlannedCoding){planned.input, planned.type, exprCollation((const Node *)expression), true});
	emit_coded(conditions, coding, false);
	return coding;
}

/* So they must not fail. The planner has tried those without parameters already, for its estimates. */
bool is_having_operand(Node *expression)
{
	return IsA(expression, Param) ? ((Param *)expression)->paramkind == PARAM_EXTERN
	                              : is_same_for_all_rows(expression) && !has_parameter(expression, NULL);
}

/* The inner key or aggregate that an expression merely reads, in the same type and collation; else NULL. */
static const Output *find_inner_output(const InnerGroups *inner, Expr *expression)
{
	const Var *column = plain_column(expression);
	const TargetEntry *entry =
	    column ? get_tle_by_resno(inner->query->root->processed_tlist, column->varattno) : NULL;
	int key = entry ? find_key(inner->query, (Node *)entry->expr) : -1;
	int aggregate = entry ? find_aggregate(inner->query, (Node *)entry->expr) : -1;

	if ((key < 0 && aggregate < 0) || exprCollation((Node *)expression) != exprCollation((Node *)entry->expr) ||
	    (base_type_of(expression) != base_type_of(entry->expr) &&
	     (base_type_of(expression) != TEXTOID || base_type_of(entry->expr) != VARCHAROID)))
		return NULL;
	return &inner->outputs[key >= 0 ? key : list_length(inner->query->keys) + aggregate];
}

static bool find_group_subject(void *compiler, Expr *expression, Subject *subject)
{
	const Output *output = find_inner_output(((Compiler *)compiler)->inner, expression);

	if (!output || output->kind > OUTPUT_SUM || output->coding != NO_CODING)
		return false;
	*subject = (Subject){output->value_type, output->column, output->kind == OUTPUT_SUM ? SUM_WORDS : 1,
	                     output->buckets, NO_CODING};
	return true;
}

static void emit_column(const Compiler *compiler, Expression condition, int column)
{
	builder_emit_copy(compiler->program, condition);
	builder_emit(compiler->program, (Instruction){OP_COLUMN, .operand = column});
}

/* Of a type with spellings, a key has its class and a position, but an extreme or a mode only a position. */
static bool meets_need(const Output *output, const Expr *value, Need need)
{
	if (!output || need == NEED_NULLS)
		return output != NULL;
	return output->kind <= OUTPUT_COUNT &&
	       (need == NEED_POSITIONS || output->spelling || !expression_has_spellings(value));
}

CompiledValue compile_group_value(Compiler *compiler, Expr *value, Expr *filter, Need need)
{
	const Output *output = value ? find_inner_output(compiler->inner, value) : NULL;
	CompiledValue compiled = {.buckets = NO_BUCKETS, NO_CODING};
	ConditionBuilder *conditions = &compiler->conditions;
	Expression condition;

	conditions->find_subject = find_group_subject;
	conditions->takes_operand = is_having_operand;
	if ((value && !meets_need(output, value, need)) || (filter && !emit_condition(conditions, filter))) {
		compiler->obstacle = OBSTACLE_EXPRESSION;
		return compiled;
	}
	condition = builder_end_expression(compiler->program);
	if (!output) {
		builder_emit_copy(compiler->program, condition);
		if (filter)
			builder_emit(compiler->program, (Instruction){OP_CONSTANT});
		compiled.code = builder_end_expression(compiler->program);
		return compiled;
	}
	emit_column(compiler, condition,
	            need == NEED_POSITIONS && output->spelling ? output->spelling : output->column);
	compiled.buckets = output->buckets;
	compiled.coding = need >= NEED_ORDER ? emit_ranked(conditions, output->coding, value) : output->coding;
	compiled.code = builder_end_expression(compiler->program);
	if (output->spelling && (need == NEED_VALUES || need == NEED_ORDER)) {
		emit_column(compiler, condition, output->spelling);
		compiled.positions = builder_end_expression(compiler->program);
	}
	return compiled;
}

/* Compiles what is evaluated for each group: HAVING and ORDER BY. */
#include "postgres.h"

#include "planner/inner_groups.h"
#include "types/wide_numbers.h"

/* For HAVING and ORDER BY. An average is compared as it will be returned, which takes columns of its own. */
static bool find_output_subject(void *context, Expr *expression, Subject *subject)
{
	Compiler *compiler = context;
	int key = find_key(compiler->query, (Node *)expression);
	int aggregate = find_aggregate(compiler->query, (Node *)expression);
	const Output *output;

	if (key < 0 && aggregate < 0)
		return false;
	output = &compiler->outputs[key >= 0 ? key : list_length(compiler->query->keys) + aggregate];
	*subject = (Subject){output->value_type, output->column, output->kind == OUTPUT_SUM ? SUM_WORDS : 1,
	                     output->buckets, output->coding};
	if (output->kind == OUTPUT_AVERAGE) {
		subject->words = AVERAGE_WORDS;
		subject->column =
		    add_words(compiler, AGGREGATE_AVERAGE_FLOOR, AVERAGE_WORDS, compiler->arguments[aggregate]);
		builder_make_distinct(compiler->program, subject->column,
		                      builder_aggregate(compiler->program, output->column)->distinct_by);
	}
	return output->kind != OUTPUT_TOTAL;
}

/* A comparison may have another collation than the one that a coded key or aggregate is ranked by. */
static bool find_having_subject(void *context, Expr *expression, Subject *subject)
{
	return find_output_subject(context, expression, subject) && subject->coding == NO_CODING;
}

bool compile_having(Compiler *compiler)
{
	ConditionBuilder *conditions = &compiler->conditions;
	bool whole = true;
	ListCell *cell;

	conditions->find_subject = find_having_subject;
	conditions->takes_operand = is_having_operand;
	foreach (cell, compiler->query->having)
		whole &= emit_condition(conditions, lfirst(cell));
	builder_last_grouping(compiler->program)->having = builder_end_expression(compiler->program);
	return whole;
}

/* Mapping each group's id to its rank costs less than mapping each row's. */
static Expression compile_ordered_word(Compiler *compiler, const Expr *expression, const Subject *subject, int word)
{
	builder_emit(compiler->program, (Instruction){OP_COLUMN, .operand = subject->column + word});
	emit_ranked(&compiler->conditions, subject->coding, expression);
	return builder_end_expression(compiler->program);
}

/* -1 unless the entry is a total. */
static int ordered_total(const CountQuery *query, const QueryOrder *entry)
{
	int aggregate = find_aggregate(query, (Node *)entry->expression);

	return aggregate >= 0 && ((QueryAggregate *)list_nth(query->aggregates, aggregate))->function == FUNCTION_TOTAL
	           ? list_length(query->keys) + aggregate
	           : -1;
}

bool orders_by_total(const CountQuery *query)
{
	ListCell *cell;

	foreach (cell, query->order)
		if (ordered_total(query, lfirst(cell)) >= 0)
			return true;
	return false;
}

static Expression compile_total_word(Compiler *compiler, int output, int word)
{
	builder_emit(compiler->program, placeholder(PLACEHOLDER_SUM_WORD, output * SUM_WORDS + word));
	return builder_end_expression(compiler->program);
}

void compile_order(Compiler *compiler)
{
	Subject *subjects = palloc(list_length(compiler->query->order) * sizeof(Subject));
	ListCell *cell;

	/* All aggregates first, since the order's entries must follow them. */
	foreach (cell, compiler->query->order)
		find_output_subject(compiler, ((QueryOrder *)lfirst(cell))->expression,
		                    &subjects[foreach_current_index(cell)]);
	foreach (cell, compiler->query->order) {
		const QueryOrder *entry = lfirst(cell);
		const Subject *subject = &subjects[foreach_current_index(cell)];
		int total = ordered_total(compiler->query, entry);

		for (int word = 0; word < (total >= 0 ? SUM_WORDS : subject->words); word++)
			builder_add_order(compiler->program,
			                  (OrderedValue){total >= 0
			                                     ? compile_total_word(compiler, total, word)
			                                     : compile_ordered_word(compiler, entry->expression, subject, word),
			                                 entry->descending, entry->nulls_first});
	}
}

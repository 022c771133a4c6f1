/* Builds the programs of test cases. */
#include <stdlib.h>
#include <string.h>

#include "harness.h"

Case *case_create(const char *name, Rows rows)
{
	Case *test = calloc(1, sizeof(Case));

	test->name = name;
	test->rows = rows;
	test->grouping.limit = UINT64_MAX;
	test->program = (Program){.columns = rows.column_count,
	                          .grouping_count = 1,
	                          .instructions = test->instructions,
	                          .constants = test->constants,
	                          .groupings = &test->grouping,
	                          .keys = test->keys,
	                          .aggregates = test->aggregates,
	                          .maps = test->maps};
	return test;
}

void case_free(Case *test)
{
	for (int c = 0; c < test->rows.column_count; c++) {
		free(test->rows.columns[c].values);
		free(test->rows.columns[c].nulls);
	}
	for (int m = 0; m < TEST_MAPS; m++)
		free((void *)test->maps[m].host);
	free(test);
}

void emit(Case *test, Instruction instruction)
{
	test->instructions[test->program.instruction_count++] = instruction;
}

void emit_with_table(Case *test, Instruction instruction, const int64_t *table, uint32_t size)
{
	instruction.first_constant = test->program.constant_count;
	instruction.constants = size;
	memcpy(test->constants + instruction.first_constant, table, size * sizeof(int64_t));
	test->program.constant_count += size;
	emit(test, instruction);
}

Expression emitted_since(const Case *test, uint32_t first)
{
	return (Expression){first, test->program.instruction_count - first};
}

Expression column(Case *test, int number)
{
	emit(test, (Instruction){OP_COLUMN, .operand = number});
	return emitted_since(test, test->program.instruction_count - 1);
}

void add_key(Case *test, OrderedValue key)
{
	test->keys[test->program.key_count++] = key;
	test->grouping.keys.count++;
}

void add_aggregate(Case *test, AggregateKind kind, Expression argument)
{
	test->aggregates[test->program.aggregate_count++] = (Aggregate){argument, kind};
	test->grouping.aggregates.count++;
}

void add_order(Case *test, OrderedValue key)
{
	test->keys[test->program.key_count++] = key;
	test->grouping.order = (Span){test->grouping.keys.count, test->grouping.order.count + 1};
}

Case *case_for(const char *name, Rows rows, Request request)
{
	Case *test = case_create(name, rows);
	Expression value = column(test, rows.column_count - 1);

	if (request == FINDS_SEGMENT_BOUNDS) {
		test->program = (Program){PROGRAM_SEGMENT_BOUNDS, 2};
		return test;
	}
	for (int c = 0; c < rows.column_count - (request > LISTS_MODES); c++)
		add_key(test, (OrderedValue){column(test, c)});
	if (request != COUNTS_DISTINCT && request != FINDS_MODE)
		add_aggregate(test, AGGREGATE_COUNT, (Expression){0});
	for (AggregateKind kind = 0; kind < AGGREGATE_KIND_COUNT; kind++)
		if (request == EVERYTHING || request == (kind < AGGREGATE_DISTINCT ? TOTALS : FINDS_MODE) ||
		    (request == COUNTS_DISTINCT && kind == AGGREGATE_DISTINCT))
			add_aggregate(test, kind, value);
	test->grouping.only_modes = request == LISTS_MODES;
	return test;
}

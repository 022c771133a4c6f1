/* Each of a program's arrays grows in a StringInfo, so spans stay valid as more is added. */
#include "postgres.h"

#include "client/program_builder.h"

static void start_array(StringInfo array, const void *items, size_t count, size_t size)
{
	initStringInfo(array);
	if (count > 0)
		appendBinaryStringInfo(array, items, (int)(count * size));
}

ProgramBuilder *builder_create(const Program *program)
{
	ProgramBuilder *builder = palloc(sizeof(ProgramBuilder));

	program = program ? program : &(const Program){0};
	*builder = (ProgramBuilder){program->columns, program->weighted, program->filter, program->computed_filter,
	                            program_computation(program)};
	start_array(&builder->instructions, program->instructions, program->instruction_count, sizeof(Instruction));
	start_array(&builder->constants, program->constants, program->constant_count, sizeof(int64));
	start_array(&builder->groupings, program->groupings, program->grouping_count, sizeof(Grouping));
	start_array(&builder->keys, program->keys, program->key_count, sizeof(OrderedValue));
	start_array(&builder->aggregates, program->aggregates, program->aggregate_count, sizeof(Aggregate));
	start_array(&builder->maps, program->maps, program->map_count, sizeof(IdMap));
	initStringInfo(&builder->expressions);
	builder->expression_start = program->instruction_count;
	return builder;
}

Program builder_program(const ProgramBuilder *builder)
{
	return (Program){
	    .kind = PROGRAM_FINAL,
	    .columns = builder->columns,
	    .weighted = builder->weighted,
	    .filter = builder->filter,
	    .computed_filter = builder->computed_filter,
	    .step_count = builder->computation.step_count,
	    .table_words = builder->computation.table_words,
	    .instruction_count = item_count(&builder->instructions, Instruction),
	    .constant_count = item_count(&builder->constants, int64),
	    .grouping_count = item_count(&builder->groupings, Grouping),
	    .key_count = item_count(&builder->keys, OrderedValue),
	    .aggregate_count = item_count(&builder->aggregates, Aggregate),
	    .map_count = item_count(&builder->maps, IdMap),
	    .instructions = (const Instruction *)builder->instructions.data,
	    .constants = (const int64 *)builder->constants.data,
	    .groupings = (const Grouping *)builder->groupings.data,
	    .keys = (const OrderedValue *)builder->keys.data,
	    .aggregates = (const Aggregate *)builder->aggregates.data,
	    .maps = (IdMap *)builder->maps.data,
	    .steps = builder->computation.steps,
	    .tables = builder->computation.tables,
	};
}

Program builder_provisional(const ProgramBuilder *builder, Expression filter)
{
	Program program = builder_program(builder);

	program.kind = PROGRAM_PROVISIONAL;
	program.filter = filter;
	program.grouping_count = program.key_count = program.aggregate_count = 0;
	return program;
}

void builder_emit(ProgramBuilder *builder, Instruction instruction)
{
	append_item(&builder->instructions, instruction);
}

void builder_emit_copy(ProgramBuilder *builder, Expression expression)
{
	for (uint32 i = expression.first; i < expression.first + expression.count; i++)
		builder_emit(builder, *builder_instruction(builder, i));
}

Expression builder_end_expression(ProgramBuilder *builder)
{
	uint32 start = builder->expression_start;
	Expression fresh = {start, item_count(&builder->instructions, Instruction) - start};
	const Expression *earlier = (Expression *)builder->expressions.data;

	if (fresh.count == 0)
		return (Expression){0};
	for (int e = 0; e < item_count(&builder->expressions, Expression); e++)
		if (earlier[e].count == fresh.count &&
		    memcmp(builder_instruction(builder, earlier[e].first), builder_instruction(builder, start),
		           fresh.count * sizeof(Instruction)) == 0) {
			builder->instructions.len = (int)(start * sizeof(Instruction));
			return earlier[e];
		}
	append_item(&builder->expressions, fresh);
	builder->expression_start += fresh.count;
	return fresh;
}

Expression builder_column(ProgramBuilder *builder, int column)
{
	builder_emit(builder, (Instruction){OP_COLUMN, .operand = column});
	return builder_end_expression(builder);
}

Instruction *builder_instruction(const ProgramBuilder *builder, uint32 index)
{
	return (Instruction *)builder->instructions.data + index;
}

uint32 builder_add_constants(ProgramBuilder *builder, const int64 *values, size_t count)
{
	uint32 first = item_count(&builder->constants, int64);

	if (count > MAX_CONSTANTS - first)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("too many values in the query's lists and time buckets"),
		        errdetail("The engine takes at most %d of them in all.", MAX_CONSTANTS / 2),
		        errhint("Join with a long list, or set gpucount.enable to off."));
	if (count > 0)
		appendBinaryStringInfo(&builder->constants, (const char *)values, (int)(count * sizeof(int64)));
	return first;
}

void builder_begin_grouping(ProgramBuilder *builder)
{
	Grouping grouping = {.keys = {item_count(&builder->keys, OrderedValue)},
	                     .aggregates = {item_count(&builder->aggregates, Aggregate)},
	                     .limit = PG_UINT64_MAX};

	append_item(&builder->groupings, grouping);
}

Grouping *builder_last_grouping(const ProgramBuilder *builder)
{
	return (Grouping *)(builder->groupings.data + builder->groupings.len) - 1;
}

int builder_add_key(ProgramBuilder *builder, OrderedValue key)
{
	append_item(&builder->keys, key);
	return (int)builder_last_grouping(builder)->keys.count++;
}

int builder_add_aggregate(ProgramBuilder *builder, AggregateKind kind, Expression argument, bool descending)
{
	Grouping *grouping = builder_last_grouping(builder);
	Aggregate aggregate = {argument, kind, descending};

	append_item(&builder->aggregates, aggregate);
	return (int)(grouping->keys.count + grouping->aggregates.count++);
}

void builder_add_order(ProgramBuilder *builder, OrderedValue key)
{
	Grouping *grouping = builder_last_grouping(builder);

	if (grouping->order.count++ == 0)
		grouping->order.first = item_count(&builder->keys, OrderedValue);
	append_item(&builder->keys, key);
}

Aggregate *builder_aggregate(const ProgramBuilder *builder, int column)
{
	const Grouping *grouping = builder_last_grouping(builder);
	uint32 place = column - grouping->keys.count;

	return place < grouping->aggregates.count
	           ? (Aggregate *)builder->aggregates.data + grouping->aggregates.first + place
	           : NULL;
}

void builder_add_distinct(ProgramBuilder *builder, Span *tuple, Expression value)
{
	OrderedValue key = {value};

	if (tuple->count++ == 0)
		tuple->first = item_count(&builder->keys, OrderedValue);
	append_item(&builder->keys, key);
}

void builder_make_distinct(ProgramBuilder *builder, int column, Span tuple)
{
	for (; builder_aggregate(builder, column); column++)
		builder_aggregate(builder, column)->distinct_by = tuple;
}

void builder_clear_groupings(ProgramBuilder *builder)
{
	resetStringInfo(&builder->groupings);
	resetStringInfo(&builder->keys);
	resetStringInfo(&builder->aggregates);
}

/* Writes a TupleCount as a program, with a probe first where its bins start at the least value. */
#include "postgres.h"

#include "client/tuple_count.h"

TupleCount tuple_count_of(int columns)
{
	return (TupleCount){columns, .lo = PG_INT64_MIN, .hi = PG_INT64_MAX, .width = 1, .limit = PG_UINT64_MAX};
}

static void emit_value(const TupleCount *count)
{
	builder_emit(count->builder, (Instruction){OP_COLUMN, .operand = count->inputs[count->columns - 1]});
}

static void add_value_test(const TupleCount *count)
{
	ProgramBuilder *builder = count->builder;
	Expression *filter =
	    count->inputs[count->columns - 1] < (int)builder->columns ? &builder->filter : &builder->computed_filter;
	int64 boundaries[4] = {count->lo};
	uint32 used = 1;

	if (count->has_ignore && count->ignore >= count->lo && count->ignore <= count->hi) {
		boundaries[used++] = count->ignore;
		if (count->ignore < PG_INT64_MAX)
			boundaries[used++] = count->ignore + 1;
	}
	if (count->hi < PG_INT64_MAX)
		boundaries[used++] = count->hi + 1;
	/* A value that is `lo` and ignored has a pair of equal boundaries, which would hide that only it is left out.
	 */
	if (used > 1 && boundaries[0] == boundaries[1])
		memmove(boundaries, boundaries + 2, (used -= 2) * sizeof(int64));
	builder_emit_copy(builder, *filter);
	emit_value(count);
	builder_emit(builder, (Instruction){OP_TEST, .first_constant = builder_add_constants(builder, boundaries, used),
	                                    .constants = used});
	*filter = builder_end_expression(builder);
}

static void add_grouping(const TupleCount *count)
{
	ProgramBuilder *builder = count->builder;
	int rows;

	builder_begin_grouping(builder);
	if (count->columns == 2)
		builder_add_key(builder, (OrderedValue){builder_column(builder, count->inputs[0])});
	emit_value(count);
	if (count->width > 1)
		builder_emit(builder, (Instruction){OP_BIN,
		                                    .first_constant = builder_add_constants(
		                                        builder, (int64[]){count->lo, count->width}, 2),
		                                    .constants = 2});
	builder_add_key(builder, (OrderedValue){builder_end_expression(builder)});
	rows = builder_add_aggregate(builder, AGGREGATE_COUNT, (Expression){0}, false);
	if (count->most_frequent_first)
		builder_add_order(builder, (OrderedValue){builder_column(builder, rows), .descending = true});
	builder_last_grouping(builder)->limit = count->limit;
}

static bool needs_least_value(const TupleCount *count)
{
	return count->width > 1 && !count->has_lo;
}

Program tuple_count_program(TupleCount *count, ProgramBuilder *builder, const int *inputs)
{
	count->builder = builder;
	memcpy(count->inputs, inputs, count->columns * sizeof(int));
	if (count->is_positional)
		return (Program){PROGRAM_SEGMENT_BOUNDS, builder->columns};
	if (count->skips_nulls)
		add_value_test(count);
	if (needs_least_value(count))
		return builder_provisional(builder, builder->filter);
	add_grouping(count);
	return builder_program(builder);
}

JobClient *tuple_count_client(TupleCount *count, bool weighted, double expected_rows)
{
	ProgramBuilder *builder =
	    builder_create(&(Program){.columns = count->columns + weighted, .weighted = weighted});
	Program program = tuple_count_program(count, builder, (int[]){0, 1});

	return client_create(&program, (int)(program.columns * sizeof(int64)), expected_rows);
}

static int64 find_least_value(const TupleCount *count, JobClient *client)
{
	ProgramBuilder *builder = count->builder;
	ResultReader reader;
	Program probe;
	int64 least;

	builder_begin_grouping(builder);
	emit_value(count);
	builder_add_aggregate(builder, AGGREGATE_MIN, builder_end_expression(builder), false);
	probe = builder_program(builder);
	result_reader_begin(&reader, client_probe(client, &probe)[0]);
	least = reader.row ? reader.row[0] : 0;
	result_store_end(reader.store);
	builder_clear_groupings(builder);
	return least;
}

ResultStore *tuple_count_finish(TupleCount *count, JobClient *client)
{
	Program program;

	if (needs_least_value(count)) {
		count->lo = find_least_value(count, client);
		add_grouping(count);
	}
	program = builder_program(count->builder);
	return client_finish(client, &program)[0];
}

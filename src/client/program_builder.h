/* Puts a Program together, in the memory context that was current when the builder was made. */
#ifndef GPUCOUNT_CLIENT_PROGRAM_BUILDER_H
#define GPUCOUNT_CLIENT_PROGRAM_BUILDER_H

#include "lib/stringinfo.h"

#include "program/program.h"

typedef struct ProgramBuilder {
	uint32 columns;
	bool weighted;
	Expression filter;
	Expression computed_filter;
	Computation computation; /* borrowed */
	StringInfoData instructions;
	StringInfoData constants;
	StringInfoData groupings;
	StringInfoData keys;
	StringInfoData aggregates;
	StringInfoData maps;
	StringInfoData expressions; /* those ended so far */
	uint32 expression_start;
} ProgramBuilder;

/* It starts as a copy of the program, if there is one. */
ProgramBuilder *builder_create(const Program *program);
/* Valid until the builder next changes. */
Program builder_program(const ProgramBuilder *builder);
/* The same without groupings, to open a job whose programs come later. */
Program builder_provisional(const ProgramBuilder *builder, Expression filter);

void builder_emit(ProgramBuilder *builder, Instruction instruction);
void builder_emit_copy(ProgramBuilder *builder, Expression expression);
/* What has been emitted since the last one. Equal expressions become the same, so that engines share their work. */
Expression builder_end_expression(ProgramBuilder *builder);
Expression builder_column(ProgramBuilder *builder, int column);
Instruction *builder_instruction(const ProgramBuilder *builder, uint32 index);
/* Adds a table, and returns its first constant. */
uint32 builder_add_constants(ProgramBuilder *builder, const int64 *values, size_t count);

/* Starts a grouping, which then gets its keys, its aggregates and its order, in that order. */
void builder_begin_grouping(ProgramBuilder *builder);
Grouping *builder_last_grouping(const ProgramBuilder *builder);
/* These two return the new column's number. */
int builder_add_key(ProgramBuilder *builder, OrderedValue key);
int builder_add_aggregate(ProgramBuilder *builder, AggregateKind kind, Expression argument, bool descending);
void builder_add_order(ProgramBuilder *builder, OrderedValue key);
/* That column of the last grouping; NULL past its last. */
Aggregate *builder_aggregate(const ProgramBuilder *builder, int column);
/* Adds to a `distinct_by`, which starts as zeros. No other key may be added until it is whole. */
void builder_add_distinct(ProgramBuilder *builder, Span *tuple, Expression value);
/* Gives it to the last grouping's aggregates from that column on. */
void builder_make_distinct(ProgramBuilder *builder, int column, Span tuple);
void builder_clear_groupings(ProgramBuilder *builder);

/* A StringInfo as an array. */
#define append_item(array, item) appendBinaryStringInfo(array, (const char *)&(item), sizeof(item))
#define item_count(array, type) ((array)->len / (int)sizeof(type))

#endif

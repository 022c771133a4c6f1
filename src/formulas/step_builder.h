/*
 * Puts steps together for the rows of one job. It knows what each can give, so it drops those that are constant or
 * cannot matter, and shares those that are equal. All is in the current memory context.
 */
#ifndef GPUCOUNT_FORMULAS_STEP_BUILDER_H
#define GPUCOUNT_FORMULAS_STEP_BUILDER_H

#include "nodes/pg_list.h"

#include "client/program_builder.h"
#include "protocol/spreads.h"

typedef int StepId;

typedef struct StepBuilder {
	const ValueRange *ranges; /* of the input's columns */
	int columns;
	StringInfoData nodes;
	StringInfoData tables;
	List *stored; /* the StepId of each computed column */
} StepBuilder;

typedef struct StepTable {
	uint32 first_word;
	uint32 entries;
	int width;
} StepTable;

StepBuilder *steps_create(const ValueRange *ranges, int columns);
Outlook outlook_of(const StepBuilder *steps, StepId step);

StepId step_load(StepBuilder *steps, int column);
StepId step_constant(StepBuilder *steps, int64 value);
/* STATUS_NULL or STATUS_FAULT. */
StepId step_without_value(StepBuilder *steps, int status);
/* With the step's own `constant`. */
StepId step_unary(StepBuilder *steps, StepKind kind, StepId a, int64 constant);
StepId step_binary(StepBuilder *steps, StepKind kind, StepId a, StepId b);
StepId step_ternary(StepBuilder *steps, StepKind kind, StepId a, StepId b, StepId c);

/* Its entries are signed integers of that width. The copy is as narrow as they allow, unless it is to be
 * searched.
 */
StepTable steps_add_table(StepBuilder *steps, const void *entries, int width, uint32 count, bool is_searched);
StepId step_read(StepBuilder *steps, StepKind kind, StepTable table, StepId key, int64 first_key, int if_missing);
/* From one of the tables that the job holds. */
StepId step_gather(StepBuilder *steps, const HeldTables *held, int table, StepId key);
/* A STEP_LOOK_UP by ascending keys. `has_all`: no row that matters has another key. */
StepId step_search(StepBuilder *steps, StepId key, const int64 *keys, const int64 *entries, uint32 count,
                   bool has_all, int if_missing);

/* The column that will have the step's values, and NULL for its faults. */
int steps_column(StepBuilder *steps, StepId step);
/* Gives the program the steps for those columns, and starts a new list. False if they pass the engine's limits. */
bool steps_finish(StepBuilder *steps, ProgramBuilder *program);

static inline ValueRange range_of(const StepBuilder *steps, StepId step)
{
	return outlook_of(steps, step).range;
}

static inline StepId step_by(StepBuilder *steps, StepKind kind, StepId a, int64 constant)
{
	return step_binary(steps, kind, a, step_constant(steps, constant));
}

static inline StepId step_choose(StepBuilder *steps, StepId condition, StepId then, StepId otherwise)
{
	return step_ternary(steps, STEP_CHOOSE, condition, then, otherwise);
}

static inline StepId step_only_if(StepBuilder *steps, StepId condition, StepId then)
{
	return step_choose(steps, condition, then, step_without_value(steps, STATUS_NULL));
}

static inline StepId step_within(StepBuilder *steps, StepId a, int64 least, int64 greatest)
{
	return step_ternary(steps, STEP_WITHIN, a, step_constant(steps, least), step_constant(steps, greatest));
}

/* It is never NULL or a fault itself. */
static inline StepId step_has_status(StepBuilder *steps, StepId a, int status)
{
	return step_by(steps, STEP_EQUAL, step_unary(steps, STEP_STATUS, a, 0), status);
}

#endif

/*
 * What a job computes: a filter over its input columns, and groupings of the rows that pass it. Every value is a
 * 64-bit integer or NULL; what the integers mean is the backend's business.
 *
 * The arrays hold no bools, and no pointers but those that are set on arrival, so they travel as bytes and any bit
 * pattern is safe to validate.
 */
#ifndef GPUCOUNT_PROGRAM_PROGRAM_H
#define GPUCOUNT_PROGRAM_PROGRAM_H

#include "program/expression.h"
#include "program/steps.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As many columns as a table can have, and as many keys and aggregates as a select list leads to. */
#define MAX_INPUT_COLUMNS 1600
#define MAX_KEYS 1600
#define MAX_AGGREGATES 8192
#define MAX_GROUPINGS 1024
#define MAX_INSTRUCTIONS 65536
#define MAX_CONSTANTS 60000000
#define MAX_ID_MAPS 8192
#define MAX_STEPS 65536
#define MAX_TABLE_WORDS 50000000

/* Each gives one integer, so a wider result takes several, which order as it does from first to last. */
typedef enum AggregateKind {
	AGGREGATE_COUNT, /* of the rows where the argument is not NULL */
	AGGREGATE_MIN,
	AGGREGATE_MAX,
	AGGREGATE_SUM,      /* modulo 2^64 */
	AGGREGATE_SUM_HIGH, /* the whole sum is high * 2^63 + low */
	AGGREGATE_SUM_LOW,
	AGGREGATE_AVERAGE_FLOOR, /* the average, rounded as avg() rounds it, is floor + high / 10^16 + low / 10^32 */
	AGGREGATE_AVERAGE_HIGH,
	AGGREGATE_AVERAGE_LOW,
	AGGREGATE_DISTINCT, /* these three need each distinct value counted */
	AGGREGATE_MODE,     /* of tied values the least, or the greatest if `descending` */
	AGGREGATE_MODE_COUNT,
	AGGREGATE_KIND_COUNT
} AggregateKind;

/* Part of one of the program's arrays. */
typedef struct Span {
	uint32_t first;
	uint32_t count;
} Span;

typedef struct Aggregate {
	Expression argument;
	uint32_t kind;
	uint32_t descending;
	/*
	 * Further keys, for a kind before AGGREGATE_DISTINCT. If there are any, it takes each distinct tuple of the
	 * grouping's keys and these once, and those are the columns that its argument reads.
	 */
	Span distinct_by;
} Aggregate;

/* What is grouped or ordered by. */
typedef struct OrderedValue {
	Expression value;
	uint32_t descending;
	uint32_t nulls_first;
} OrderedValue;

/*
 * A row for each distinct combination of the keys; without input there is none. Its columns are the keys, then the
 * aggregates, and `having` and `order` read those. Rows that tie in `order` come in the order of their keys.
 */
typedef struct Grouping {
	Span keys;
	Span aggregates;
	Expression having;
	Span order;
	uint64_t limit;
	/*
	 * There is no order, the first aggregate counts rows, and a row may be left out if another that differs only in
	 * the last key has a higher count. One whose last key is NULL stays, and outdoes none.
	 */
	uint64_t only_modes;
	/*
	 * Ascending constants, for percentiles; the same demands hold. Rows that differ only in the last key then stand
	 * for a sorted list of n values, without its NULLs. A row may be left out, and its count added to the next,
	 * unless it has the last value or one whose rank is near a fraction of n.
	 */
	Span fractions;
	/* 0 to read the job's rows. Else it reads all rows of grouping `source` - 1, whose result is then empty. */
	uint64_t source;
} Grouping;

/* The constant for the fraction 1. */
#define WHOLE_FRACTION (INT64_C(1) << 62)
/* From 1, the ranks that are near a fraction: these two cover every rule of rounding and interpolating. */
#define RANKS_BELOW_FRACTION 1
#define RANKS_ABOVE_FRACTION 3

typedef enum ProgramKind {
	PROGRAM_FINAL,
	/*
	 * Opens a job whose programs depend on its rows, as time buckets do, and so can only follow them. It has no
	 * groupings, and a filter that theirs all imply.
	 */
	PROGRAM_PROVISIONAL,
	/* No filter or groupings. For each row of (segment, value): where its run and its segment end, from 1. */
	PROGRAM_SEGMENT_BOUNDS,
	PROGRAM_KIND_COUNT
} ProgramKind;

typedef struct Program {
	uint32_t kind;
	uint32_t columns;
	uint32_t weighted; /* the last column says how many rows each row stands for, at least 1 */
	Expression filter;
	/*
	 * The steps run on the rows that pass the filter, and their columns are numbered after the input's. This second
	 * filter and the groupings can read both.
	 */
	Expression computed_filter;
	uint32_t step_count;
	uint32_t table_words;
	uint32_t instruction_count;
	uint32_t constant_count;
	uint32_t grouping_count;
	uint32_t key_count;
	uint32_t aggregate_count;
	uint32_t map_count;
	uint32_t unordered; /* a grouping with only keys and aggregates may give its rows in any order */

	/* As bytes, a program is the fields above and then these arrays. */
	const Instruction *instructions;
	const int64_t *constants;
	const Grouping *groupings;
	const OrderedValue *keys; /* of the groupings, their orders and their aggregates */
	const Aggregate *aggregates;
	IdMap *maps;
	const Step *steps;
	const int64_t *tables;

	/* Whoever runs the program sets these. */
	const HeldTable *held;
	uint32_t held_count;
} Program;

/* A multiple of 8. */
size_t program_bytes(const Program *program);
void program_write(const Program *program, void *bytes);
/* Points the program into `bytes`, which are aligned to 8. Returns how many it takes; 0 if they are too few. */
size_t program_read(Program *program, const void *bytes, size_t available);
/* Whether an engine can run it safely. */
bool program_is_valid(const Program *program);

static inline Code program_code(const Program *program)
{
	Code code = {program->instructions,   program->constants, program->instruction_count,
	             program->constant_count, program->maps,      program->map_count};

	return code;
}

static inline Computation program_computation(const Program *program)
{
	Computation computation = {program->steps,       program->tables, program->step_count,
	                           program->table_words, program->held,   program->held_count};

	return computation;
}

/* A program's answer is a list of rows for each of these. */
static inline uint32_t program_results(const Program *program)
{
	return program->kind == PROGRAM_SEGMENT_BOUNDS ? 1 : program->grouping_count;
}

static inline int result_columns(const Program *program, uint32_t result)
{
	return program->kind == PROGRAM_SEGMENT_BOUNDS
	           ? 2
	           : (int)(program->groupings[result].keys.count + program->groupings[result].aggregates.count);
}

static inline bool may_leave_out_rows(const Grouping *grouping)
{
	return grouping->only_modes || grouping->fractions.count > 0;
}

/* A row is an array of cells: a value for each column, 0 if it is NULL, and then a bit for each that is NULL. */
static inline int row_cells(int columns)
{
	return columns + (columns + 63) / 64;
}

static inline bool row_is_null(const int64_t *row, int columns, int column)
{
	return ((uint64_t)row[columns + column / 64] >> (column % 64)) & 1;
}

/* The bits must start as zeros. */
static inline void row_put(int64_t *row, int columns, int column, int64_t value, bool is_null)
{
	row[column] = is_null ? 0 : value;
	row[columns + column / 64] |= (int64_t)((uint64_t)is_null << (column % 64));
}

#ifdef __cplusplus
}
#endif

#endif

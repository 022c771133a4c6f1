/* What the engine tests share: rows in host memory, a program, its naive answer, and its run through an engine. */
#ifndef GPUCOUNT_TEST_HARNESS_H
#define GPUCOUNT_TEST_HARNESS_H

#include "engine/job.h"

#define TEST_COLUMNS 6
#define TEST_KEYS 80
#define TEST_AGGREGATES 100
#define TEST_MAPS 3

typedef struct Rows {
	PlainColumn columns[TEST_COLUMNS];
	int column_count;
	size_t count;
} Rows;

typedef struct Answer {
	int64_t *cells;
	size_t rows;
} Answer;

/* A job with one grouping. The program points into the case, so that must not be copied. */
typedef struct Case {
	const char *name;
	Rows rows;
	Program program;
	Grouping grouping;
	OrderedValue keys[TEST_KEYS];
	Aggregate aggregates[TEST_AGGREGATES];
	Instruction instructions[4096];
	int64_t constants[8192];
	IdMap maps[TEST_MAPS]; /* the case frees their host tables */

	bool provisional;  /* the job gets its program only after its rows */
	size_t batch_rows; /* 0: one batch */
	size_t fold_every; /* in batches; 0: never */
	Strategy first_strategy;
	const char *spill_directory; /* NULL: the system's temporary one */
} Case;

extern Engine *engine;
extern bool on_gpu;
extern bool quick; /* fewer rows and cases, for the sanitizers */

/* Bytes that the engine holds, and may hold. */
extern _Atomic size_t memory_used;
extern size_t memory_limit;
extern const EngineMemory test_memory;

void expect(bool condition, const char *format, ...) __attribute__((format(printf, 2, 3)));
int print_verdict(int skipped);

void seed_random(uint64_t seed);
uint64_t random_below(uint64_t bound); /* 0: any 64 bits */

Rows rows_create(int columns, size_t count);

/* Takes over the rows. Its grouping is empty; add keys, then aggregates, then the order. */
Case *case_create(const char *name, Rows rows);
void case_free(Case *test);
void emit(Case *test, Instruction instruction);
void emit_with_table(Case *test, Instruction instruction, const int64_t *table, uint32_t size);
/* The instructions from `first` on. */
Expression emitted_since(const Case *test, uint32_t first);
Expression column(Case *test, int number);
void add_key(Case *test, OrderedValue key);
void add_aggregate(Case *test, AggregateKind kind, Expression argument);
void add_order(Case *test, OrderedValue key);

/* What is asked about the rows' last column, for each combination of the others. */
typedef enum Request {
	LISTS_VALUES, /* with their counts */
	LISTS_MODES,
	COUNTS_DISTINCT,
	FINDS_MODE,
	TOTALS,
	EVERYTHING,
	FINDS_SEGMENT_BOUNDS,
} Request;

Case *case_for(const char *name, Rows rows, Request request);

/* By sorting the rows with qsort, and sharing no code with the engines. */
Answer naive_answer(const Case *test);
/* Likewise, for any of the STEP_KINDS. */
Register naive_step(const Step *step, const int64_t *tables, const Register *registers);
int64_t naive_float8_code(double number);
int64_t naive_float4_code(float number);
/* Takes out the rows that `only_modes` allows an engine to leave out. */
void keep_only_modes(const Case *test, Answer *answer);
/* Frees its job, and leaves the strategies in the call. */
EngineStatus engine_answer(const Case *test, EngineCall *call, Answer *answer);
/* Expects the two to agree. */
EngineCall check_case(const Case *test);

void test_strategies(void);
void test_random_programs(void);
void test_random_steps(void);
void test_random_spreads(void);
void test_limits(void);

#endif

/* What the engine tests share: rows in host memory, a naive answer for them, and a run through an engine. */
#ifndef GPUCOUNT_TEST_HARNESS_H
#define GPUCOUNT_TEST_HARNESS_H

#include "engine/job.h"

#define TEST_COLUMNS 6

typedef struct Rows {
	PlainColumn columns[TEST_COLUMNS];
	int column_count;
	size_t count;
} Rows;

typedef struct Answer {
	int64_t *cells;
	size_t rows;
} Answer;

/* A job of one pass. */
typedef struct Case {
	const char *name;
	Rows rows;
	JobSpec spec;
	JobData data;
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
void rows_free(Rows *rows);
Case case_for(const char *name, Rows rows, CountRequest request);

/* By sorting the tuples with qsort, and sharing no code with the engines. */
Answer naive_answer(const Case *test);
/* Frees its job, and leaves the strategies in the call. */
EngineStatus engine_answer(const Case *test, EngineCall *call, Answer *answer);
/* Expects the two to agree. */
EngineCall check_case(const Case *test);

void test_strategies(void);
void test_random_requests(void);
void test_limits(void);

#endif

/* What happens to rows before counting: conditions drop them or blank their values, and values are mapped. */
#ifndef GPUCOUNT_PROGRAM_SELECTION_H
#define GPUCOUNT_PROGRAM_SELECTION_H

#include "program/vector.h"

/* Gives each value the id of the last edge at or below it. No value lies below the first edge. */
typedef struct Buckets {
	const int64_t *edges; /* ascending */
	const int64_t *ids;   /* from 0 to count - 1; several edges may share one */
	uint32_t count;
} Buckets;

/* In one Buckets: fifteen years of minutes. */
#define MAX_EDGES 8000000

/* The parts of a job that are known only when it runs, or vary in length. */
typedef struct JobData {
	const int64_t *boundaries; /* of the spec's tests */
	Buckets buckets[MAX_GROUP_COLUMNS];
} JobData;

#define MAX_SELECTED_COLUMNS (MAX_TUPLE_COLUMNS + 1)

typedef struct Selection {
	Conditions conditions;
	JobData data;
	Derivation derivations[MAX_SELECTED_COLUMNS];
	uint8_t inputs[MAX_SELECTED_COLUMNS];
	uint8_t columns;
	uint8_t where;
} Selection;

HOST_DEVICE uint32_t count_at_or_below(const int64_t *ascending, uint32_t count, int64_t value)
{
	uint32_t below = 0;

	while (count > 0) {
		uint32_t half = count / 2;
		bool right = ascending[below + half] <= value;

		below += right ? half + 1 : 0;
		count = right ? count - half - 1 : half;
	}
	return below;
}

/* The step that a row takes after this test. */
HOST_DEVICE uint8_t test_outcome(const Test *test, const int64_t *boundaries, int64_t value, bool is_null)
{
	bool passes = is_null ? test->null_passes
	                      : count_at_or_below(boundaries + test->first_boundary, test->boundaries, value) % 2;

	return passes ? test->on_pass : test->on_fail;
}

HOST_DEVICE int64_t derive_value(const Derivation *derivation, const JobData *data, int64_t value)
{
	if (derivation->buckets) {
		const Buckets *buckets = &data->buckets[derivation->buckets - 1];
		uint32_t edges = count_at_or_below(buckets->edges, buckets->count, value);

		return edges ? buckets->ids[edges - 1] : 0;
	}
	return derivation->constant ? 0 : value >> derivation->shift;
}

/* Marks the steps that can follow a test, for a column within this range or NULL. */
void mark_successors(const Test *test, const int64_t *boundaries, ValueRange range, bool *reached);
/* False only if no row whose columns lie within these ranges, or are NULL, is accepted. */
bool condition_may_hold(const JobSpec *spec, const int64_t *boundaries, uint8_t condition,
                        const ValueRange *ranges);

#endif

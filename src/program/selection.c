#include "program/selection.h"

void mark_successors(const Test *test, const int64_t *boundaries, ValueRange range, bool *reached)
{
	const int64_t *own = test->boundaries ? boundaries + test->first_boundary : NULL;
	uint32_t below_least = count_at_or_below(own, test->boundaries, range.min);
	bool changes = count_at_or_below(own, test->boundaries, range.max) != below_least;

	reached[test->on_pass] |= changes || below_least % 2 == 1 || (range.has_nulls && test->null_passes);
	reached[test->on_fail] |= changes || below_least % 2 == 0 || (range.has_nulls && !test->null_passes);
}

bool condition_may_hold(const JobSpec *spec, const int64_t *boundaries, uint8_t condition, const ValueRange *ranges)
{
	bool reached[FIRST_TEST + MAX_TESTS] = {false};

	reached[condition] = true;
	for (int step = condition; step >= FIRST_TEST; step--) {
		const Test *test = &spec->conditions.tests[step - FIRST_TEST];

		if (reached[step])
			mark_successors(test, boundaries, ranges[test->input], reached);
	}
	return reached[STEP_ACCEPT];
}

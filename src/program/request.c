#include "program/request.h"

CountRequest request_for(Finisher finisher, int columns)
{
	CountRequest request = {
	    .filter = {.lo = INT64_MIN, .hi = INT64_MAX},
	    .limit = UINT64_MAX,
	    .columns = columns,
	    .finisher = finisher,
	    .wanted = ALL_MEASURES,
	};

	for (int c = 0; c < columns; c++)
		request.tuple[c].input = c;
	return request;
}

bool request_selects(const CountRequest *request)
{
	for (int c = 0; c < request->columns; c++) {
		const Derivation *derivation = &request->tuple[c].derivation;

		if (derivation->only_if || derivation->constant || derivation->shift || derivation->buckets)
			return true;
	}
	return request->where != STEP_ACCEPT;
}

static bool bins_are_valid(const CountRequest *request)
{
	return request->columns == 1 && !request->tuple[0].descending && request->filter.active &&
	       request->bins.width >= 1 && (!request->bins.has_origin || request->bins.origin <= request->filter.lo);
}

static bool is_condition(const JobSpec *spec, uint8_t step)
{
	return step < FIRST_TEST + spec->conditions.test_count;
}

static bool column_is_valid(const TupleColumn *column, const JobSpec *spec)
{
	return column->input < spec->columns - (spec->weighted ? 1 : 0) &&
	       is_condition(spec, column->derivation.only_if) && column->derivation.shift < 64 &&
	       column->derivation.buckets <= MAX_GROUP_COLUMNS;
}

static bool conditions_are_valid(const JobSpec *spec)
{
	const Conditions *conditions = &spec->conditions;

	if (conditions->test_count > MAX_TESTS || conditions->boundary_count > MAX_BOUNDARIES)
		return false;
	for (uint32_t t = 0; t < conditions->test_count; t++) {
		const Test *test = &conditions->tests[t];

		if (test->input >= spec->columns || test->on_pass >= FIRST_TEST + t || test->on_fail >= FIRST_TEST + t ||
		    (uint64_t)test->first_boundary + test->boundaries > conditions->boundary_count)
			return false;
	}
	return true;
}

static bool request_is_valid(const CountRequest *request, const JobSpec *spec)
{
	if (request->finisher >= FINISHER_COUNT || request->columns < 1 || request->columns > MAX_TUPLE_COLUMNS)
		return false;
	for (int c = 0; c < request->columns; c++)
		if (!column_is_valid(&request->tuple[c], spec))
			return false;
	if (!is_condition(spec, request->where))
		return false;
	if (request->ranking.active &&
	    request->ranking.measure > (request->finisher == FINISH_SUMMARY ? MEASURE_SUM_LOW : MEASURE_ROWS))
		return false;
	if (request->finisher == FINISH_STRETCH_ENDS)
		return request->columns == 2 && spec->passes == 1 && !spec->weighted && !request_selects(request);
	return request->finisher != FINISH_BINS || bins_are_valid(request);
}

static bool top_is_valid(const JobSpec *spec)
{
	for (int p = spec->probes; p < spec->passes; p++)
		if (spec->pass[p].finisher != FINISH_TUPLES && spec->pass[p].finisher != FINISH_SUMMARY)
			return false;
	return spec->probes < spec->passes && spec->pass[spec->probes].limit <= MAX_TOP_GROUPS;
}

bool job_spec_is_valid(const JobSpec *spec)
{
	if (spec->columns < 1 || spec->columns > MAX_INPUT_COLUMNS || spec->passes > MAX_PASSES ||
	    spec->probes > spec->passes || !conditions_are_valid(spec))
		return false;
	for (int p = 0; p < spec->passes; p++)
		if (!request_is_valid(&spec->pass[p], spec))
			return false;
	return !spec->shares_top || top_is_valid(spec);
}

#include "engine/request.h"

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

static bool bins_are_valid(const CountRequest *request)
{
	return request->columns == 1 && !request->tuple[0].descending && request->filter.active &&
	       request->bins.width >= 1 && (!request->bins.has_origin || request->bins.origin <= request->filter.lo);
}

static bool request_is_valid(const CountRequest *request, const JobSpec *spec)
{
	if (request->finisher >= FINISHER_COUNT || request->columns < 1 || request->columns > MAX_TUPLE_COLUMNS)
		return false;
	for (int c = 0; c < request->columns; c++)
		if (request->tuple[c].input >= spec->columns - (spec->weighted ? 1 : 0))
			return false;
	if (request->ranking.active && request->ranking.measure >= request_measures(request))
		return false;
	if (request->finisher == FINISH_STRETCH_ENDS)
		return request->columns == 2 && spec->passes == 1 && !spec->weighted;
	return request->finisher != FINISH_BINS || bins_are_valid(request);
}

bool job_spec_is_valid(const JobSpec *spec)
{
	if (spec->columns < 1 || spec->columns > MAX_INPUT_COLUMNS || spec->passes > MAX_PASSES)
		return false;
	for (int p = 0; p < spec->passes; p++)
		if (!request_is_valid(&spec->pass[p], spec))
			return false;
	return true;
}

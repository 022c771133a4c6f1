/* See decline.h. */
#include "postgres.h"

#include "executor/decline.h"

static const struct {
	const char *name;
	const char *note;
} causes[DECLINE_CAUSES] = {
    [DECLINE_DISABLED] = {"disabled", "gpucount.enable is off"},
    [DECLINE_SMALL] = {"small", "the input is smaller than gpucount.min_rows"},
    [DECLINE_UNSUPPORTED] = {"unsupported", "the node does not take this kind of grouping"},
    [DECLINE_TOO_LARGE] = {"too_large", "it has more columns, aggregates or distinct values than a job can take"},
    [DECLINE_OTHER_PLANNER] = {"other_planner", "a foreign server or another extension plans the grouping"},
    [DECLINE_NOT_CACHEABLE] = {"not_cacheable",
                               "the cache cannot supply the rows, and the node would gain nothing without it"},
    [DECLINE_COST] = {"cost", "PostgreSQL's plan costs less than even a job from the cache"},
    [DECLINE_EARLY_STOP] = {"early_stop",
                            "PostgreSQL's plan returns the first rows sooner, and they may be enough"},
    [DECLINE_NOT_CACHED] =
        {"not_cached",
         "PostgreSQL's plan costs less than reading the blocks that are not cached; "
         "once their writers have ended, repeating the query caches them, and so does gpucount_load()"},
    [DECLINE_CACHE_BYPASSED] = {"cache_bypassed",
                                "PostgreSQL's plan costs less than reading the table without the cache"},
    [DECLINE_GAVE_UP] =
        {"gave_up", "the engine could not answer an earlier run of this query; gpucount.min_rows = 0 tries again"},
};

const char *decline_cause_name(DeclineCause cause)
{
	return causes[cause].name;
}

const char *decline_note(DeclineCause cause)
{
	return causes[cause].note;
}

/* Why a grouping is left to PostgreSQL, when it is planned or when it runs. */
#ifndef GPUCOUNT_EXECUTOR_DECLINE_H
#define GPUCOUNT_EXECUTOR_DECLINE_H

typedef enum DeclineCause {
	DECLINE_DISABLED,
	DECLINE_SMALL,
	DECLINE_UNSUPPORTED,
	DECLINE_TOO_LARGE,
	DECLINE_OTHER_PLANNER,
	DECLINE_NOT_CACHEABLE,
	DECLINE_COST,
	DECLINE_EARLY_STOP,
	DECLINE_NOT_CACHED,
	DECLINE_CACHE_BYPASSED,
	DECLINE_GAVE_UP,
} DeclineCause;

#define DECLINE_CAUSES (DECLINE_GAVE_UP + 1)

const char *decline_cause_name(DeclineCause cause);
/* In words, with what would help. */
const char *decline_note(DeclineCause cause);

#endif

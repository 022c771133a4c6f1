/*
 * For gpucount_explain(): what became of each grouping step of a query, and why. Planning itself notes only the
 * kind of cause. The expression to blame is found here, by offering the matcher and the compiler one part at a
 * time.
 */
#ifndef GPUCOUNT_PLANNER_VERDICTS_H
#define GPUCOUNT_PLANNER_VERDICTS_H

#include "planner/offer.h"

typedef struct Verdict {
	/* The step, in words. NULL where it has none. */
	const char *source;
	const char *keys;
	const char *aggregates;

	List *paths; /* all that the step was left with, if the node is among them */

	/* Why not the node, or not the heap reader; no reason if nothing stood in the way. */
	DeclineCause cause;
	const char *reason;
	const char *hint;
} Verdict;

/* Planning a query with these parameters appends a Verdict to the list for each of its steps. */
ParamListInfo parameters_for_verdicts(List **verdicts);
bool verdicts_are_wanted(const PlannerInfo *root);
/* `ours` is NULL if the step was declined, for that cause. Or the cause is why a child plan feeds it. */
void add_verdict(const Planning *planning, const CountPath *ours, DeclineCause cause);

#endif

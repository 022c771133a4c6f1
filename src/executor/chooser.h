/*
 * Chooses between a job and the node's alternative, anew for each scan. Only the executor knows the parameters'
 * values, what is cached, and whether all rows will be read. Each question below costs more to answer than the one
 * before it, and is asked only if that left the job a chance.
 */
#ifndef GPUCOUNT_EXECUTOR_CHOOSER_H
#define GPUCOUNT_EXECUTOR_CHOOSER_H

#include "executor/decline.h"
#include "executor/feed_node.h"

typedef struct Chooser {
	PlanState *node;
	const ChoicePlan *plan;
	const List *narrowed_scan; /* see narrowed_scan.h; NIL if no value narrows the alternative's scan */
	bool has_alternative;
	Cost leeway; /* for the side of a weighed join: what it may cost beyond its planned price */

	Cost alternative_cost; /* in this scan */
	double blocks;
	int64 rows_returned;  /* by an alternative that the scan began with; -1 if it did not */
	int64 rows_to_review; /* after this many, a job may take over */

	int trust; /* after a cheap alternative, this many more scans run it without a question */
	int trust_left;

	DeclineCause cause; /* of the latest "no" */
	const char *bypass; /* why not the cache, if that is the cause */
} Chooser;

/* Whether to begin with the alternative, for a consumer that may be content with its first rows. */
bool chooser_begins_with_alternative(Chooser *chooser);
/* Before each row of the alternative: whether it has cost enough to ask the questions again. */
bool chooser_wants_review(Chooser *chooser);
/* The job could not answer, so none is to take over. */
void chooser_note_give_up(Chooser *chooser);
/* Once a join has chosen its job: a side that is not cached may still cost more than that saves. */
void chooser_give_leeway(const Chooser *join, Chooser *side);

bool job_is_worth_binding(Chooser *chooser);
bool job_is_worth_opening(Chooser *chooser, const Program *program);
/* If it is not, the client has ended. */
bool job_is_worth_reading(Chooser *chooser, JobClient *client, double blocks_to_read);

#endif

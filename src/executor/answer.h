/* Joins the results of a job's passes into scan tuples. Every pass has every group, in the same order. */
#ifndef GPUCOUNT_EXECUTOR_ANSWER_H
#define GPUCOUNT_EXECUTOR_ANSWER_H

#include "client/result_store.h"
#include "executor/count_plan.h"

typedef struct Answer {
	const CountPlan *plan;
	ResultStore *stores[MAX_PASSES];
	ResultReader readers[MAX_PASSES];
	const int64 *bucket_results[MAX_GROUP_COLUMNS]; /* by id */
	uint64 groups_read;
} Answer;

/* The stores have been filled, and those of the probes ended. */
void answer_begin(Answer *answer, const CountPlan *plan);
/* Fills an empty virtual slot, allocating in the current memory context. False after the last group. */
bool answer_next(Answer *answer, TupleTableSlot *slot);
void answer_end(Answer *answer);

#endif

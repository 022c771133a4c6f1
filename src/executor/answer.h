/* Turns a program's results into scan tuples. Each result of a grouping set has every group, in the same order. */
#ifndef GPUCOUNT_EXECUTOR_ANSWER_H
#define GPUCOUNT_EXECUTOR_ANSWER_H

#include "executor/bind.h"

typedef struct Answer {
	const Binding *binding; /* NULL before the first job and after the end */
	ResultReader *readers;  /* by result */
	int64 *group;           /* the row that gives the current group's keys */
	int set;
	uint64 groups_read; /* of that set */
	void **finishers;   /* by output: what a percentile or an aggregate of distinct values keeps */
} Answer;

void answer_begin(Answer *answer, const Binding *binding, ResultStore **stores);
/* Fills an empty virtual slot, allocating in the current memory context. False after the last group. */
bool answer_next(Answer *answer, TupleTableSlot *slot);
/* Goes back to before the first group. */
void answer_rewind(Answer *answer);
void answer_end(Answer *answer);

/* For what finishes an output from a list. A value that is passed by reference is copied. */
Datum answer_decode(const Answer *answer, const Output *output, const int64 *row);
/* Whether the reader is on a row of the current group. */
bool answer_in_group(const Answer *answer, const ResultReader *reader);

static inline ResultReader *answer_reader(const Answer *answer, int result)
{
	return &answer->readers[result_of_set(answer->binding->plan, answer->set, result)];
}

#endif

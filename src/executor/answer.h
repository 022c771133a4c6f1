/* Turns a program's results into scan tuples. Each result has every group, in the same order. */
#ifndef GPUCOUNT_EXECUTOR_ANSWER_H
#define GPUCOUNT_EXECUTOR_ANSWER_H

#include "executor/bind.h"

typedef struct Answer {
	const Binding *binding; /* NULL before the first job and after the end */
	ResultReader *readers;  /* by result */
	int64 *group;           /* the row that gives the current group's keys */
	uint64 groups_read;
} Answer;

void answer_begin(Answer *answer, const Binding *binding, ResultStore **stores);
/* Fills an empty virtual slot, allocating in the current memory context. False after the last group. */
bool answer_next(Answer *answer, TupleTableSlot *slot);
/* Goes back to before the first group. */
void answer_rewind(Answer *answer);
void answer_end(Answer *answer);

#endif

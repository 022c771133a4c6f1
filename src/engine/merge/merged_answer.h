/*
 * Finishes a grouping whose parts have left the engine. Their tuples stream by in order, so it needs no more than a
 * row of state, and no engine memory: a job that has got this far waits for no other.
 */
#ifndef GPUCOUNT_ENGINE_MERGE_MERGED_ANSWER_H
#define GPUCOUNT_ENGINE_MERGE_MERGED_ANSWER_H

#include "engine/aggregation.h"
#include "engine/merge/sorted_runs.h"

typedef struct MergedAnswer MergedAnswer;

/* `parts` has the runs of each aggregation. NULL on failure; failures show in their spill's status. */
MergedAnswer *merged_answer_begin(const GroupingPlan *plan, Code code, SortedRuns *parts);
/* Returns how many rows it wrote; 0 at the end. */
size_t merged_answer_read(MergedAnswer *answer, int64_t *cells, size_t most_rows);
void merged_answer_end(MergedAnswer *answer);

#endif

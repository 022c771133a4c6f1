/*
 * Finishes a pass whose counts have left the engine. They stream by in tuple order, so no finisher needs more than
 * a row of state, and none needs engine memory: a job that has got this far waits for no other.
 */
#ifndef GPUCOUNT_ENGINE_MERGE_MERGED_ANSWER_H
#define GPUCOUNT_ENGINE_MERGE_MERGED_ANSWER_H

#include "engine/merge/sorted_runs.h"

typedef struct MergedAnswer MergedAnswer;

/* `counts` are not yet filtered or put in buckets. NULL on failure; failures show in their spill's status. */
MergedAnswer *merged_answer_begin(SortedRuns *counts, const JobData *data);
/* Returns how many rows it wrote; 0 at the end. */
size_t merged_answer_read(MergedAnswer *answer, int64_t *cells, size_t most_rows);
void merged_answer_end(MergedAnswer *answer);

#endif

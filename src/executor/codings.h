/* Gets a job's dictionaries and their ranks, once it has its rows. */
#ifndef GPUCOUNT_EXECUTOR_CODINGS_H
#define GPUCOUNT_EXECUTOR_CODINGS_H

#include "client/job_client.h"
#include "types/coding.h"

/* All that a coding of floats needs, and the start of any other. */
Coding begin_coding(const PlannedCoding *planned);
/*
 * Readies a dictionary's coding, which is the job's source of that number, and its two maps: of positions and of
 * classes. What it maps and allocates goes with the current memory context.
 */
void complete_coding(Coding *coding, JobClient *client, int source, IdMap maps[2]);

#endif

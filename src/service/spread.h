/* Answers a SpreadRequest; see protocol/spreads.h. */
#ifndef GPUCOUNT_SERVICE_SPREAD_H
#define GPUCOUNT_SERVICE_SPREAD_H

#include "engine/table.h"
#include "service/jobs.h"

/* NULL if the request makes no sense for this job. */
Spreader *spread_begin(Job *job, const SpreadRequest *request);
/* Makes the tables. False if the rows cannot be spread, and so must be sent. */
bool spread_take(Spreader *spreader, const Table *rows, EngineCall *call, EngineStatus *status);
/* Hands the tables to the other job. The reply is empty unless rows were taken. */
FileReply spread_end(Spreader *spreader);

#endif

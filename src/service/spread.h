/* Answers a SpreadRequest; see protocol/spreads.h. */
#ifndef GPUCOUNT_SERVICE_SPREAD_H
#define GPUCOUNT_SERVICE_SPREAD_H

#include "engine/table.h"
#include "service/jobs.h"

/* NULL if the request makes no sense for this job. */
Spreading *spread_begin(Job *job, const SpreadRequest *request);
/* Copies the rows out of the engine. False if they cannot be spread, and so must be sent. */
bool spread_take(Spreading *spreading, const Table *rows, EngineCall *call, EngineStatus *status);
/* Sets the reply, which is empty unless rows were taken. False if the leader has left. */
bool spread_end(Spreading *spreading, const LeaderConnection *leader, FileReply *reply);

#endif

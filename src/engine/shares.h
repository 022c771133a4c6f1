/* Divides work on the host's memory among threads, whichever the engine is. */
#ifndef GPUCOUNT_ENGINE_SHARES_H
#define GPUCOUNT_ENGINE_SHARES_H

#include "engine/engine.h"

typedef void ShareTask(void *context, uint32_t first, uint32_t end);

/* Calls the task for ranges that make up the `count` items. False if the call is cancelled. */
bool run_in_shares(EngineCall *call, int threads, uint32_t count, ShareTask *task, void *context);

#endif

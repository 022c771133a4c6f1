/* Keeps the engine within gpucount.memory_limit, by evicting cached columns and then by refusing. */
#ifndef GPUCOUNT_SERVICE_BUDGET_H
#define GPUCOUNT_SERVICE_BUDGET_H

#include "engine/engine.h"

extern const EngineMemory budgeted_memory;

/* 0 is the engine's default. */
void budget_set_limit(uint64_t bytes);
uint64_t budget_limit(void);
uint64_t budget_used(void);

#endif

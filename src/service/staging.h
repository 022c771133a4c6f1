/*
 * The pinned memory through which rows reach the engine. A backend leases a slot only once its batch is complete,
 * and waits for nothing while it holds one, so waiting for a slot cannot deadlock.
 */
#ifndef GPUCOUNT_SERVICE_STAGING_H
#define GPUCOUNT_SERVICE_STAGING_H

#include "engine/engine.h"

/* False with the reason in call->error. */
bool staging_create(EngineCall *call);
int staging_descriptor(void);

uint32_t staging_lease(void);
const void *staging_memory(uint32_t slot);
void staging_return(uint32_t slot);

#endif

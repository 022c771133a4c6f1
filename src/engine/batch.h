/* Rows on their way into an engine. */
#ifndef GPUCOUNT_ENGINE_BATCH_H
#define GPUCOUNT_ENGINE_BATCH_H

#include "engine/engine.h"

/* Consecutive vectors in one allocation of engine memory. */
typedef struct EngineBatch {
	struct EngineBatch *next;
	void *memory;
	size_t bytes;
	uint32_t rows;
	Vector vectors[];
} EngineBatch;

/* `encoded` is what vectors_encode() wrote. */
EngineStatus batch_upload(Engine *engine, EngineCall *call, const void *encoded, const ValueRange *ranges,
                          int columns, uint32_t rows, EngineBatch **batch);
EngineStatus batch_from_columns(Engine *engine, EngineCall *call, const PlainColumn *columns, int count,
                                uint32_t rows, EngineBatch **batch);
void batch_release(Engine *engine, EngineBatch *batch);

#endif

/* Rows on their way into an engine. */
#ifndef GPUCOUNT_ENGINE_BATCH_H
#define GPUCOUNT_ENGINE_BATCH_H

#include "engine/engine.h"

/* All that is needed to find a column in an encoded batch. It has fewer rows where the cache supplies some. */
typedef struct BatchColumn {
	ValueRange range;
	uint32_t rows;
} BatchColumn;

/* Consecutive vectors in one allocation of engine memory. */
typedef struct EngineBatch {
	struct EngineBatch *next;
	void *memory;
	size_t bytes;
	Vector vectors[];
} EngineBatch;

size_t batch_bytes(const BatchColumn *shapes, int count);
/* Narrows the columns into batch_bytes() of host memory. */
void batch_encode(void *encoded, const PlainColumn *columns, const BatchColumn *shapes, int count);

EngineStatus batch_upload(Engine *engine, EngineCall *call, const void *encoded, const BatchColumn *shapes,
                          int count, EngineBatch **batch);
EngineStatus batch_from_columns(Engine *engine, EngineCall *call, const PlainColumn *columns, int count,
                                uint32_t rows, EngineBatch **batch);
/* Releases the batch and those that follow it. */
void batches_release(Engine *engine, EngineBatch *batch);

#endif

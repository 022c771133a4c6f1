#include "engine/batch.h"

void batch_release(Engine *engine, EngineBatch *batch)
{
	if (batch->memory)
		engine->ops->release(engine, batch->memory, batch->bytes);
	host_release(engine, batch);
}

EngineStatus batch_upload(Engine *engine, EngineCall *call, const void *encoded, const ValueRange *ranges,
                          int columns, uint32_t rows, EngineBatch **batch)
{
	EngineBatch *made = host_allocate(engine, sizeof(EngineBatch) + columns * sizeof(Vector));
	EngineStatus status;

	if (!made)
		return ENGINE_OUT_OF_MEMORY;
	*made = (EngineBatch){.bytes = vectors_bytes(ranges, columns, rows), .rows = rows};
	status = engine->ops->allocate(engine, call, made->bytes, &made->memory);
	if (status == ENGINE_OK)
		status = engine->ops->upload(engine, call, made->memory, encoded, made->bytes);
	if (status != ENGINE_OK) {
		batch_release(engine, made);
		return status;
	}
	vectors_at(made->memory, ranges, columns, rows, made->vectors);
	*batch = made;
	return ENGINE_OK;
}

EngineStatus batch_from_columns(Engine *engine, EngineCall *call, const PlainColumn *columns, int count,
                                uint32_t rows, EngineBatch **batch)
{
	ValueRange ranges[MAX_INPUT_COLUMNS] = {0};
	EngineStatus status;
	void *encoded;

	for (int c = 0; c < count; c++)
		ranges[c] = columns[c].range;
	encoded = host_allocate(engine, vectors_bytes(ranges, count, rows));
	if (!encoded)
		return ENGINE_OUT_OF_MEMORY;
	vectors_encode(encoded, columns, count, rows);
	status = batch_upload(engine, call, encoded, ranges, count, rows, batch);
	host_release(engine, encoded);
	return status;
}

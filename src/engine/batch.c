/* Encodes a batch in host memory, and uploads it with one copy, however many columns it has. */
#include "engine/batch.h"

size_t batch_bytes(const BatchColumn *shapes, int count)
{
	size_t bytes = 0;

	for (int c = 0; c < count; c++)
		bytes += vector_bytes(&shapes[c].range, shapes[c].rows);
	return bytes;
}

void batch_encode(void *encoded, const PlainColumn *columns, const BatchColumn *shapes, int count)
{
	for (int c = 0; c < count; c++) {
		vectors_encode(encoded, &columns[c], 1, shapes[c].rows);
		encoded = (char *)encoded + batch_bytes(&shapes[c], 1);
	}
}

void batches_release(Engine *engine, EngineBatch *batch)
{
	for (EngineBatch *next; batch; batch = next) {
		next = batch->next;
		if (batch->memory)
			engine->ops->release(engine, batch->memory, batch->bytes);
		host_release(engine, batch);
	}
}

EngineStatus batch_upload(Engine *engine, EngineCall *call, const void *encoded, const BatchColumn *shapes,
                          int count, EngineBatch **batch)
{
	EngineBatch *made = host_allocate(engine, sizeof(EngineBatch) + count * sizeof(Vector));
	EngineStatus status = ENGINE_OK;
	size_t offset = 0;

	if (!made)
		return ENGINE_OUT_OF_MEMORY;
	*made = (EngineBatch){.bytes = batch_bytes(shapes, count)};
	if (made->bytes > 0)
		status = engine->ops->allocate(engine, call, made->bytes, &made->memory);
	if (made->bytes > 0 && status == ENGINE_OK)
		status = engine->ops->upload(engine, call, made->memory, encoded, made->bytes);
	if (status != ENGINE_OK) {
		batches_release(engine, made);
		return status;
	}
	for (int c = 0; c < count; c++) {
		made->vectors[c] = vector_at((char *)made->memory + offset, &shapes[c].range, shapes[c].rows);
		offset += batch_bytes(&shapes[c], 1);
	}
	*batch = made;
	return ENGINE_OK;
}

EngineStatus batch_from_columns(Engine *engine, EngineCall *call, const PlainColumn *columns, int count,
                                uint32_t rows, EngineBatch **batch)
{
	/* A job may have no columns, and an allocation of no bytes may look like a failure. */
	BatchColumn *shapes = host_allocate(engine, count * sizeof(BatchColumn) + 1);
	EngineStatus status = ENGINE_OUT_OF_MEMORY;
	void *encoded;

	if (!shapes)
		return status;
	for (int c = 0; c < count; c++)
		shapes[c] = (BatchColumn){columns[c].range, rows};
	encoded = host_allocate(engine, batch_bytes(shapes, count) + 1);
	if (encoded) {
		batch_encode(encoded, columns, shapes, count);
		status = batch_upload(engine, call, encoded, shapes, count, batch);
		host_release(engine, encoded);
	}
	host_release(engine, shapes);
	return status;
}

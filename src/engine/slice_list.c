/* The vectors and their row counts share one allocation, which doubles as it fills. */
#include "engine/slice_list.h"

#include <string.h>

static uint32_t *rows_in(void *storage, size_t capacity, int columns)
{
	return (uint32_t *)((Vector *)storage + capacity * columns);
}

static EngineStatus grow(SliceList *list, const EngineMemory *memory)
{
	Input *input = &list->input;
	size_t capacity = list->capacity ? 2 * list->capacity : 8;
	void *storage =
	    memory->allocate(memory->context, capacity * (input->columns * sizeof(Vector) + sizeof(uint32_t)));

	if (!storage)
		return ENGINE_OUT_OF_MEMORY;
	if (list->storage) {
		memcpy(storage, input->vectors, input->slices * input->columns * sizeof(Vector));
		memcpy(rows_in(storage, capacity, input->columns), input->slice_rows, input->slices * sizeof(uint32_t));
		memory->release(memory->context, list->storage);
	}
	list->storage = storage;
	list->capacity = capacity;
	input->vectors = storage;
	input->slice_rows = rows_in(storage, capacity, input->columns);
	return ENGINE_OK;
}

EngineStatus slice_list_add(SliceList *list, const EngineMemory *memory, const Vector *vectors, uint32_t rows)
{
	Input *input = &list->input;

	if (rows == 0)
		return ENGINE_OK;
	if (input->slices == list->capacity && grow(list, memory) != ENGINE_OK)
		return ENGINE_OUT_OF_MEMORY;
	memcpy((Vector *)list->storage + input->slices * input->columns, vectors, input->columns * sizeof(Vector));
	rows_in(list->storage, list->capacity, input->columns)[input->slices++] = rows;
	return ENGINE_OK;
}

void slice_list_clear(SliceList *list, const EngineMemory *memory)
{
	if (list->storage)
		memory->release(memory->context, list->storage);
	*list = (SliceList){.input = {.columns = list->input.columns}};
}

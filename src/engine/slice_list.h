/* An Input that grows. */
#ifndef GPUCOUNT_ENGINE_SLICE_LIST_H
#define GPUCOUNT_ENGINE_SLICE_LIST_H

#include "engine/engine.h"

typedef struct SliceList {
	Input input; /* set columns, and zero the rest */
	void *storage;
	size_t capacity;
} SliceList;

/* A slice without rows is left out. */
EngineStatus slice_list_add(SliceList *list, const EngineMemory *memory, const Vector *vectors, uint32_t rows);
void slice_list_clear(SliceList *list, const EngineMemory *memory);

#endif

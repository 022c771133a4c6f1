/* Linked in place of cuda/ by a build without nvcc. */
#include <stdio.h>

#include "engine/engine.h"

Engine *gpu_engine_open(const EngineMemory *memory, const GpuOptions *options, EngineCall *call)
{
	snprintf(call->error, sizeof(call->error), "gpucount was built without the GPU engine");
	return NULL;
}

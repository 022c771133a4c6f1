/* An arena is a list of host blocks, each of which may also own an allocation of an engine's. */
#include "engine/arena.h"

#include <string.h>

struct ArenaBlock {
	ArenaBlock *next;
	Engine *owner; /* of the allocation; NULL if there is only host memory */
	Allocation allocation;
	uint64_t host[];
};

void *arena_host(Arena *arena, size_t count, size_t size)
{
	size_t bytes = sizeof(ArenaBlock) + count * size;
	ArenaBlock *block = arena_ok(arena) ? host_allocate(arena->engine, bytes) : NULL;

	if (!block) {
		*arena->status = arena_ok(arena) ? ENGINE_OUT_OF_MEMORY : *arena->status;
		return NULL;
	}
	memset(block, 0, bytes);
	block->next = arena->blocks;
	arena->blocks = block;
	return block->host;
}

void arena_adopt(Arena *arena, Engine *engine, Allocation allocation)
{
	if (!allocation.memory)
		return;
	if (arena_host(arena, 0, 0)) {
		arena->blocks->owner = engine;
		arena->blocks->allocation = allocation;
	} else
		engine->ops->release(engine, allocation.memory, allocation.bytes);
}

void *arena_engine(Arena *arena, Engine *engine, size_t bytes)
{
	Allocation allocation = {NULL, bytes ? bytes : 1};

	if (arena_ok(arena))
		*arena->status = engine->ops->allocate(engine, arena->call, allocation.bytes, &allocation.memory);
	if (arena_ok(arena))
		arena_adopt(arena, engine, allocation);
	return arena_ok(arena) ? allocation.memory : NULL;
}

void arena_absorb(Arena *arena, Arena *source)
{
	while (source->blocks) {
		ArenaBlock *block = source->blocks;

		source->blocks = block->next;
		block->next = arena->blocks;
		arena->blocks = block;
	}
}

void arena_release(Arena *arena)
{
	while (arena->blocks) {
		ArenaBlock *block = arena->blocks;

		arena->blocks = block->next;
		if (block->owner)
			block->owner->ops->release(block->owner, block->allocation.memory, block->allocation.bytes);
		host_release(arena->engine, block);
	}
}

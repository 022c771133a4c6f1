/*
 * Host and engine memory that is released all at once.
 *
 * The first failure sticks, for all arenas that share a status, and later steps do nothing. So a chain of steps is
 * checked once, at its end.
 */
#ifndef GPUCOUNT_ENGINE_ARENA_H
#define GPUCOUNT_ENGINE_ARENA_H

#include "engine/engine.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ArenaBlock ArenaBlock;

typedef struct Arena {
	Engine *engine;
	EngineCall *call;
	EngineStatus *status;
	ArenaBlock *blocks;
} Arena;

/* An empty one that shares the other's status. */
static inline Arena arena_beside(const Arena *other)
{
	Arena arena = {other->engine, other->call, other->status, NULL};

	return arena;
}

static inline bool arena_ok(const Arena *arena)
{
	return *arena->status == ENGINE_OK;
}

/* Both give NULL after any failure. Host memory is zeroed. */
void *arena_host(Arena *arena, size_t count, size_t size);
void *arena_engine(Arena *arena, Engine *engine, size_t bytes);
/* Takes over memory of that engine's, even on failure. */
void arena_adopt(Arena *arena, Engine *engine, Allocation allocation);
/* Moves all of `source` into it. */
void arena_absorb(Arena *arena, Arena *source);
void arena_release(Arena *arena);

#ifdef __cplusplus
}
#endif

#endif

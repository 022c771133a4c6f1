/*
 * Keeps the engine within gpucount.memory_limit, by evicting cached columns and then by refusing.
 *
 * A job can wait for its client for ever: on a lock, say, or on a job nested inside it. What it keeps meanwhile,
 * its rows and the cached columns that it uses, is "held", as are the cache's steady columns. Only a share of the
 * limit can be held. All other memory is either evictable, or belongs to work that ends by itself. So the rest of
 * the limit is sure to come free.
 *
 * Work that finds no room releases what it took, and waits for "the turn". While one thread has the turn, the
 * others keep within the held share. Work that finds room takes no lock here.
 */
#ifndef GPUCOUNT_SERVICE_BUDGET_H
#define GPUCOUNT_SERVICE_BUDGET_H

#include "engine/engine.h"

extern const EngineMemory budgeted_memory;

/* Frees at least this many bytes that are not held, or frees nothing and returns false. It may not reserve. */
typedef bool Reclaimer(uint64_t bytes);

/* Call it before all else. */
void budget_set_reclaimer(Reclaimer *reclaimer);
/* 0 is the engine's default. */
void budget_set_limit(uint64_t bytes);
uint64_t budget_limit(void);
uint64_t budget_used(void);

/* These mark engine memory as held, or no longer so; it is reserved and released as any other. */
bool budget_hold(uint64_t bytes);
void budget_let_go(uint64_t bytes);
uint64_t budget_held(void);
uint64_t budget_held_share(void);

/* The cache's host memory counts against the limit too, and since a GPU's limit is large, it has its own bound. */
bool budget_reserve_bookkeeping(uint64_t bytes);
void budget_release_bookkeeping(uint64_t bytes);

/*
 * Waits for the turn, and for the room that comes with it. False if this thread has it already, or is cancelled.
 * The caller may have held memory only, and must wait for no client or job until budget_end_turn().
 */
bool budget_take_turn(const EngineCall *call);
/* Does nothing unless this thread has the turn. */
void budget_end_turn(void);

#endif

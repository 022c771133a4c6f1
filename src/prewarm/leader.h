/*
 * The background worker that has columns loaded: the listed ones whenever a new service starts, and those that
 * queries request. It needs preloading.
 */
#ifndef GPUCOUNT_PREWARM_LEADER_H
#define GPUCOUNT_PREWARM_LEADER_H

/* While the library is being preloaded. */
void prewarm_register_leader(void);

PGDLLEXPORT void gpucount_prewarm_leader_main(Datum argument);

#endif

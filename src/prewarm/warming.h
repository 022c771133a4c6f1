/* One warming: starts a worker for each database in turn, and ends one that anybody waits for. */
#ifndef GPUCOUNT_PREWARM_WARMING_H
#define GPUCOUNT_PREWARM_WARMING_H

#include "nodes/pg_list.h"

#include "protocol/messages.h"

/*
 * Loads the ListedColumns, and says how many at that level. False if it broke off, because that service ended or
 * gpucount.prewarm was turned off.
 */
bool warm_service(const ServiceStatus *service, List *columns, int log_level);

/* Sleeps until the leader is woken, at most; -1 is for ever. Reloads the settings, and exits at a shutdown. */
void prewarm_sleep(long milliseconds);

#endif

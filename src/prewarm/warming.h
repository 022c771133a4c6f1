/* One warming: starts a worker for each database in turn, and ends one that anybody waits for. */
#ifndef GPUCOUNT_PREWARM_WARMING_H
#define GPUCOUNT_PREWARM_WARMING_H

#include "nodes/pg_list.h"

#include "protocol/messages.h"

/* Loads the ListedColumns. False if it broke off, because that service ended or gpucount.prewarm was turned off. */
bool warm_service(const ServiceStatus *service, List *columns);

/* Sleeps until the leader is woken, at most; -1 is for ever. Reloads the settings, and exits at a shutdown. */
void prewarm_sleep(long milliseconds);

#endif

/*
 * Keeps the file of protocol/column_list.h up to date. A list that an earlier service left stays as it is until its
 * columns have been loaded again, so that a restart in the meantime loses none of them.
 */
#ifndef GPUCOUNT_SERVICE_LIST_KEEPER_H
#define GPUCOUNT_SERVICE_LIST_KEEPER_H

#include <stdbool.h>

/* Call it before any other thread starts. From then on SIGTERM writes the list, and ends the process. */
void list_keeper_start(void);
/* It writes nothing until it is enabled. */
void list_keeper_enable(bool enabled);

bool list_keeper_awaits_warming(void);
void list_keeper_end_warming(void);

#endif

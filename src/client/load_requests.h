/* Columns that a query wants cached, but should not wait for. They go to the prewarm leader, which has them loaded.
 */
#ifndef GPUCOUNT_CLIENT_LOAD_REQUESTS_H
#define GPUCOUNT_CLIENT_LOAD_REQUESTS_H

#include "nodes/pg_list.h"

#include "protocol/column_list.h"

/* Whether the server has a leader, and gpucount.prewarm lets it work. */
bool can_request_load(void);
/* Of ListedColumns. If too many are waiting it is dropped, and a later query asks again. */
void request_load(const List *columns);
/* For the leader: the ListedColumns of all waiting requests. */
List *take_load_requests(void);

#endif

/* Starting gpucountd on first use. Paths are relative to the data directory, in a folder that backups skip. */
#ifndef GPUCOUNT_CLIENT_SUPERVISOR_H
#define GPUCOUNT_CLIENT_SUPERVISOR_H

#include <sys/un.h>

#include "datatype/timestamp.h"

#include "protocol/messages.h"

#define SERVICE_ADDRESS ((struct sockaddr_un){AF_UNIX, "pg_stat_tmp/gpucount.socket"})
#define SERVICE_LOCK_PATH "pg_stat_tmp/gpucount.lock"
#define START_FAILURE_PATH "pg_stat_tmp/gpucount.failure"
#define PREWARM_ATTEMPTS_PATH "pg_stat_tmp/gpucount.warmings"

/* Bytes of the lock file. The kernel frees their locks however a process ends. */
typedef enum ServiceLock {
	LOCK_OF_SUPERVISOR, /* held for its whole life, so that there is one */
	LOCK_OF_LAUNCHER,   /* held by the one backend that is starting a supervisor */
} ServiceLock;

/* The lock file's size. The launcher empties it, and so can tell a supervisor that has ended from one that never
 * ran. */
#define SUPERVISOR_HAS_RUN 1

/* Left by a start that failed, so that backends can say why and not try again at once. */
typedef struct StartFailure {
	TimestampTz server_start;
	TimestampTz retry_at;
	int engine;
	int device;
	int failures;
	char reason[REASON_BYTES];
} StartFailure;

bool service_lock_take(int file, ServiceLock lock);
/* Logs it, and doubles the wait before the next start. The caller holds one of the locks. */
void start_failure_record(const char *reason);

/* Called when nothing listens. True if connecting is worth another try; false with the reason. */
bool service_launch(char reason[REASON_BYTES]);

PGDLLEXPORT void gpucount_supervisor_main(Datum argument);

#endif

/* The supervisor's other job: reading the WAL between queries, so that each has little of it left to read. */
#ifndef GPUCOUNT_CLIENT_FOLLOWER_H
#define GPUCOUNT_CLIENT_FOLLOWER_H

#define FOLLOWER_ROUND_MILLISECONDS 100

/* Tells the service of the WAL written since it last heard, if it watches any file. An error is only logged. */
void follow_wal(void);

#endif

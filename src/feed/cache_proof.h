/* The backend's half of the cache's rule: when to bypass the cache, and the evidence that the service needs. */
#ifndef GPUCOUNT_FEED_CACHE_PROOF_H
#define GPUCOUNT_FEED_CACHE_PROOF_H

#include "feed/heap_reader.h"

/* Why a table cannot use the cache, with what would help; NULL if it can. */
const char *cache_bypass(Relation relation, Snapshot snapshot);

/* As in its ColumnKey. */
int16 cached_attnum(const WantedColumn *column);

/*
 * Appends a Viewpoint, and a TableScan for each table. Call it in the leader, once per execution, with the snapshot
 * taken and after heap_table_begin_scan(). Returns why a table bypasses the cache, or NULL.
 */
const char *describe_table_scans(const HeapTable *tables, int count, Snapshot snapshot, StringInfo scans);
/* For a job just opened in the service: reads the WAL that it asks for, if any, and updates client->opened. */
void supply_wal_marks(JobClient *client);

/* A scan passes them in this order: 1, 5, 6, 2, 7, 3, 4. */
typedef enum PausePoint {
	PAUSE_AFTER_SNAPSHOT = 1,
	PAUSE_BEFORE_PINNING,
	PAUSE_BEFORE_VISITS,
	PAUSE_BEFORE_PUBLISHING,
	PAUSE_BEFORE_MAP_READ,
	PAUSE_AFTER_MAP_READ,
	PAUSE_BEFORE_WAL_READ
} PausePoint;

/* In a test build with gpucount.test_pause_lock set, waits for the advisory lock (that number, point). */
void pause_for_test(PausePoint point);

#endif

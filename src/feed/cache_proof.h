/* The backend's half of the cache's rule: when to bypass the cache, and the evidence that the service needs. */
#ifndef GPUCOUNT_FEED_CACHE_PROOF_H
#define GPUCOUNT_FEED_CACHE_PROOF_H

#include "feed/heap_reader.h"

/*
 * Appends a TableScan for each table. Call it in the leader, once per execution, with the snapshot taken and after
 * heap_table_begin_scan(). Returns why a table bypasses the cache, or NULL.
 */
const char *describe_table_scans(const HeapTable *tables, int count, Snapshot snapshot, StringInfo scans);

typedef enum PausePoint {
	PAUSE_BEFORE_MAP_READ = 1,
	PAUSE_BEFORE_PINNING,
	PAUSE_BEFORE_VISITS,
	PAUSE_BEFORE_PUBLISHING
} PausePoint;

/* In a test build with gpucount.test_pause_lock set, waits for the advisory lock (that number, point). */
void pause_for_test(PausePoint point);

#endif

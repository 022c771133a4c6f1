/* Feeds a job straight from heap pages, seeing the rows that a sequential scan would. */
#ifndef GPUCOUNT_FEED_HEAP_READER_H
#define GPUCOUNT_FEED_HEAP_READER_H

#include "utils/rel.h"
#include "utils/snapshot.h"

#include "client/job_client.h"
#include "feed/page_columns.h"

typedef struct HeapTable {
	Relation relation;
	PageColumns columns;
	BlockNumber blocks; /* counted after the snapshot was taken; set in the leader only */
	BufferAccessStrategy strategy;
} HeapTable;

void heap_table_open(HeapTable *table, Oid relation, const AttrNumber *attnums, const StoredType *types,
                     int columns);
void heap_table_close(HeapTable *table);
/* What the leader does once before each scan. */
void heap_table_begin_scan(HeapTable *table, Snapshot snapshot);

/* Reads the blocks that the service hands this process; without the service, all of them. */
void heap_tables_feed(HeapTable *tables, int count, Snapshot snapshot, JobClient *client);

#endif

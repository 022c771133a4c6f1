/*
 * Which blocks of cached tables the WAL has touched, and when.
 *
 * The log has heard of every record between its start and its end. For each block of a watched file it keeps a
 * position that is no earlier than the last such record to change it. Whatever the log does not know counts as a
 * change, so forgetting a file, or a gap in the WAL, costs visits and never an answer.
 */
#ifndef GPUCOUNT_SERVICE_CACHE_CHANGE_LOG_H
#define GPUCOUNT_SERVICE_CACHE_CHANGE_LOG_H

#include "protocol/table_scans.h"
#include "protocol/wal_marks.h"

/* The most that a watch takes for a block. Entries are charged for it. */
#define WATCH_BYTES_PER_BLOCK 9

/* Starts or renews the watch on a table's file. */
void change_log_watch(const TableKey *table, uint32_t blocks, const Viewpoint *viewpoint);
/* The position from which its changes are known. Marks that show a gap move it. */
uint64_t change_log_known_from(const TableKey *table);
void change_log_unwatch(const TableKey *table);

typedef enum Coverage {
	COVERED,
	BEHIND, /* it would be covered if the rest of the WAL were read */
	NOT_COVERED,
} Coverage;

/* If the log covers the WAL between two positions, lists a chunk's blocks that may have changed after the first. */
Coverage change_log_find(const TableKey *table, uint32_t chunk, uint64_t from, uint64_t to, BlockSet *changed);

/* Where a query should start to read the WAL up to `to`; 0 if it is quicker to recheck that many blocks. */
uint64_t change_log_backlog(uint64_t to, uint64_t blocks);
/* Where the follower should go on; 0 if nothing is watched. It first ends the watches that no longer pay. */
uint64_t change_log_follow(uint64_t position);
/* Readers may overlap. Marks that do not join on to the log's end are ignored. */
void change_log_add(const WalMarks *list);

#endif

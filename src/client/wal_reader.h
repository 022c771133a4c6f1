/* Positions in the WAL, and reading it for the blocks that it changes. Nothing here waits for WAL or holds it back.
 */
#ifndef GPUCOUNT_CLIENT_WAL_READER_H
#define GPUCOUNT_CLIENT_WAL_READER_H

#include "access/xlogdefs.h"

#include "client/link.h"

/* The end of the last record that was given its place, or on a standby, that was fully replayed. */
XLogRecPtr wal_position(void);
/* How far the WAL's files can be read now. This may lie inside a record. */
XLogRecPtr wal_written_end(void);
/* Has the WAL written up to a position: a commit can be visible before that, with synchronous_commit off. */
void wal_write_up_to(XLogRecPtr position);

/*
 * Sends the service the marks of the whole records between a position and `end`, which has been written. If they
 * cannot be read, it marks everything instead.
 */
void wal_send_marks(Link *link, XLogRecPtr from, XLogRecPtr end);

#endif

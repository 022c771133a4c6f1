/* Reads the WAL's files with PostgreSQL's own decoder, which checks each page's address and each record's CRC. */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/heapam_xlog.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogreader.h"
#include "access/xlogrecovery.h"
#include "catalog/pg_control.h"
#include "catalog/storage_xlog.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/fd.h"

#include "client/wal_reader.h"
#include "compat.h"
#include "protocol/block_set.h"

#define MARKS_PER_MESSAGE 2048

/* The insert position is where the next record will start, which after a full page is past the next one's header.
 */
XLogRecPtr wal_position(void)
{
	XLogRecPtr next;

	if (RecoveryInProgress())
		return GetXLogReplayRecPtr(NULL);
	next = GetXLogInsertRecPtr();
	if (XLogSegmentOffset(next, wal_segment_size) == SizeOfXLogLongPHD)
		return next - SizeOfXLogLongPHD;
	return next % XLOG_BLCKSZ == SizeOfXLogShortPHD ? next - SizeOfXLogShortPHD : next;
}

/* The reverse, since PostgreSQL 15's decoder asserts that it does not begin at the start of a page. */
static XLogRecPtr past_page_header(XLogRecPtr position)
{
	if (XLogSegmentOffset(position, wal_segment_size) == 0)
		return position + SizeOfXLogLongPHD;
	return position % XLOG_BLCKSZ == 0 ? position + SizeOfXLogShortPHD : position;
}

XLogRecPtr wal_written_end(void)
{
	return RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetXLogWriteRecPtr();
}

void wal_write_up_to(XLogRecPtr position)
{
	if (!RecoveryInProgress() && position > GetXLogWriteRecPtr())
		XLogFlush(position);
}

/* A timeline's files hold its ancestors' records too, from the start of the segment in which it branched off. */
static TimeLineID current_timeline(void)
{
	TimeLineID timeline;

	if (!RecoveryInProgress())
		return GetWALInsertionTimeLine();
	GetXLogReplayRecPtr(&timeline);
	return timeline;
}

typedef struct WalFiles {
	TimeLineID timeline;
	XLogRecPtr end;
	bool reached_end; /* a record goes on past it */
} WalFiles;

static void close_segment(XLogReaderState *reader)
{
	if (reader->seg.ws_file >= 0)
		CloseTransientFile(reader->seg.ws_file);
	reader->seg.ws_file = -1;
}

/* PostgreSQL's own callbacks wait for more WAL, and raise an error for a segment that has been removed. */
static int read_page(XLogReaderState *reader, XLogRecPtr page, int least_bytes, XLogRecPtr record, char *buffer)
{
	WalFiles *files = reader->private_data;
	XLogSegNo segment;
	ssize_t bytes;

	files->reached_end = page + least_bytes > files->end;
	if (files->reached_end)
		return XLREAD_FAIL;
	XLByteToSeg(page, segment, wal_segment_size);
	if (reader->seg.ws_file < 0 || reader->seg.ws_segno != segment) {
		char path[MAXPGPATH];

		close_segment(reader);
		XLogFilePath(path, files->timeline, segment, wal_segment_size);
		reader->seg.ws_file = OpenTransientFile(path, O_RDONLY | PG_BINARY);
		reader->seg.ws_segno = segment;
	}
	bytes = (ssize_t)Min(XLOG_BLCKSZ, files->end - page);
	if (reader->seg.ws_file < 0 ||
	    pread(reader->seg.ws_file, buffer, bytes, (off_t)XLogSegmentOffset(page, wal_segment_size)) != bytes)
		return XLREAD_FAIL;
	return (int)bytes;
}

/*
 * These leave a page with the rows that it will have once its transactions have ended. Any other record that names
 * a block may change them, whatever its resource manager: pg_surgery, for one, logs a bare image.
 */
static bool keeps_final_rows(RmgrId manager, uint8 info)
{
	uint8 operation = info & XLOG_HEAP_OPMASK;

	if (manager == RM_HEAP_ID)
		return operation == XLOG_HEAP_LOCK;
	if (manager == RM_HEAP2_ID)
		return is_prune_or_freeze(operation) || operation == XLOG_HEAP2_VISIBLE ||
		       operation == XLOG_HEAP2_LOCK_UPDATED;
	return manager == RM_XLOG_ID && info == XLOG_FPI_FOR_HINT;
}

/* Records come in runs on one block, of which the last is enough. */
static void add_mark(WalMarks *list, WalMark mark)
{
	const WalMark *last = list->count > 0 ? &list->marks[list->count - 1] : NULL;

	if (last && last->database == mark.database && last->file == mark.file && last->block == mark.block &&
	    last->kind == mark.kind)
		list->count--;
	list->marks[list->count++] = mark;
}

/* These name a file, but none of its blocks. */
static void mark_storage_record(XLogReaderState *reader, uint8 info, WalMarks *list)
{
	const xl_smgr_truncate *truncation = (xl_smgr_truncate *)XLogRecGetData(reader);
	const xl_smgr_create *creation = (xl_smgr_create *)XLogRecGetData(reader);

	if (info == XLOG_SMGR_CREATE)
		add_mark(list,
		         (WalMark){reader->EndRecPtr, logged_database(creation), logged_file(creation), 0, MARK_TO_END});
	else if (info == XLOG_SMGR_TRUNCATE && truncation->flags & SMGR_TRUNCATE_HEAP)
		add_mark(list, (WalMark){reader->EndRecPtr, logged_database(truncation), logged_file(truncation),
		                         truncation->blkno, MARK_TO_END});
}

/*
 * On some releases pg_surgery logs a heap page, and then its map page by itself. While a standby is between the
 * two, the map vouches for a changed block, which an entry may carry past its mark. So the second marks it again.
 */
static bool is_replayed_map_image(XLogReaderState *reader, uint8 info, const DecodedBkpBlock *block)
{
	return block->forknum == VISIBILITYMAP_FORKNUM && XLogRecGetRmid(reader) == RM_XLOG_ID && info == XLOG_FPI &&
	       XLogRecMaxBlockId(reader) == 0 && reader->EndRecPtr <= GetXLogReplayRecPtr(NULL);
}

/* It adds a mark for each of the record's blocks, and one more, at most. */
static void mark_record(XLogReaderState *reader, WalMarks *list)
{
	RmgrId manager = XLogRecGetRmid(reader);
	uint8 info = XLogRecGetInfo(reader) & ~XLR_INFO_MASK;

	if (keeps_final_rows(manager, info))
		return;
	if (manager == RM_SMGR_ID)
		mark_storage_record(reader, info, list);
	else if (manager == RM_DBASE_ID)
		add_mark(list, (WalMark){reader->EndRecPtr, .kind = MARK_EVERYTHING});
	for (int id = 0; id <= XLogRecMaxBlockId(reader); id++) {
		const DecodedBkpBlock *block = XLogRecGetBlock(reader, id);

		if (block->in_use && block->forknum == MAIN_FORKNUM)
			add_mark(list, (WalMark){reader->EndRecPtr, logged_database(block), logged_file(block), block->blkno,
			                         MARK_BLOCK});
		else if (block->in_use && is_replayed_map_image(reader, info, block))
			add_mark(list, (WalMark){reader->EndRecPtr, logged_database(block), logged_file(block),
			                         block->blkno * CHUNK_BLOCKS, MARK_TO_END});
	}
}

static void send_list(Link *link, WalMarks *list)
{
	if (list->from < list->to)
		link_send(link, MESSAGE_WAL_MARKS, list, wal_marks_bytes(list->count));
	*list = (WalMarks){list->to, list->to};
}

void wal_send_marks(Link *link, XLogRecPtr from, XLogRecPtr end)
{
	WalFiles files = {current_timeline(), end};
	XLogReaderState *reader = XLogReaderAllocate(
	    wal_segment_size, NULL, XL_ROUTINE(.page_read = read_page, .segment_close = close_segment), &files);
	WalMarks *list = palloc(wal_marks_bytes(MARKS_PER_MESSAGE + XLR_MAX_BLOCK_ID + 2));
	bool has_failed = false;

	if (!reader)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory for reading the WAL"));
	*list = (WalMarks){from, from};
	XLogBeginRead(reader, past_page_header(from));
	while (list->to < end && !ShutdownRequestPending) {
		char *reason;

		CHECK_FOR_INTERRUPTS();
		if (!XLogReadRecord(reader, &reason)) {
			has_failed = !files.reached_end;
			break;
		}
		mark_record(reader, list);
		list->to = reader->EndRecPtr;
		if (list->count >= MARKS_PER_MESSAGE)
			send_list(link, list);
	}
	XLogReaderFree(reader);
	if (has_failed) {
		ereport(DEBUG1, errmsg("gpucount could not read the WAL at %X/%X", LSN_FORMAT_ARGS(list->to)));
		list->to = wal_position();
		add_mark(list, (WalMark){list->to, .kind = MARK_EVERYTHING});
	}
	send_list(link, list);
	pfree(list);
}

/* The follower only spares queries work. It reads what others have written, and never flushes the WAL itself. */
#include "postgres.h"

#include "storage/fd.h"
#include "utils/memutils.h"

#include "client/follower.h"
#include "client/wal_reader.h"
#include "engine/test_faults.h"

static void send_new_marks(XLogRecPtr written)
{
	Link *link = link_open_running(MESSAGE_FOLLOW, &written, sizeof(written));
	XLogRecPtr from = link ? *(XLogRecPtr *)link_body(link)->data : InvalidXLogRecPtr;

	if (test_fault_is_due("follower"))
		elog(ERROR, "a test fails the follower");
	if (from != InvalidXLogRecPtr && from < written)
		wal_send_marks(link, from, written);
	if (link)
		link_release(link);
}

void follow_wal(void)
{
	static XLogRecPtr followed;
	XLogRecPtr written = wal_written_end();
	MemoryContext round;
	MemoryContext caller;

	if (written == followed)
		return;
	followed = written;
	round = AllocSetContextCreate(CurrentMemoryContext, "gpucount follower", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(round);
	PG_TRY();
	{
		send_new_marks(written);
	}
	PG_CATCH();
	{
		EmitErrorReport();
		FlushErrorState();
		AtEOXact_Files(false);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(round);
}

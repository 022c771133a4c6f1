/*
 * Only the snapshot says whether a transaction has ended. The commit log and the hint bits can know sooner: a
 * commit that waits for a standby is still running for every snapshot. Nor is a page's all-visible flag a short
 * cut, since on a standby it can be set for rows that an older snapshot must not see.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

#include "feed/settled.h"

typedef struct Judge {
	Snapshot snapshot;
	TransactionId last_ended; /* neighbouring tuples mostly share their inserter */
	uint32 least_age;
} Judge;

/*
 * The query's own xids are in no snapshot's list. A failed speculative insertion leaves an xid of 0. An age counts
 * back from xmax, so that is tested by itself: a snapshot from a logical slot can have its xmin above it.
 */
static inline bool has_ended(Judge *judge, TransactionId xid)
{
	Snapshot snapshot = judge->snapshot;

	if (xid == judge->last_ended || !TransactionIdIsNormal(xid))
		return true;
	if (!NormalTransactionIdPrecedes(xid, snapshot->xmax))
		return false;
	if (!NormalTransactionIdPrecedes(xid, snapshot->xmin) &&
	    (TransactionIdIsCurrentTransactionId(xid) || XidInMVCCSnapshot(xid, snapshot)))
		return false;
	judge->last_ended = xid;
	judge->least_age = Min(judge->least_age, snapshot->xmax - xid);
	return true;
}

static inline bool tuple_is_settled(Judge *judge, HeapTupleHeader tuple)
{
	if (!HeapTupleHeaderXminFrozen(tuple) && !has_ended(judge, HeapTupleHeaderGetRawXmin(tuple)))
		return false;
	if (tuple->t_infomask & HEAP_XMAX_INVALID || HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask))
		return true;
	/* This looks inside a multixact. */
	return has_ended(judge, HeapTupleHeaderGetUpdateXid(tuple));
}

bool page_is_settled(Page page, Snapshot snapshot, uint64 *xid_age)
{
	OffsetNumber lines = PageGetMaxOffsetNumber(page);
	Judge judge = {snapshot, InvalidTransactionId, PG_UINT32_MAX};

	for (OffsetNumber line = FirstOffsetNumber; line <= lines; line++) {
		ItemId item = PageGetItemId(page, line);

		if (ItemIdIsNormal(item) && !tuple_is_settled(&judge, (HeapTupleHeader)PageGetItem(page, item)))
			return false;
	}
	*xid_age = TransactionIdIsValid(judge.last_ended) ? judge.least_age : 0;
	return true;
}

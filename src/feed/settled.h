/*
 * Whether a page's rows may be cached. A tuple's *deciding* xids are those of its inserter, unless it is frozen,
 * and of its deleter. A page is *settled* for a snapshot if all of them have ended for it, in the tuples that it
 * sees and in those that it does not. Every snapshot for which they have ended then finds the same rows there.
 */
#ifndef GPUCOUNT_FEED_SETTLED_H
#define GPUCOUNT_FEED_SETTLED_H

#include "storage/bufpage.h"
#include "utils/snapshot.h"

/* The caller holds the page's lock. If it is settled, *xid_age is as in a BlockReport. */
bool page_is_settled(Page page, Snapshot snapshot, uint64 *xid_age);

#endif

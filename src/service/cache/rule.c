/*
 * Cached rows are believed on two conditions. The transactions that made them have ended for the snapshot: the
 * block is eligible. And the page's rows have not changed since, which any of three things can show: the visibility
 * map, the WAL, or a visit that finds the page's LSN as it was.
 */
#include "service/cache/rule.h"

/*
 * Transactions do not end in the order of their xids, so the limit is the oldest xid that is running. But those
 * that were running for the entry's publisher too do not count: it cached no block that they had written. So a long
 * transaction holds nothing back.
 */
uint64_t xid_limit(const CacheEntry *entry, const Viewpoint *viewpoint)
{
	uint32_t known = 0;

	for (const uint64_t *xid = viewpoint->running; xid < viewpoint->running + viewpoint->running_count; xid++) {
		while (known < entry->running_count && entry->running[known] < *xid)
			known++;
		if (known == entry->running_count || entry->running[known] != *xid)
			return *xid < viewpoint->xmax ? *xid : viewpoint->xmax;
	}
	return viewpoint->xmax;
}

/* Only a snapshot that is older than the publisher's has to look at single blocks. */
static void keep_below(const ChunkRows *rows, uint64_t limit, BlockSet *set)
{
	for (uint32_t slot = 0; rows && rows->newest_xid >= limit && slot < rows->slots; slot++)
		if (rows->blocks[slot].xid >= limit)
			block_set_remove(set, block_in_slot(rows, slot));
}

void keep_eligible(const CacheEntry *entry, const ChunkView *view, BlockSet *set)
{
	if (!entry || entry->block_count < entry->end || entry->end < view->blocks)
		entry_intersect(entry, set);
	if (entry) {
		uint64_t limit = xid_limit(entry, view->viewpoint);

		keep_below(entry->base, limit, set);
		keep_below(entry->patch, limit, set);
	}
}

/* Pages that were never logged have LSN 0 whatever their rows. */
uint64_t lsn_to_recheck(const CacheEntry *entry, uint64_t limit, uint32_t block)
{
	const CachedBlock *cached = entry_has(entry, block) ? entry_block(entry, block) : NULL;

	return cached && cached->xid < limit ? cached->lsn : 0;
}

/*
 * A change of rows clears the block's bit, and setting a bit moves the map's LSN. So a bit that is set in two
 * copies with the same LSN was set all the while.
 */
Coverage keep_unchanged(const CacheEntry *entry, const ChunkView *view, BlockSet *set)
{
	bool same_map = entry->map_lsn == view->map.lsn && view->map.lsn != 0;
	BlockSet doubtful;
	Coverage coverage;

	if (same_map && entry->map_is_full && view->map.is_full)
		return COVERED;
	coverage = change_log_find(view->table, view->index, entry->position, view->viewpoint->after_maps, &doubtful);
	if (coverage != COVERED)
		block_set_fill(&doubtful, CHUNK_BLOCKS);
	if (same_map) {
		BlockSet set_in_both = view->map.all_visible;

		entry_intersect_map(entry, &set_in_both);
		block_set_subtract(&doubtful, &set_in_both);
	}
	block_set_subtract(set, &doubtful);
	return coverage;
}

/* Which of an entry's blocks have the rows that a scan's snapshot sees. docs/cache.md has the proof. */
#ifndef GPUCOUNT_SERVICE_CACHE_RULE_H
#define GPUCOUNT_SERVICE_CACHE_RULE_H

#include "service/cache/change_log.h"
#include "service/cache/entry.h"

/* What a scan knows about one chunk of its table. */
typedef struct ChunkView {
	const Viewpoint *viewpoint;
	const TableKey *table;
	uint32_t index;
	uint32_t blocks;
	MapCopy map;
} ChunkView;

/* Each xid below this that a block of the entry depends on has ended for the viewpoint. */
uint64_t xid_limit(const CacheEntry *entry, const Viewpoint *viewpoint);

/* A block is *eligible* if the entry has it, and its transactions have all ended. The entry may be NULL. */
void keep_eligible(const CacheEntry *entry, const ChunkView *view, BlockSet *set);
/* The LSN that an eligible block's page must have for its rows to stand; 0 if it is not eligible, or none will do.
 */
uint64_t lsn_to_recheck(const CacheEntry *entry, uint64_t limit, uint32_t block);

/* Keeps the blocks that the map or the WAL shows not to have changed. Returns whether the WAL had its say. */
Coverage keep_unchanged(const CacheEntry *entry, const ChunkView *view, BlockSet *set);

#endif

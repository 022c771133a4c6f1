/* One job's scan of one table: which blocks the cache supplies, which the backends visit, and what they found. */
#ifndef GPUCOUNT_SERVICE_CACHE_TABLE_SCAN_H
#define GPUCOUNT_SERVICE_CACHE_TABLE_SCAN_H

#include "engine/job.h"
#include "protocol/decode.h"
#include "service/cache/store.h"

/* Where the rows of a block that may be cached arrived. */
typedef struct LoadedBlock {
	const EngineBatch *batch; /* NULL for a batch without rows */
	uint64_t lsn;
	uint32_t first_row;
	uint32_t rows;
} LoadedBlock;

typedef struct ChunkScan {
	uint64_t map_lsn;
	uint32_t blocks;
	LoadedBlock *loads; /* by block; NULL until the first */
	BlockSet all_visible;
	BlockSet from_cache;
	BlockSet loaded;
} ChunkScan;

typedef struct Scan {
	uint32_t blocks;
	uint32_t next_block;  /* to hand out */
	uint32_t chunk_count; /* 0 when the cache is bypassed */
	int columns;
	bool cache_only;
	bool keeps_loads;
	bool hit;
	ChunkScan *chunks;
	CacheEntry **entries; /* column by column */
	CachedColumn *cached_columns[MAX_INPUT_COLUMNS];
} Scan;

static inline CacheEntry *scan_entry(const Scan *scan, uint32_t chunk, int column)
{
	return scan->entries[(size_t)column * scan->chunk_count + chunk];
}

/* Adds the table's blocks to `opened` and `report`. */
void scan_begin(Scan *scan, const DecodedScan *table, int columns, bool cache_only, JobOpened *opened,
                JobReport *report);
void scan_end(Scan *scan);

/* Returns how many visits it wrote; 0 when all have been handed out. */
size_t scan_next_visits(Scan *scan, uint16_t table, BlockVisit *visits, size_t most);
/* False if a report makes no sense. */
bool scan_record(Scan *scan, const BlockReport *reports, size_t count, const EngineBatch *batch, JobReport *report);
/* The batches are about to be freed, so nothing that arrived in them can be cached. */
void scan_forget_loads(Scan *scan);

/* Once every block is accounted for: gives the job the cached rows, and then updates the cache. */
EngineStatus scan_add_cached_rows(const Scan *scan, EngineCall *call, EngineJob *job);
EngineStatus scan_publish(const Scan *scan, EngineCall *call, JobReport *report);

#endif

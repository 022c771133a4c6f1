/*
 * One job's scan of one table. table_scan.c sorts its blocks into those that the cache supplies and those that the
 * backends visit, and records what they found; slices.c gives the job its rows; publish.c updates the cache.
 */
#ifndef GPUCOUNT_SERVICE_CACHE_TABLE_SCAN_H
#define GPUCOUNT_SERVICE_CACHE_TABLE_SCAN_H

#include "engine/job.h"
#include "protocol/messages.h"
#include "service/cache/loads.h"
#include "service/cache/rule.h"
#include "service/cache/store.h"

typedef struct ChunkScan {
	ChunkView view;
	bool is_untouched;     /* every block comes from the cache, with no visit */
	ChunkLoads *loads;     /* of the batches that the job still has */
	BlockSet from_cache;   /* in every column */
	BlockSet supplemented; /* from the cache in the kept columns, and from the page in the others */
} ChunkScan;

typedef struct ColumnScan {
	CachedColumn *cached;   /* NULL if it could not be held: it is then read, and not cached */
	CacheEntry **pinned;    /* by chunk: the entries as the scan found them */
	CacheEntry **published; /* and as it last made them */
	uint64_t *limits;       /* the xid_limit() of each pinned entry */
	bool is_kept;           /* as in VisitList */
	bool hit;
} ColumnScan;

typedef struct Scan {
	TableKey table;
	uint64_t changes_known_from; /* an entry with an earlier position cannot be proved by the WAL */
	uint32_t blocks;
	uint32_t next_block;  /* to hand out */
	uint32_t chunk_count; /* 0 when the cache is bypassed */
	int job_columns;
	int column_count; /* in the cache: as many, or one without values; 0 when the cache is bypassed */
	bool cache_only;
	bool has_kept_columns;
	bool keeps_loads;
	uint64_t load_count; /* in its chunks' `loads` */
	ChunkScan *chunks;
	ColumnScan *columns;
} Scan;

static inline bool scan_column_is_kept(const Scan *scan, int column)
{
	return scan->has_kept_columns && scan->columns[column].is_kept;
}

static inline uint32_t scan_batch_row(const Scan *scan, int column, BatchPlace place)
{
	return scan_column_is_kept(scan, column) ? place.kept_row : place.row;
}

static inline void batch_place_advance(BatchPlace *place, const BlockReport *report)
{
	place->row += report->rows;
	place->kept_row += report->outcome == BLOCK_SUPPLEMENTED ? 0 : report->rows;
}

/* How the blocks of a job's tables will be served. */
typedef struct ScanForecast {
	uint64_t cached;
	uint64_t to_read;
	uint64_t to_recheck;
	uint64_t awaiting_wal; /* of those to recheck: no visit is needed if the WAL is read and does not mark them */
} ScanForecast;

/* Pins the table's entries. The scan must not be moved afterwards, and the viewpoint must outlast it. */
void scan_begin(Scan *scan, const DecodedScan *table, Dictionary *const *dictionaries, const Viewpoint *viewpoint,
                int job_columns, bool cache_only, JobReport *report);
/* Finds the blocks that need no visit, and adds to the forecast. It may be repeated until the first visit. */
void scan_sort_blocks(Scan *scan, ScanForecast *forecast);
void scan_end(Scan *scan);

/* Returns how many visits it wrote; 0 when all have been handed out. */
size_t scan_next_visits(Scan *scan, BlockVisit *visits, size_t most);
/* Takes a batch's reports. False if they make no sense, or do not match its columns. */
bool scan_record(Scan *scan, const BatchHeader *header, const EngineBatch *batch, JobReport *report);
/* Forgets the loaded blocks but for that many, the first ones, so that the others will not be cached. */
void scan_limit_loads(Scan *scan, uint64_t most);

/* Lends the job a recorded batch's rows, with cached values for the columns that its blocks did not supply. */
EngineStatus scan_add_batch_rows(const Scan *scan, const BatchHeader *header, const EngineBatch *batch,
                                 EngineCall *call, EngineJob *job);
/* Once every block is accounted for: lends it the rows that come wholly from the cache, and may pass its filter. */
EngineStatus scan_add_cached_rows(const Scan *scan, EngineCall *call, EngineJob *job, JobReport *report);

/* Caches the blocks loaded so far, and forgets where they arrived, so that their batches can be freed. */
EngineStatus scan_publish_loads(Scan *scan, EngineCall *call, JobReport *report);
/* At the job's end: the same, and gives the scan's stamp to the blocks that it found unchanged. */
EngineStatus scan_publish(Scan *scan, EngineCall *call, JobReport *report);

#endif

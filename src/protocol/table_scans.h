/*
 * The parts of the protocol that concern heap tables: the leader describes each scan, the service hands out visits
 * to blocks, and feeders report what they found. docs/cache.md gives the rule that these serve.
 */
#ifndef GPUCOUNT_PROTOCOL_TABLE_SCANS_H
#define GPUCOUNT_PROTOCOL_TABLE_SCANS_H

#include "protocol/block_set.h"
#include "protocol/reader.h"

#define MAX_JOB_TABLES UINT16_MAX
/* In one list of visits, and in one batch's reports. */
#define MAX_BATCH_BLOCKS 4096
/* A terabyte of heap, over all tables of a job. */
#define MAX_CACHED_CHUNKS 4096

typedef struct TableId {
	uint32_t database;
	uint32_t relation;
} TableId;

/* A table's present storage. It is zeroed past the end of the path, so it compares as bytes. */
typedef struct TableKey {
	TableId id;
	uint32_t file;
	char path[76]; /* of the file's first segment, from the data directory */
} TableKey;

/* All that a column's cached rows depend on, besides its table's pages. It too compares as bytes. */
typedef struct ColumnKey {
	uint32_t type;
	int16_t attnum;
	uint8_t has_missing;
	uint8_t encoding; /* a type can be altered to one that has another, without a new file */
	int64_t missing;  /* its hash, unless it is passed by value */
} ColumnKey;

/* A job without columns caches how many rows each block has, as a column of this number that has no values. */
#define ROW_COUNT_ATTNUM 0
/* Where a column is NULL can be cached apart from its values, as the column of its number plus this. */
#define PRESENCE_ATTNUMS 2000

static inline int column_keys_for(int job_columns)
{
	return job_columns > 0 ? job_columns : 1;
}

/*
 * What a job's snapshot sees, and where the WAL stood just before and just after the leader copied the visibility
 * maps. It comes before the job's TableScans, if it has any. Transaction ids have 64 bits.
 */
typedef struct Viewpoint {
	uint64_t before_maps;
	uint64_t after_maps;
	uint64_t xmax;
	uint64_t running_count;
	uint64_t running[]; /* in rising order: those below xmax that had not ended, the leader's own included */
} Viewpoint;

static inline size_t viewpoint_bytes(const Viewpoint *viewpoint)
{
	return sizeof(Viewpoint) + viewpoint->running_count * sizeof(uint64_t);
}

/*
 * With `cached`, it is followed by a TableKey, column_keys_for() ColumnKeys, a ChunkStamp per chunk, and a BlockSet
 * of the all-visible blocks for each stamp that is `partial`.
 */
typedef struct TableScan {
	uint32_t blocks;
	uint32_t cached;
} TableScan;

typedef struct ChunkStamp {
	uint64_t map_lsn; /* 0: no block counts as all-visible */
	uint64_t partial; /* else every block is all-visible */
} ChunkStamp;

/*
 * It is followed by that many BlockVisits, and then a byte per column that is 1 for the table's "kept" columns:
 * those that the cache mostly has, while it lacks the others. They are the same in every list of one table.
 */
typedef struct VisitList {
	uint32_t table;
	uint32_t visits;
} VisitList;

typedef struct BlockVisit {
	uint64_t cached_lsn; /* if nonzero, and the page has this LSN, the cached rows stand */
	uint32_t block;
	uint16_t cacheable;
	uint16_t only_kept; /* the cached rows are of the kept columns only, so the page must supply the others */
} BlockVisit;

typedef enum BlockOutcome {
	BLOCK_UNCHANGED,    /* the cached rows stand; the batch has none for it */
	BLOCK_SUPPLEMENTED, /* they stand for the kept columns; the batch has the others, which may be cached */
	BLOCK_LOADED,       /* settled, so its rows may be cached */
	BLOCK_READ,         /* its rows hold for this snapshot only */
} BlockOutcome;

typedef struct BlockReport {
	uint64_t lsn;
	uint32_t block;
	uint16_t rows;
	uint16_t outcome;
	uint64_t xid_age; /* of a settled page: how far its newest deciding xid lies below xmax; 0 if it has none */
} BlockReport;

typedef struct CachedColumnInfo {
	TableId table;
	uint32_t file;
	ColumnKey key;
	uint64_t rows;
	uint64_t bytes;
	uint64_t hits;
	uint64_t serial; /* rises with each column that is added */
	uint32_t cached_blocks;
	uint32_t table_blocks; /* at its latest use */
} CachedColumnInfo;

/* One table of a MESSAGE_OPEN, pointing into its body. The pointers are NULL unless it is cached. */
typedef struct DecodedScan {
	uint32_t blocks;
	const TableKey *table;
	const ColumnKey *keys;
	const ChunkStamp *stamps;
	const BlockSet *partial_sets;
} DecodedScan;

/* NULL, or false, if the body ends too soon or makes no sense. */
const Viewpoint *read_viewpoint(Reader *reader);
bool read_table_scan(Reader *reader, int job_columns, DecodedScan *table);
/* Whether these could be the reports of a batch with that many rows. */
bool block_reports_are_valid(const BlockReport *reports, size_t count, uint32_t rows);

#endif

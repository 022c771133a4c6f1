/*
 * What backends and gpucountd say to each other over a Unix socket: a MessageHeader, then a body. Both ends come
 * from one build and run on one machine, so bodies are plain structs.
 *
 * The service speaks first, with a Hello and the staging pool's descriptor. From then on each request gets a
 * MESSAGE_REPLY or a MESSAGE_FAILURE, except where noted. A connection has one job at a time, and closing the
 * connection that opened a job cancels it.
 */
#ifndef GPUCOUNT_PROTOCOL_MESSAGES_H
#define GPUCOUNT_PROTOCOL_MESSAGES_H

#include "engine/batch.h"
#include "protocol/dictionaries.h"
#include "protocol/spreads.h"
#include "protocol/table_scans.h"
#include "protocol/wal_marks.h"

/* Change it with any struct in protocol/, program/ or dictionary/. */
#define PROTOCOL_VERSION 10

#define STAGING_SLOTS 32
#define STAGING_SLOT_BYTES ((size_t)2 << 20)
#define STAGING_BYTES (STAGING_SLOTS * STAGING_SLOT_BYTES)
/* Of gpucount.memory_limit: room for a slot's batch and the work of counting it, several times over. */
#define LEAST_MEMORY_LIMIT (32 << 20)

#define MAX_BATCH_ROWS 262144
/* Enough for PostgreSQL's largest value, and for the most ids, constants or chunks. */
#define MAX_BODY_BYTES ((size_t)1040 << 20)
#define REASON_BYTES 256
/* A run that would save, from the cache, all that it takes to fill it. */
#define WHOLE_RENT 1000000
/* Less than that, so that a first run fills the cache if that takes little longer than its alternative. */
#define FIRST_PRICE 600000

typedef enum MessageType {
	MESSAGE_OPEN,        /* OpenJob, Program, DictionaryKeys; with tables a Viewpoint, TableScans -> JobOpened */
	MESSAGE_JOIN,        /* uint64_t job -> nothing: a parallel worker will feed that job */
	MESSAGE_NEXT_BLOCKS, /* nothing -> VisitList, of one table; it has no visits when none are left */
	MESSAGE_LEASE,       /* nothing -> uint32_t slot, to be filled at once and sent with the next batch */
	MESSAGE_BATCH,       /* BatchHeader and what follows it; no reply: a failure shows at the job's next request */
	/* These three start with the number of batches that all feeders have sent, a uint64_t. No batch may follow. */
	MESSAGE_RANGES,     /* -> a ValueRange per column */
	MESSAGE_PROBE,      /* and a Program, for a provisional job -> MESSAGE_ROWS..., then nothing */
	MESSAGE_FINISH,     /* and for a provisional job a Program -> MESSAGE_ROWS..., then JobReport */
	MESSAGE_STATUS,     /* nothing -> ServiceStatus */
	MESSAGE_LIST_CACHE, /* nothing -> CachedColumnInfo[] */
	MESSAGE_LIST_JOBS,  /* nothing -> JobInfo[] */
	MESSAGE_EVICT,      /* TableId -> nothing */
	MESSAGE_WARMED,     /* nothing -> nothing: the file of protocol/column_list.h may now be replaced */
	MESSAGE_FOLLOW,     /* uint64_t end of the written WAL -> uint64_t position to read from, or 0 */
	MESSAGE_WAL_MARKS,  /* WalMarks; no reply */
	MESSAGE_SORT_AGAIN, /* nothing -> JobOpened: the leader has sent the marks that it was asked for */
	MESSAGE_RENT,       /* uint32_t share of WHOLE_RENT -> uint32_t: 0 if the job has ended; see service/rent.h */
	MESSAGE_INTERN,     /* InternRequest -> Interned */
	MESSAGE_RANK,       /* RankRequest -> Ranked */
	MESSAGE_MATCH,      /* MatchRequest -> HeldTables, or nothing */
	MESSAGE_SPREAD,     /* SpreadRequest -> HeldTables, or MESSAGE_ROWS... and nothing */
	MESSAGE_REPLY,
	MESSAGE_ROWS,    /* uint64_t result, then its rows */
	MESSAGE_FAILURE, /* Failure */
} MessageType;

typedef struct MessageHeader {
	uint32_t type;
	uint32_t bytes;
} MessageHeader;

typedef struct Hello {
	uint32_t version;
	char engine[8];
	char no_gpu_reason[REASON_BYTES]; /* empty on the GPU */
} Hello;

typedef struct Failure {
	uint32_t status; /* an EngineStatus */
	char text[REASON_BYTES];
} Failure;

typedef struct OpenJob {
	uint32_t pid;
	uint32_t role;
	uint32_t tables;
	uint16_t cache_only; /* visit only the blocks that can be cached */
	uint16_t dictionaries;
	uint64_t spill_limit; /* in bytes */
} OpenJob;

typedef struct JobOpened {
	uint64_t job;
	uint64_t blocks_to_read;
	uint64_t blocks_to_recheck;
	uint64_t wal_from; /* unless 0, the marks from here to wal_to would spare rechecks */
	uint64_t wal_to;
} JobOpened;

/*
 * It is followed by its BlockReports; rows from a child plan have none. The leased slot holds the rows as
 * batch_encode() wrote them: block after block, if there are reports.
 */
typedef struct BatchHeader {
	uint32_t rows;
	uint16_t reports;
	uint16_t table;
	uint16_t columns; /* as many as the job has */
	BatchColumn shapes[];
} BatchHeader;

static inline BlockReport *batch_reports(const BatchHeader *header)
{
	return (BlockReport *)(header->shapes + header->columns);
}

typedef struct JobReport {
	uint64_t cached_blocks;
	uint64_t rechecked_blocks;
	uint64_t heap_blocks;
	uint64_t unsettled_blocks; /* of the heap blocks, in tables that may be cached */
	uint64_t cached_rows;      /* in the cache now, of the columns that the job read */
	uint64_t skipped_blocks;   /* of the cached ones: ruled out by their zones' ranges */
	uint64_t spilled_bytes;    /* the size of the job's temporary file */
	uint64_t evictions;        /* columns that gave up their room, to any job, since the last report */
	uint64_t count_microseconds;
	uint32_t strategies; /* as in EngineCall */
	uint16_t cache_was_full;
	uint16_t dictionary_was_full;
} JobReport;

typedef struct ServiceStatus {
	uint64_t memory_limit;
	uint64_t memory_used;
	uint64_t jobs;
	int32_t pid;
	char device[128];
	uint32_t awaits_warming; /* an earlier service left a list of columns, and no MESSAGE_WARMED has come */
} ServiceStatus;

typedef enum JobPhase {
	PHASE_READING,
	PHASE_WAITING,
	PHASE_COUNTING,
	PHASE_SENDING,
	PHASE_CACHING,
	PHASE_COUNT
} JobPhase;

typedef struct JobInfo {
	uint64_t blocks_done;
	uint64_t blocks_total;
	uint32_t pid;
	uint32_t role;
	uint32_t phase;
} JobInfo;

/* How the supervisor starts gpucountd. */
#define SERVICE_CONTROL_FD 3
#define SERVICE_LISTENER_FD 4

/* What the supervisor sends on the control socket, once the service is ready and at each reload. */
typedef struct ServiceSettings {
	uint64_t memory_limit;
	uint64_t keeps_column_list;
} ServiceSettings;

/* The service's one message on the control socket. */
typedef struct StartReport {
	char failure[REASON_BYTES]; /* empty when it is ready */
} StartReport;

#endif

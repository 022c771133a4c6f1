/*
 * One job, as a backend sees it: rows go in, and a ResultStore per result comes out. It counts in the service, or
 * in the backend when the input is small or there is no service.
 *
 * Everything it holds goes with its memory context, a child of the one that was current at its creation.
 */
#ifndef GPUCOUNT_CLIENT_JOB_CLIENT_H
#define GPUCOUNT_CLIENT_JOB_CLIENT_H

#include "portability/instr_time.h"

#include "client/link.h"
#include "client/local_job.h"
#include "client/result_store.h"
#include "types/encodings.h"

/* What EXPLAIN and gpucount_last_job show. */
typedef struct JobFacts {
	JobReport report;
	char engine[8];
	char engine_note[REASON_BYTES]; /* why not the GPU */
	const char *cache_note;         /* why not, or not wholly, the cache; a constant string */
	double feed_milliseconds;
	double total_milliseconds;
	int workers;
} JobFacts;

/* Its engine is empty before the first job. */
extern JobFacts last_job;

char *describe_strategies(const JobReport *report);

typedef struct Interner Interner;

typedef struct JobClient {
	MemoryContext context;
	Program program; /* its own copy */
	double expected_rows;
	Link *link; /* at most one of these two; neither until the first batch */
	LocalJob *local;
	JobOpened opened;
	const StoredType *types; /* by column; NULL if all are integers */
	Interner **interners;    /* likewise; NULL for a column without a dictionary */
	StringInfoData dictionary_keys;
	MemoryContext detoasted;
	uint64 batches_sent; /* the leader adds those of its workers */

	/* The batch being filled. */
	PlainColumn *columns;
	uint32 rows;
	uint32 kept_rows; /* in the kept columns, which have none for supplemented blocks */
	uint8 *is_kept;   /* by column, as in the latest VisitList */
	uint32 capacity;  /* one page may pass it, in a batch of its own */
	uint32 most_rows;
	BatchHeader *header; /* followed by room for its reports */

	JobFacts facts;
	const JobFacts *earlier; /* of a job that read the table for this one, if any */
	instr_time start;
} JobClient;

/* row_bytes is the sum of the columns' type widths. expected_rows is 0 when unknown. */
JobClient *client_create(const Program *program, int row_bytes, double expected_rows);

/*
 * Decides now where to count, so that workers can join client->opened.job or the cache can be asked. `scans` holds
 * that many TableScans. Returns whether the service took the job.
 */
bool client_open(JobClient *client, int tables, const StringInfoData *scans, bool cache_only);
/*
 * For an open job that costs more than its alternative. `share` is what the cache would have saved, over what
 * filling it takes. Returns whether to go on all the same, as service/rent.h decides. If not, the client has ended.
 */
bool client_pay_rent(JobClient *client, double share);
/* Ends an open job that has read nothing. */
void client_withdraw(JobClient *client);
/* For a parallel worker, in place of client_open(). */
void client_join(JobClient *client, uint64 job);

/* Sends or grows the batch, so that this many rows fit. */
void client_make_room(JobClient *client, uint32 rows);
void client_flush(JobClient *client);

/* The index of a new row, whose columns the caller fills with plain_put(). */
static inline uint32 client_new_row(JobClient *client)
{
	if (unlikely(client->rows >= client->capacity))
		client_make_room(client, 1);
	return client->rows++;
}

/* Whether a page's rows fit. After client_make_room() they do. */
static inline bool client_has_room(const JobClient *client, uint32 rows)
{
	return client->rows + rows <= client->capacity || (client->rows == 0 && client->capacity > 0);
}

/*
 * For the heap reader, in the service only: writes its next visits, at most MAX_BATCH_BLOCKS, and sets `is_kept`.
 * When there are none, the client is ready for rows from a child plan.
 */
VisitList client_next_visits(JobClient *client, BlockVisit *visits);
/* Before and after reading each block. */
void client_begin_block(JobClient *client);
void client_end_block(JobClient *client, BlockReport report);

/* After the last row of a provisional job: the range of each column, and the results of any number of programs. */
ValueRange *client_ranges(JobClient *client);
/* The stores, one for each result, are made in the current memory context. */
ResultStore **client_probe(JobClient *client, const Program *program);
/* A probe of one result. That is empty if it sets a spread, which a job in the backend never does. */
ResultStore *client_spread(JobClient *client, const Program *program, SpreadRequest request, HeldTables **spread);

/* Of the latest reply, in the current memory context; NULL if that has none. */
HeldTables *client_held_tables(const JobClient *client);

/* Both end the client. A worker leaves with the number of batches that it sent. */
uint64 client_leave(JobClient *client);
/* Like client_probe(). Unless the job is provisional, its own program runs. The facts go to last_job. */
ResultStore **client_finish(JobClient *client, const Program *program);

#endif

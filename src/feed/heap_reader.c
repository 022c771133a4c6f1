/* Visits the blocks that it is handed: pins each page, finds its visible tuples, and copies the wanted columns. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/spccache.h"

#include "client/interner.h"
#include "compat.h"
#include "feed/heap_reader.h"
#include "feed/settled.h"

void heap_table_open(HeapTable *table, Oid relation, const AttrNumber *attnums, const StoredType *types,
                     int columns)
{
	*table = (HeapTable){.relation = table_open(relation, AccessShareLock)};
	page_columns_init(&table->columns, RelationGetDescr(table->relation), attnums, types, columns);
}

void heap_table_close(HeapTable *table)
{
	table_close(table->relation, NoLock);
}

void heap_table_begin_scan(HeapTable *table, Snapshot snapshot)
{
	PredicateLockRelation(table->relation, snapshot);
	table->blocks = RelationGetNumberOfBlocks(table->relation);
	pgstat_count_heap_scan(table->relation);
}

/* The caller holds the page's share lock. */
static int find_visible_tuples(Relation relation, Buffer buffer, Snapshot snapshot, HeapTupleHeader *tuples)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber lines = PageGetMaxOffsetNumber(page);
	/* On a standby, the flag can be set for rows that an older snapshot must not see. */
	bool all_visible = PageIsAllVisible(page) && !snapshot->takenDuringRecovery;
	bool serializable = CheckForSerializableConflictOutNeeded(relation, snapshot);
	int count = 0;

	for (OffsetNumber line = FirstOffsetNumber; line <= lines && count < MaxHeapTuplesPerPage; line++) {
		ItemId item = PageGetItemId(page, line);
		HeapTupleData tuple;
		bool visible = true;

		if (!ItemIdIsNormal(item))
			continue;
		tuple.t_data = (HeapTupleHeader)PageGetItem(page, item);
		if (!all_visible || serializable) {
			tuple.t_len = ItemIdGetLength(item);
			tuple.t_tableOid = RelationGetRelid(relation);
			ItemPointerSet(&tuple.t_self, BufferGetBlockNumber(buffer), line);
			visible = all_visible || HeapTupleSatisfiesVisibility(&tuple, snapshot, buffer);
			if (serializable)
				HeapCheckForSerializableConflictOut(visible, relation, &tuple, buffer, snapshot);
		}
		if (visible)
			tuples[count++] = tuple.t_data;
	}
	return count;
}

/* What the visits of one list share. */
typedef struct Visitor {
	HeapTable *table;
	Snapshot snapshot;
	JobClient *client;
	PageColumns kept; /* as in VisitList */
	PageColumns others;
} Visitor;

/* Making room may wait for the service, which must not happen under the lock; meanwhile the page may grow. */
static void lock_with_room(Buffer buffer, JobClient *client)
{
	for (;;) {
		uint32 lines;

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		lines = Min(PageGetMaxOffsetNumber(BufferGetPage(buffer)), MaxHeapTuplesPerPage);
		if (client_has_room(client, lines))
			return;
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		client_make_room(client, lines);
	}
}

/* For a page whose tuples have just been read. That may have set hint bits, and so have moved its LSN. */
static void judge_page(Buffer buffer, Snapshot snapshot, bool has_cached_lsn, BlockReport *report)
{
	if (!page_is_settled(BufferGetPage(buffer), snapshot, &report->xid_age))
		return;
	report->outcome = has_cached_lsn ? BLOCK_SUPPLEMENTED : BLOCK_LOADED;
	if (!has_cached_lsn)
		report->lsn = BufferGetLSNAtomic(buffer);
}

static void copy_columns(const PageColumns *layout, const HeapTupleHeader *tuples, int count, JobClient *client,
                         uint32 first_row)
{
	page_columns_copy(layout, tuples, count, client->columns, first_row);
	for (const WantedColumn *wanted = layout->wanted; wanted < layout->wanted + layout->count; wanted++)
		if (wanted->type.encoding != ENCODING_INTEGER)
			client_encode(client, wanted->input, first_row, count);
}

/* The page's LSN, its xids and its visible tuples are all found under one lock, which the cache's rule depends on.
 */
static void visit_page(const Visitor *visitor, Buffer buffer, const BlockVisit *visit)
{
	HeapTable *table = visitor->table;
	JobClient *client = visitor->client;
	BlockReport report = {.block = visit->block, .outcome = BLOCK_READ};
	HeapTupleHeader tuples[MaxHeapTuplesPerPage];
	bool has_cached_lsn;

	client_begin_block(client);
	/* Pruning would move the LSN that is about to be compared. */
	if (visit->cached_lsn == 0)
		heap_page_prune_opt(table->relation, buffer);
	lock_with_room(buffer, client);
	check_snapshot_age(visitor->snapshot, table->relation, BufferGetPage(buffer));
	has_cached_lsn = visit->cached_lsn != 0 && BufferGetLSNAtomic(buffer) == visit->cached_lsn;
	report.lsn = visit->cached_lsn;
	if (has_cached_lsn && !visit->only_kept)
		report.outcome = BLOCK_UNCHANGED;
	else {
		report.rows = find_visible_tuples(table->relation, buffer, visitor->snapshot, tuples);
		if (visit->cacheable)
			judge_page(buffer, visitor->snapshot, has_cached_lsn, &report);
	}
	/* The pin keeps the tuples' values as they are, and values must not be detoasted under the lock. */
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	copy_columns(&visitor->others, tuples, report.rows, client, client->rows);
	if (report.outcome != BLOCK_SUPPLEMENTED)
		copy_columns(&visitor->kept, tuples, report.rows, client, client->kept_rows);
	ReleaseBuffer(buffer);
	client_end_block(client, report);
	if (pgstat_should_count_relation(table->relation))
		relation_tuples_returned(table->relation) += report.rows;
}

/* Pins the pages of a list of visits in turn, reading ahead. */
typedef struct PageSource {
	HeapTable *table;
	const BlockVisit *next;
	const BlockVisit *end;
#if HAVE_READ_STREAMS
	ReadStream *stream;
#else
	const BlockVisit *prefetched;
	int distance;
#endif
} PageSource;

#if HAVE_READ_STREAMS

static BlockNumber next_block(ReadStream *stream, void *context, void *per_buffer_data)
{
	PageSource *source = context;

	return source->next < source->end ? source->next++->block : InvalidBlockNumber;
}

static void source_begin(PageSource *source)
{
	source->stream = read_stream_begin_relation(READ_STREAM_DEFAULT, source->table->strategy,
	                                            source->table->relation, MAIN_FORKNUM, next_block, source, 0);
}

static Buffer source_next(PageSource *source)
{
	return read_stream_next_buffer(source->stream, NULL);
}

static void source_end(PageSource *source)
{
	read_stream_end(source->stream);
}

#else

static void source_begin(PageSource *source)
{
	source->prefetched = source->next + 1;
	source->distance = get_tablespace_io_concurrency(source->table->relation->rd_rel->reltablespace);
}

static Buffer source_next(PageSource *source)
{
	Relation relation = source->table->relation;

	if (source->next == source->end)
		return InvalidBuffer;
	/* The kernel reads ahead of consecutive blocks by itself. */
	for (; source->prefetched < source->end && source->prefetched - source->next <= source->distance;
	     source->prefetched++)
		if (source->prefetched->block != source->prefetched[-1].block + 1)
			PrefetchBuffer(relation, MAIN_FORKNUM, source->prefetched->block);
	return ReadBufferExtended(relation, MAIN_FORKNUM, source->next++->block, RBM_NORMAL, source->table->strategy);
}

static void source_end(PageSource *source) {}

#endif

/* Reading is bound by memory latency, so the next page is fetched into the processor's cache a page early. */
static void prefetch_page(Buffer buffer, const BlockVisit *visit)
{
	const char *page = BufferGetPage(buffer);
	int bytes = visit->cached_lsn && !visit->only_kept ? 1 : BLCKSZ;

	for (int offset = 0; offset < bytes; offset += 64)
		__builtin_prefetch(page + offset, 0, 2);
}

static void visit_blocks(HeapTable *table, const BlockVisit *visits, size_t count, Snapshot snapshot,
                         JobClient *client)
{
	Visitor visitor = {table, snapshot, client, page_columns_subset(&table->columns, client->is_kept, true),
	                   page_columns_subset(&table->columns, client->is_kept, false)};
	PageSource source = {.table = table, .next = visits, .end = visits + count};
	Buffer following;

	/* As in a sequential scan, a large table must not push everything else out of shared buffers. */
	if (!table->strategy && RelationGetNumberOfBlocks(table->relation) > (BlockNumber)NBuffers / 4)
		table->strategy = GetAccessStrategy(BAS_BULKREAD);
	source_begin(&source);
	following = source_next(&source);
	for (const BlockVisit *visit = visits; visit < visits + count; visit++) {
		Buffer buffer = following;

		CHECK_FOR_INTERRUPTS();
		following = source_next(&source);
		if (BufferIsValid(following))
			prefetch_page(following, visit + 1);
		visit_page(&visitor, buffer, visit);
	}
	source_end(&source);
	pfree(visitor.kept.wanted);
	pfree(visitor.others.wanted);
}

static void feed_whole_table(HeapTable *table, BlockVisit *visits, Snapshot snapshot, JobClient *client)
{
	for (BlockNumber block = 0; block < table->blocks;) {
		size_t count = 0;

		while (count < MAX_BATCH_BLOCKS && block < table->blocks)
			visits[count++] = (BlockVisit){.block = block++};
		visit_blocks(table, visits, count, snapshot, client);
	}
}

void heap_tables_feed(HeapTable *tables, int count, Snapshot snapshot, JobClient *client)
{
	BlockVisit *visits = palloc(MAX_BATCH_BLOCKS * sizeof(BlockVisit));
	VisitList list;

	if (client->link)
		while ((list = client_next_visits(client, visits)).visits > 0)
			visit_blocks(&tables[list.table], visits, list.visits, snapshot, client);
	else
		for (int t = 0; t < count; t++)
			feed_whole_table(&tables[t], visits, snapshot, client);
	pfree(visits);
}

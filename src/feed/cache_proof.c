/* Decides which tables may use the cache, and gathers the evidence for its rule. docs/cache.md says why. */
#include "postgres.h"

#include "access/parallel.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "common/hashfn.h"
#include "common/relpath.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "client/settings.h"
#include "client/wal_reader.h"
#include "compat.h"
#include "feed/cache_proof.h"

#define MAP_BYTES (BLCKSZ - MAXALIGN(SizeOfPageHeaderData))
#define MAP_PAGE_BLOCKS (MAP_BYTES * BITS_PER_BYTE / BITS_PER_HEAPBLOCK)
#define ALL_VISIBLE_BITS UINT64CONST(0x5555555555555555)

void pause_for_test(PausePoint point)
{
#ifdef GPUCOUNT_TEST_HOOKS
	LOCKTAG tag;

	if (settings.test_pause_lock == 0)
		return;
	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, settings.test_pause_lock, point, 2);
	(void)LockAcquire(&tag, ShareLock, false, false);
	LockRelease(&tag, ShareLock, false);
#endif
}

static const char *query_bypass(Snapshot snapshot)
{
	if (!settings.cache)
		return "gpucount.cache is off";
	if (IsolationIsSerializable())
		return "a SERIALIZABLE transaction must visit every page; use REPEATABLE READ to be served from the cache";
	if (snapshot->snapshot_type != SNAPSHOT_MVCC)
		return "the query's snapshot is not an ordinary one";
	/* Its xmin is a running xid, so the list cannot truly be empty. */
	if (snapshot->takenDuringRecovery && snapshot->subxcnt == 0 && snapshot->xmin != snapshot->xmax)
		return "the snapshot was exported on a standby without its list of running transactions";
	if (old_snapshots_expire())
		return "old_snapshot_threshold is enabled; set it to -1 to use the cache";
	if (IsParallelWorker())
		return "a query that runs inside a parallel worker cannot use the cache";
	if (MAP_PAGE_BLOCKS != CHUNK_BLOCKS)
		return "the cache needs a server built with 8 kB blocks";
	return NULL;
}

/* In each of these, rows can change while the map and the page LSNs stay as they were. */
static const char *table_bypass(Relation relation)
{
	if (!RELKIND_HAS_TABLE_AM(relation->rd_rel->relkind))
		return "sequences cannot be cached";
	if (!RelationIsPermanent(relation))
		return "unlogged and temporary tables cannot be cached; use ALTER TABLE ... SET LOGGED or a permanent "
		       "table";
	if (relation->rd_createSubid != InvalidSubTransactionId ||
	    relation_new_file_subid(relation) != InvalidSubTransactionId)
		return "the table was created, truncated or rewritten in this transaction; commit first";
	if (IsCatalogRelation(relation))
		return "system catalogs cannot be cached";
	return NULL;
}

const char *cache_bypass(Relation relation, Snapshot snapshot)
{
	const char *reason = query_bypass(snapshot);

	return reason ? reason : table_bypass(relation);
}

/* Keeps the even bits of a word: the all-visible ones. */
static uint64 squeeze(uint64 bits)
{
	bits &= ALL_VISIBLE_BITS;
	bits = (bits | bits >> 1) & UINT64CONST(0x3333333333333333);
	bits = (bits | bits >> 2) & UINT64CONST(0x0F0F0F0F0F0F0F0F);
	bits = (bits | bits >> 4) & UINT64CONST(0x00FF00FF00FF00FF);
	bits = (bits | bits >> 8) & UINT64CONST(0x0000FFFF0000FFFF);
	return (bits | bits >> 16) & UINT64CONST(0xFFFFFFFF);
}

/* Copies a map page's bits and its LSN under one lock. The set is filled only when the stamp is partial. */
static ChunkStamp read_map_page(const HeapTable *table, uint32 chunk, Buffer *buffer, BlockSet *all_visible)
{
	uint32 blocks = blocks_in_chunk(table->blocks, chunk);
	uint64 map[2 * BLOCK_SET_WORDS];
	uint64 common = ALL_VISIBLE_BITS;
	ChunkStamp stamp = {0};

	(void)visibilitymap_get_status(table->relation, chunk * CHUNK_BLOCKS, buffer);
	if (!BufferIsValid(*buffer))
		return stamp;
	map[lengthof(map) - 1] = 0;
	LockBuffer(*buffer, BUFFER_LOCK_SHARE);
	memcpy(map, PageGetContents(BufferGetPage(*buffer)), Min(MAP_BYTES, sizeof(map)));
	stamp.map_lsn = BufferGetLSNAtomic(*buffer);
	LockBuffer(*buffer, BUFFER_LOCK_UNLOCK);

	for (uint32 word = 0; word < blocks / 32; word++)
		common &= map[word];
	if (blocks % 32)
		common &= map[blocks / 32] | UINT64_MAX << (2 * (blocks % 32));
	stamp.partial = common != ALL_VISIBLE_BITS;
	for (size_t word = 0; stamp.partial && word < BLOCK_SET_WORDS; word++)
		all_visible->words[word] = squeeze(map[2 * word]) | squeeze(map[2 * word + 1]) << 32;
	return stamp;
}

static void append_table_key(Relation relation, StringInfo scans)
{
	TableKey key = {{MyDatabaseId, RelationGetRelid(relation)}, relation_file(relation)};
	char *directory = GetDatabasePath(MyDatabaseId, relation_tablespace(relation));

	snprintf(key.path, sizeof(key.path), "%s/%u", directory, key.file);
	pfree(directory);
	appendBinaryStringInfo(scans, (char *)&key, sizeof(key));
}

static int64 identify_missing(const WantedColumn *column)
{
	Datum missing = column->missing;
	Bytes bytes;

	if (!column->has_missing || column->type.by_value)
		return DatumGetInt64(missing);
	bytes = bytes_of_datum(&missing, column->type);
	return (int64)hash_bytes_extended((const unsigned char *)bytes.data, (int)bytes.length, 0);
}

int16 cached_attnum(const WantedColumn *column)
{
	return (int16)(column->attnum + (column->type.encoding == ENCODING_PRESENCE ? PRESENCE_ATTNUMS : 0));
}

static void append_column_keys(const PageColumns *columns, StringInfo scans)
{
	size_t bytes = column_keys_for(columns->count) * sizeof(ColumnKey);
	ColumnKey *keys = palloc(bytes);

	keys[0] = (ColumnKey){.attnum = ROW_COUNT_ATTNUM};
	for (const WantedColumn *column = columns->wanted; column < columns->wanted + columns->count; column++)
		keys[column->input] = (ColumnKey){
		    column->attnum == ABSENT_ATTNUM ? INT4OID
		                                    : TupleDescAttr(columns->description, column->attnum - 1)->atttypid,
		    cached_attnum(column), column->has_missing, column->type.encoding, identify_missing(column)};
	appendBinaryStringInfo(scans, (char *)keys, (int)bytes);
	pfree(keys);
}

static void append_map(const HeapTable *table, StringInfo scans)
{
	Buffer buffer = InvalidBuffer;
	StringInfoData partial_sets;

	initStringInfo(&partial_sets);
	for (uint32 chunk = 0; chunk < chunks_covering(table->blocks); chunk++) {
		BlockSet all_visible;
		ChunkStamp stamp = read_map_page(table, chunk, &buffer, &all_visible);

		appendBinaryStringInfo(scans, (char *)&stamp, sizeof(stamp));
		if (stamp.partial)
			appendBinaryStringInfo(&partial_sets, (char *)&all_visible, sizeof(all_visible));
	}
	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
	appendBinaryStringInfo(scans, partial_sets.data, partial_sets.len);
	pfree(partial_sets.data);
}

/* Entries can outlast a wraparound. No xid of a live snapshot is 2^31 away from the next one. */
static uint64 widen_xid(TransactionId xid, FullTransactionId next)
{
	return U64FromFullTransactionId(next) + (int32)(xid - XidFromFullTransactionId(next));
}

static int compare_xids(const void *a, const void *b)
{
	return (*(const uint64 *)a > *(const uint64 *)b) - (*(const uint64 *)a < *(const uint64 *)b);
}

/*
 * On a primary, a subtransaction needs no place in the list: its parent is there, and is older. A standby does not
 * tell the two apart, and lists them all as subtransactions.
 */
static void append_viewpoint(Snapshot snapshot, StringInfo scans)
{
	const TransactionId *listed = snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
	size_t count = snapshot->takenDuringRecovery ? (size_t)snapshot->subxcnt : snapshot->xcnt;
	Viewpoint *viewpoint = palloc(sizeof(Viewpoint) + (count + 1) * sizeof(uint64));
	FullTransactionId own = GetTopFullTransactionIdIfAny();
	FullTransactionId next = ReadNextFullTransactionId();

	*viewpoint = (Viewpoint){.xmax = widen_xid(snapshot->xmax, next), .running_count = count};
	for (size_t i = 0; i < count; i++)
		viewpoint->running[i] = widen_xid(listed[i], next);
	if (FullTransactionIdIsValid(own) && U64FromFullTransactionId(own) < viewpoint->xmax)
		viewpoint->running[viewpoint->running_count++] = U64FromFullTransactionId(own);
	qsort(viewpoint->running, viewpoint->running_count, sizeof(uint64), compare_xids);
	appendBinaryStringInfo(scans, (char *)viewpoint, (int)viewpoint_bytes(viewpoint));
	pfree(viewpoint);
}

/* Returns as describe_table_scans() does. `for_all` is a reason that holds for every table, or NULL. */
static const char *append_tables(const HeapTable *tables, int count, const char *for_all, StringInfo scans)
{
	const char *first_reason = for_all;
	uint64 chunks = 0;

	for (const HeapTable *table = tables; table < tables + count; table++) {
		const char *reason = for_all ? for_all : table_bypass(table->relation);
		TableScan scan = {.blocks = table->blocks};

		if (!reason && (chunks += chunks_covering(table->blocks)) > MAX_CACHED_CHUNKS)
			reason =
			    "one query can take at most 4,096 chunks of 255 MB from the cache, and a table has at least one";
		first_reason = first_reason ? first_reason : reason;
		scan.cached = !reason;
		appendBinaryStringInfo(scans, (char *)&scan, sizeof(scan));
		if (scan.cached) {
			append_table_key(table->relation, scans);
			append_column_keys(&table->columns, scans);
			append_map(table, scans);
		}
	}
	return first_reason;
}

/*
 * It takes two positions, with the maps between them. A block that the map proves may change before the second, so
 * new entries carry the first. One that the WAL proves must be good until the map was copied, so it is read up to
 * the second.
 */
const char *describe_table_scans(const HeapTable *tables, int count, Snapshot snapshot, StringInfo scans)
{
	const char *reason = query_bypass(snapshot);
	int start = scans->len;
	XLogRecPtr before_maps;
	Viewpoint *viewpoint;

	if (count == 0)
		return reason;
	if (reason)
		appendBinaryStringInfo(scans, (char *)&(Viewpoint){0}, sizeof(Viewpoint));
	else
		append_viewpoint(snapshot, scans);
	pause_for_test(PAUSE_AFTER_SNAPSHOT);
	before_maps = wal_position();
	pause_for_test(PAUSE_BEFORE_MAP_READ);
	reason = append_tables(tables, count, reason, scans);
	pause_for_test(PAUSE_AFTER_MAP_READ);
	viewpoint = (Viewpoint *)(scans->data + start);
	viewpoint->before_maps = before_maps;
	viewpoint->after_maps = wal_position();
	pause_for_test(PAUSE_BEFORE_PINNING);
	return reason;
}

void supply_wal_marks(JobClient *client)
{
	pause_for_test(PAUSE_BEFORE_WAL_READ);
	if (client->opened.wal_from == InvalidXLogRecPtr)
		return;
	wal_write_up_to(client->opened.wal_to);
	wal_send_marks(client->link, client->opened.wal_from, client->opened.wal_to);
	link_send(client->link, MESSAGE_SORT_AGAIN, NULL, 0);
	link_receive(client->link);
	client->opened = *(JobOpened *)link_body(client->link)->data;
}

/* A query ranks only the ids that no query has ranked before it, and leaves the result with the service. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/typcache.h"

#include "client/interner.h"
#include "executor/codings.h"
#include "types/orders.h"

typedef struct KeptRanks {
	MappedFile file;
	MemoryContextCallback on_reset;
} KeptRanks;

Coding begin_coding(const PlannedCoding *planned)
{
	StoredType stored = stored_column_type(planned->type, planned->modifier);

	return (Coding){*planned,
	                stored,
	                .has_ties = stored.encoding == ENCODING_FLOAT,
	                stored.scale,
	                .shown_scale = stored.scale,
	                .has_nan = true};
}

static RankRequest request_for(const PlannedCoding *planned, int source)
{
	const TypeCacheEntry *type = lookup_type_cache(planned->type, TYPECACHE_LT_OPR | TYPECACHE_EQ_OPR);
	Oid sort_operator = OidIsValid(type->lt_opr) ? type->lt_opr : type->eq_opr;

	return (RankRequest){planned->input, source, {sort_operator, planned->collation}};
}

/* A cursor's plan can be older than a change to a composite type. */
static void check_operators(const PlannedCoding *planned)
{
	if (!can_equate(planned->type, planned->collation) || has_order(planned->type) != planned->has_order)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("type %s has been altered since the query was planned", format_type_be(planned->type)));
}

static void unmap_ranks(void *file)
{
	mapped_file_close(file);
}

static void fetch_kept_ranks(Coding *coding, Link *link, RankRequest request)
{
	KeptRanks *kept = palloc(sizeof(KeptRanks));
	Ranked ranked;

	*kept = (KeptRanks){mapped_file_of_nothing(false), {unmap_ranks, &kept->file}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &kept->on_reset);
	link_send(link, MESSAGE_RANK, &request, sizeof(request));
	link_receive(link);
	ranked = *(Ranked *)link_body(link)->data;
	link_map_file(link, ranked.count * sizeof(uint32), false, &kept->file);
	coding->sorted = (uint32 *)kept->file.memory;
	coding->count = ranked.count;
	coding->has_ties = ranked.has_ties;
}

static void send_ranks(const Coding *coding, Link *link, RankRequest request)
{
	size_t bytes = coding->count * sizeof(uint32);
	char *body = MemoryContextAllocHuge(CurrentMemoryContext, sizeof(request) + bytes);

	memcpy(mempcpy(body, &request, sizeof(request)), coding->sorted, bytes);
	link_send(link, MESSAGE_RANK, body, sizeof(request) + bytes);
	pfree(body);
	link_receive(link);
}

void complete_coding(Coding *coding, JobClient *client, int source, IdMap maps[2])
{
	RankRequest request = request_for(&coding->planned, source);
	const DictionaryView *view;
	uint32 *tables = NULL;

	if (coding->planned.is_ranked)
		check_operators(&coding->planned);
	client_flush(client);
	if (coding->planned.is_ranked && client->link)
		fetch_kept_ranks(coding, client->link, request);
	view = client_dictionary(client, coding->planned.input, coding->count);
	coding->dictionary = &view->file;
	if (!coding->planned.is_ranked) {
		coding->count = view->count;
		return;
	}
	if (coding->count < view->count) {
		coding_rank(coding, view->count);
		if (client->link)
			send_ranks(coding, client->link, request);
	}
	if (client->local) {
		tables = MemoryContextAllocHuge(CurrentMemoryContext, rank_maps_bytes(coding->count, coding->has_ties));
		write_rank_maps(coding->sorted, coding->count, coding->has_ties, tables);
	}
	for (IdMap *map = maps; map < maps + 2; map++)
		attach_rank_map(map, tables, NULL, coding->count, coding->has_ties);
}

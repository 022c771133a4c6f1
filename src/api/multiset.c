/* See multiset.h. A hash table finds the members if the type can be hashed, and otherwise a red-black tree. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "common/hashfn.h"
#include "common/int.h"
#include "common/pg_prng.h"
#include "lib/rbtree.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "api/multiset.h"
#include "compat.h"

/* Small, since a query can have millions of groups. */
#define FIRST_CAPACITY 2
/* What fits PostgreSQL's largest value, rounded down. */
#define MAX_SERIALIZED_BYTES 1000000000

struct Multiset {
	TypeCacheEntry *operators;
	Oid collation;
	/* Without one of its own, a table that is filled in another's order piles its members up in one stretch. */
	uint32 hash_seed;
	size_t distinct;
	struct slots_hash *slots;
	RBTree *tree;
};

typedef struct Slot {
	Member *member;
	uint32 hash;
	char status;
} Slot;

typedef struct TreeNode {
	RBTNode links;
	Member *member;
} TreeNode;

static uint32 hash_member(Multiset *set, const Member *member)
{
	Datum hash = FunctionCall1Coll(&set->operators->hash_proc_finfo, set->collation, member->value);

	return murmurhash32(DatumGetUInt32(hash) ^ set->hash_seed);
}

static bool are_equal(Multiset *set, const Member *a, const Member *b)
{
	return DatumGetBool(FunctionCall2Coll(&set->operators->eq_opr_finfo, set->collation, a->value, b->value));
}

#define SH_PREFIX slots
#define SH_ELEMENT_TYPE Slot
#define SH_KEY_TYPE Member *
#define SH_KEY member
#define SH_HASH_KEY(table, key) hash_member((table)->private_data, key)
#define SH_EQUAL(table, a, b) are_equal((table)->private_data, a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, slot) ((slot)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static int compare_as_text(Oid type, Datum a, Datum b)
{
	Oid output;
	bool is_varlena;
	char *first;
	char *second;
	int order;

	getTypeOutputInfo(type, &output, &is_varlena);
	first = OidOutputFunctionCall(output, a);
	second = OidOutputFunctionCall(output, b);
	order = (int)strlen(first) - (int)strlen(second);
	if (order == 0)
		order = strcmp(first, second);
	pfree(first);
	pfree(second);
	return order;
}

int multiset_compare(const Multiset *set, const Member *a, const Member *b)
{
	CHECK_FOR_INTERRUPTS();
	if (!OidIsValid(set->operators->cmp_proc))
		return compare_as_text(set->operators->type_id, a->value, b->value);
	return DatumGetInt32(FunctionCall2Coll(&set->operators->cmp_proc_finfo, set->collation, a->value, b->value));
}

#define ST_SORT sort_members
#define ST_ELEMENT_TYPE MemberPointer
#define ST_COMPARE(a, b, set) multiset_compare(set, *(a), *(b))
#define ST_COMPARE_ARG_TYPE const Multiset
#define ST_SCOPE static
#define ST_DEFINE
typedef Member *MemberPointer;
#include "lib/sort_template.h"

void multiset_sort(const Multiset *set, Member **members, size_t count)
{
	sort_members(members, count, set);
}

static int compare_nodes(const RBTNode *a, const RBTNode *b, void *set)
{
	return multiset_compare(set, ((const TreeNode *)a)->member, ((const TreeNode *)b)->member);
}

static void keep_node(RBTNode *existing, const RBTNode *added, void *set) {}

static RBTNode *allocate_node(void *set)
{
	return MemoryContextAlloc(GetMemoryChunkContext(set), sizeof(TreeNode));
}

static void free_node(RBTNode *node, void *set)
{
	pfree(node);
}

TypeCacheEntry *multiset_operators(Oid type)
{
	TypeCacheEntry *operators = lookup_type_cache(
	    getBaseType(type), TYPECACHE_EQ_OPR_FINFO | TYPECACHE_CMP_PROC_FINFO | TYPECACHE_HASH_PROC_FINFO);

	return OidIsValid(operators->cmp_proc) || OidIsValid(operators->hash_proc) ? operators : NULL;
}

Multiset *multiset_create(MemoryContext context, TypeCacheEntry *operators, Oid collation)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	Multiset *set = palloc(sizeof(Multiset));

	*set = (Multiset){operators, collation, pg_prng_uint32(&pg_global_prng_state)};
	if (OidIsValid(operators->hash_proc))
		set->slots = slots_create(context, FIRST_CAPACITY, set);
	else
		set->tree = rbt_create(sizeof(TreeNode), compare_nodes, keep_node, allocate_node, free_node, set);
	MemoryContextSwitchTo(caller);
	return set;
}

/* Detoasts once, so that the type's functions need not at every call. */
static Member probe_for(const Multiset *set, Datum value)
{
	return (Member){set->operators->typlen == -1 ? PointerGetDatum(PG_DETOAST_DATUM(value)) : value};
}

static void free_value(const Multiset *set, Datum value)
{
	if (!set->operators->typbyval)
		pfree(DatumGetPointer(value));
}

Datum multiset_copy_value(const Multiset *set, const Member *member)
{
	return datumCopy(member->value, set->operators->typbyval, set->operators->typlen);
}

Member *multiset_add(Multiset *set, Datum value, int64 count)
{
	const TypeCacheEntry *type = set->operators;
	Member probe = probe_for(set, value);
	Member **place;
	MemoryContext caller;
	bool found;

	if (set->slots) {
		place = &slots_insert(set->slots, &probe, &found)->member;
	} else {
		bool is_new;

		place = &((TreeNode *)rbt_insert(set->tree, &(TreeNode){.member = &probe}.links, &is_new))->member;
		found = !is_new;
	}
	if (!found || !datumIsEqual((*place)->value, probe.value, type->typbyval, type->typlen)) {
		caller = MemoryContextSwitchTo(GetMemoryChunkContext(set));
		if (found)
			free_value(set, (*place)->value);
		else
			*place = palloc0(sizeof(Member));
		(*place)->value = multiset_copy_value(set, &probe);
		MemoryContextSwitchTo(caller);
	}
	set->distinct += !found;
	if (pg_add_s64_overflow((*place)->count, count, &(*place)->count))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE), errmsg("bigint out of range"));
	return *place;
}

static TreeNode *find_node(Multiset *set, Member *member)
{
	return (TreeNode *)rbt_find(set->tree, &(TreeNode){.member = member}.links);
}

Member *multiset_find(Multiset *set, Datum value)
{
	Member probe = probe_for(set, value);
	const Slot *slot = set->slots ? slots_lookup(set->slots, &probe) : NULL;
	const TreeNode *node = set->tree ? find_node(set, &probe) : NULL;

	return slot ? slot->member : node ? node->member : NULL;
}

void multiset_remove_one(Multiset *set, Member *member)
{
	TreeNode *node;

	if (--member->count > 0)
		return;
	node = set->tree ? find_node(set, member) : NULL;
	if (node && node->member == member)
		rbt_delete(set->tree, &node->links);
	else if (set->tree || !slots_delete(set->slots, member))
		elog(ERROR, "the operators of type %u contradict themselves", set->operators->type_id);
	set->distinct--;
	free_value(set, member->value);
	pfree(member);
}

size_t multiset_distinct(const Multiset *set)
{
	return set->distinct;
}

Member **multiset_members(const Multiset *set)
{
	Member **members = MemoryContextAllocHuge(CurrentMemoryContext, set->distinct * sizeof(Member *));
	slots_iterator slots = {0};
	RBTreeIterator nodes;

	if (set->slots)
		slots_start_iterate(set->slots, &slots);
	else
		rbt_begin_iterate(set->tree, LeftRightWalk, &nodes);
	for (size_t i = 0; i < set->distinct; i++) {
		CHECK_FOR_INTERRUPTS();
		members[i] =
		    set->slots ? slots_iterate(set->slots, &slots)->member : ((TreeNode *)rbt_iterate(&nodes))->member;
	}
	return members;
}

Multiset *multiset_merge(Multiset *set, const Multiset *other, MemoryContext context)
{
	Member **members = multiset_members(other);

	if (!set)
		set = multiset_create(context, other->operators, other->collation);
	for (size_t i = 0; i < other->distinct; i++) {
		CHECK_FOR_INTERRUPTS();
		multiset_add(set, members[i]->value, members[i]->count);
	}
	pfree(members);
	return set;
}

/*
 * A serialized multiset names its type and collation, which a combine function is not told. Citus reads it on
 * another server, where only built-in objects have the same OIDs, so any other collation goes by its name too.
 */
static void write_collation(StringInfo out, Oid collation)
{
	HeapTuple tuple;
	Form_pg_collation entry;

	pq_sendint32(out, collation);
	if (collation < FirstGenbkiObjectId)
		return;
	tuple = SearchSysCache1(COLLOID, ObjectIdGetDatum(collation));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for collation %u", collation);
	entry = (Form_pg_collation)GETSTRUCT(tuple);
	appendStringInfo(out, "%s%c%s%c", get_namespace_name(entry->collnamespace), 0, NameStr(entry->collname), 0);
	ReleaseSysCache(tuple);
}

static Oid read_collation(StringInfo in, bool is_local)
{
	Oid collation = pq_getmsgint(in, sizeof(Oid));
	char *schema;
	char *name;

	if (collation < FirstGenbkiObjectId)
		return collation;
	schema = pstrdup(pq_getmsgrawstring(in));
	name = pstrdup(pq_getmsgrawstring(in));
	return is_local ? collation : get_collation_oid(list_make2(makeString(schema), makeString(name)), false);
}

bytea *multiset_serialize(const Multiset *set)
{
	const TypeCacheEntry *type = set->operators;
	Member **members = multiset_members(set);
	StringInfoData out;

	pq_begintypsend(&out);
	pq_sendint32(&out, type->type_id);
	write_collation(&out, set->collation);
	for (size_t i = 0; i < set->distinct; i++) {
		size_t bytes = datumEstimateSpace(members[i]->value, false, type->typbyval, type->typlen);
		char *end;

		CHECK_FOR_INTERRUPTS();
		if (out.len + sizeof(int64) + bytes > MAX_SERIALIZED_BYTES)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			        errmsg("too many distinct values for a parallel aggregate"),
			        errdetail("A worker can pass on at most %d bytes for one group.", MAX_SERIALIZED_BYTES),
			        errhint("Set max_parallel_workers_per_gather to 0 for this query."));
		pq_sendint64(&out, members[i]->count);
		enlargeStringInfo(&out, (int)bytes);
		end = out.data + out.len;
		datumSerialize(members[i]->value, false, type->typbyval, type->typlen, &end);
		out.len += (int)bytes;
	}
	pfree(members);
	return pq_endtypsend(&out);
}

Multiset *multiset_deserialize(const bytea *serialized, bool is_local)
{
	StringInfoData in = {.data = (char *)VARDATA_ANY(serialized), .len = (int)VARSIZE_ANY_EXHDR(serialized)};
	Oid type = pq_getmsgint(&in, sizeof(Oid));
	Multiset *set;

	/* The values themselves may hold OIDs, as an enum's do. */
	if (!is_local && type >= FirstGenbkiObjectId)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("counts of a type that is not built in cannot be combined across servers"),
		        errhint("Cast the values to a built-in type."));
	set = multiset_create(CurrentMemoryContext, multiset_operators(type), read_collation(&in, is_local));
	while (in.cursor < in.len) {
		int64 count = pq_getmsgint64(&in);
		char *next = in.data + in.cursor;
		bool is_null;
		Datum value = datumRestore(&next, &is_null);

		CHECK_FOR_INTERRUPTS();
		in.cursor = (int)(next - in.data);
		multiset_add(set, value, count);
		free_value(set, value);
	}
	return set;
}

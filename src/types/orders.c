/* See orders.h. */
#include "postgres.h"

#include "access/nbtree.h"
#include "utils/typcache.h"

#include "types/orders.h"

static TypeCacheEntry *operators_of(Oid type)
{
	return lookup_type_cache(type, TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR | TYPECACHE_GT_OPR | TYPECACHE_HASH_PROC |
	                                   TYPECACHE_BTREE_OPFAMILY);
}

/* Without a collation, stock has its own error to raise, if it gets as far as comparing. */
bool can_equate(Oid type, Oid collation)
{
	const TypeCacheEntry *entry = operators_of(type);

	return stored_type(type).encoding != ENCODING_NONE && OidIsValid(entry->eq_opr) &&
	       (OidIsValid(entry->lt_opr) || OidIsValid(entry->hash_proc)) &&
	       (OidIsValid(collation) || !OidIsValid(entry->typcollation));
}

bool is_own_equality(Oid type, Oid operator_id)
{
	return OidIsValid(operator_id) && operator_id == operators_of(type)->eq_opr;
}

bool is_own_order(Oid type, Oid sort_operator, bool *descending)
{
	const TypeCacheEntry *entry = operators_of(type);

	*descending = sort_operator == entry->gt_opr;
	return OidIsValid(sort_operator) && (*descending || sort_operator == entry->lt_opr);
}

bool has_order(Oid type)
{
	return OidIsValid(operators_of(type)->lt_opr);
}

/* The support function is wrong for bpchar, whose padding is ignored, and in old catalogs for interval. */
bool has_spellings(Oid type, Oid collation)
{
	const TypeCacheEntry *entry = operators_of(type);
	Oid class_type = entry->btree_opintype;
	Oid equal_image;

	if (countable_width(type) > 0)
		return false;
	equal_image = get_opfamily_proc(entry->btree_opf, class_type, class_type, BTEQUALIMAGE_PROC);
	return !OidIsValid(equal_image) || class_type == BPCHAROID || class_type == INTERVALOID ||
	       !DatumGetBool(OidFunctionCall1Coll(equal_image, collation, ObjectIdGetDatum(class_type)));
}

/* See definitions.h. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "types/definitions.h"

typedef struct Definition {
	uint32 version;
	List *relations;
} Definition;

static void add_to_version(Definition *definition, uint32 fact)
{
	definition->version = murmurhash32(hash_combine(definition->version, fact));
}

static void add_type(Definition *definition, Oid type);

/* The xmin tells a field from one that was rolled back in the same place. */
static void add_fields(Definition *definition, Oid relation)
{
	HeapTuple tuple;

	definition->relations = list_append_unique_oid(definition->relations, relation);
	for (AttrNumber attnum = 1;
	     (tuple = SearchSysCache2(ATTNUM, ObjectIdGetDatum(relation), Int16GetDatum(attnum))); attnum++) {
		Oid type = ((Form_pg_attribute)GETSTRUCT(tuple))->atttypid; /* unset if it was dropped */

		add_to_version(definition, HeapTupleHeaderGetRawXmin(tuple->t_data));
		ReleaseSysCache(tuple);
		add_type(definition, type);
	}
}

static void add_type(Definition *definition, Oid type)
{
	check_stack_depth();
	add_to_version(definition, type);
	switch (get_typtype(type)) {
	case TYPTYPE_COMPOSITE:
		add_fields(definition, get_typ_typrelid(type));
		break;
	case TYPTYPE_DOMAIN:
		add_type(definition, getBaseType(type));
		break;
	case TYPTYPE_RANGE:
		add_type(definition, get_range_subtype(type));
		break;
	case TYPTYPE_MULTIRANGE:
		add_type(definition, get_multirange_range(type));
		break;
	default:
		if (type_is_array(type))
			add_type(definition, get_element_type(type));
	}
}

static Definition definition_of(Oid type)
{
	Definition definition = {0};

	add_type(&definition, type);
	return definition;
}

uint32 type_version(Oid type)
{
	return definition_of(type).version;
}

List *defining_relations(Oid type)
{
	return definition_of(type).relations;
}

/* See source.h. */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "api/operations.h"
#include "api/source.h"
#include "compat.h"
#include "types/integer_types.h"

/* As in PostgreSQL's own hints: at most this many edits, and no more than half of the name. */
#define MOST_EDITS 3

Relation open_source(FunctionCallInfo fcinfo)
{
	Relation source;
	char kind;

	require_argument(!PG_ARGISNULL(0), "source must not be null");
	source = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	if (!source)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("relation with OID %u does not exist", PG_GETARG_OID(0)));
	kind = source->rd_rel->relkind;
	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_VIEW &&
	    kind != RELKIND_MATVIEW && kind != RELKIND_FOREIGN_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("cannot count the rows of \"%s\"", RelationGetRelationName(source)),
		        errdetail_relkind_not_supported(kind));
	return source;
}

static const char *nearest_column(Relation source, const char *name)
{
	int length = (int)strnlen(name, NAMEDATALEN);
	int fewest = Min(MOST_EDITS, (length + 1) / 2) + 1;
	const char *nearest = NULL;

	for (int index = 0; length < NAMEDATALEN && index < RelationGetNumberOfAttributes(source); index++) {
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(source), index);
		const char *candidate = NameStr(column->attname);
		int edits = pg_strcasecmp(name, candidate) == 0
		                ? 0
		                : varstr_levenshtein(name, length, candidate, (int)strlen(candidate), 1, 1, 1, true);

		if (!column->attisdropped && edits < fewest) {
			fewest = edits;
			nearest = candidate;
		}
	}
	return nearest;
}

static AttrNumber find_column(Relation source, const char *name)
{
	AttrNumber attnum = get_attnum(RelationGetRelid(source), name);
	const char *nearest;
	List *parts;

	if (attnum == InvalidAttrNumber && SplitIdentifierString(pstrdup(name), '.', &parts) && list_length(parts) == 1)
		attnum = get_attnum(RelationGetRelid(source), linitial(parts));
	if (attnum != InvalidAttrNumber)
		return attnum;
	nearest = nearest_column(source, name);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
	        errmsg("column \"%s\" of relation \"%s\" does not exist", name, RelationGetRelationName(source)),
	        nearest ? errhint("Perhaps you meant the column \"%s\".", nearest) : 0);
}

SourceColumn *source_column(Relation source, NullableDatum name)
{
	SourceColumn *column = palloc0(sizeof(SourceColumn));
	AttrNumber attnum;

	require_argument(!name.isnull, "a column name must not be null");
	attnum = find_column(source, TextDatumGetCString(name.value));
	column->name = get_attname(RelationGetRelid(source), attnum, false);
	column->quoted_name = quote_identifier(column->name);
	column->declared_type = get_atttype(RelationGetRelid(source), attnum);
	column->type = getBaseType(column->declared_type);
	return column;
}

void count_by_element(SourceColumn *column)
{
	Oid element = get_element_type(column->type);

	column->is_array = OidIsValid(element);
	if (column->is_array)
		column->type = getBaseType(element);
}

char *quoted_name_of(Relation source)
{
	return quote_qualified_identifier(get_namespace_name(RelationGetNamespace(source)),
	                                  RelationGetRelationName(source));
}

typedef enum ListStyle {
	STORED_AS_NUMBERED,   /* k AS c0, v AS c1 */
	ELEMENTS_AS_NUMBERED, /* k AS c0, unnest(v) AS c1 */
	NUMBERED_ELEMENTS,    /* c0 AS c0, unnest(c1) AS c1 */
	COUNTS,               /* count(k), count(v) */
	POSITIONS             /* 1, 2 */
} ListStyle;

static char *column_list(List *columns, ListStyle style)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach (cell, columns) {
		const SourceColumn *column = lfirst(cell);
		int index = foreach_current_index(cell);
		const char *name = style == NUMBERED_ELEMENTS ? psprintf("c%d", index) : column->quoted_name;

		appendStringInfoString(&list, index ? ", " : "");
		if (style == POSITIONS)
			appendStringInfo(&list, "%d", index + 1);
		else if (style == COUNTS)
			appendStringInfo(&list, "pg_catalog.count(%s)", name);
		else if (column->is_array && style != STORED_AS_NUMBERED)
			appendStringInfo(&list, "pg_catalog.unnest(%s) AS c%d", name, index);
		else
			appendStringInfo(&list, "%s AS c%d", name, index);
	}
	return list.data;
}

static bool has_foreign_part(Relation source)
{
	ListCell *cell;

	foreach (cell, find_all_inheritors(RelationGetRelid(source), AccessShareLock, NULL))
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
			return true;
	return false;
}

char *counting_query(Relation source, List *columns)
{
	/* unnest() is not shipped, so shards count whole arrays. */
	if (((SourceColumn *)llast(columns))->is_array && has_foreign_part(source))
		return psprintf("SELECT %s, count FROM (SELECT %s, pg_catalog.count(*) FROM %s GROUP BY %s) arrays",
		                column_list(columns, NUMBERED_ELEMENTS), column_list(columns, STORED_AS_NUMBERED),
		                quoted_name_of(source), column_list(columns, POSITIONS));
	return psprintf("SELECT *, pg_catalog.count(*) FROM (SELECT %s FROM %s) source GROUP BY %s",
	                column_list(columns, ELEMENTS_AS_NUMBERED), quoted_name_of(source),
	                column_list(columns, POSITIONS));
}

char *loading_query(Relation source, List *columns)
{
	return psprintf("SELECT %s FROM %s", column_list(columns, COUNTS), quoted_name_of(source));
}

/* See plain_query.h. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "api/plain_query.h"

/* The pieces of a query, as SQL. */
typedef struct Pieces {
	const char *from;
	const char *key; /* the first of two columns */
	const char *value;
	const char *where; /* leaves out NULL and `ignore` */
	bool is_number;
} Pieces;

static bool can_be_ordered(Oid type)
{
	return OidIsValid(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr);
}

/* A type without an order, such as json, is counted by its text. */
static const char *ordered(const char *name, Oid type)
{
	return can_be_ordered(type) ? name : psprintf("%s::text", name);
}

static Pieces pieces_of(const Operation *operation, Relation source, List *columns)
{
	const SourceColumn *first = linitial(columns);
	const SourceColumn *last = llast(columns);
	Pieces pieces = {quoted_name_of(source), ordered(first->quoted_name, first->type)};
	const char *name = last->is_array ? "value" : last->quoted_name;

	if (last->is_array) {
		pieces.from =
		    psprintf("(SELECT %sunnest(%s) AS value FROM %s) elements",
		             first == last ? "" : psprintf("%s AS key, ", pieces.key), last->quoted_name, pieces.from);
		pieces.key = "key";
	}
	pieces.value = ordered(name, last->type);
	pieces.is_number = last->type == NUMERICOID || last->type == FLOAT4OID || last->type == FLOAT8OID;
	/* IS NOT NULL would also leave out a composite value that has a NULL field. */
	pieces.where = psprintf(type_is_rowtype(last->type) ? "%s IS DISTINCT FROM NULL" : "%s IS NOT NULL", name);
	if (operation->count.has_ignore)
		pieces.where = psprintf(pieces.is_number ? "%s AND %s <> %lld" : "%s AND %s::text <> '%lld'", pieces.where,
		                        name, (long long)operation->count.ignore);
	return pieces;
}

char *plain_value_counts(const Operation *operation, Relation source, List *columns)
{
	Pieces pieces = pieces_of(operation, source, columns);

	return psprintf("SELECT %s AS value, count(*) FROM %s WHERE %s GROUP BY 1 ORDER BY %s", pieces.value,
	                pieces.from, pieces.where,
	                operation->count.most_frequent_first
	                    ? psprintf("2 DESC, 1 LIMIT %lld", (long long)operation->count.limit)
	                    : "1");
}

/* Only numbers can be compared with lo and hi, or divided by width. Any other value has a bin of its own. */
char *plain_histogram(const Operation *operation, Relation source, List *columns)
{
	Pieces pieces = pieces_of(operation, source, columns);
	const TupleCount *bins = &operation->count;
	char *lo = bins->has_lo ? psprintf("%lld", (long long)bins->lo) : "min(value)";
	char *hi = operation->has_hi ? psprintf("%lld", (long long)bins->hi) : "max(value)";
	long long width = bins->width;

	if (!pieces.is_number)
		return psprintf("SELECT %s AS value, count(*), sum(count(*)) OVER (ORDER BY %s)::bigint AS cumulative "
		                "FROM %s WHERE %s GROUP BY 1 ORDER BY 1",
		                pieces.value, pieces.value, pieces.from, pieces.where);
	if (bins->has_lo)
		pieces.where = psprintf("%s AND %s >= %s", pieces.where, pieces.value, lo);
	if (operation->has_hi)
		pieces.where = psprintf("%s AND %s <= %s", pieces.where, pieces.value, hi);
	/* A float goes by way of its text, since the direct cast rounds it. */
	return psprintf(
	    "SELECT value, sum(n)::bigint AS count, sum(sum(n)) OVER (ORDER BY value)::bigint AS cumulative FROM ("
	    "WITH counts AS (SELECT %s::text::numeric AS value, count(*) AS n FROM %s WHERE %s GROUP BY %s), "
	    "bounds AS (SELECT %s::numeric AS lo, %s::numeric AS hi FROM counts GROUP BY ()) "
	    "SELECT lo + div(value - lo, %lld) * %lld AS value, n FROM counts, bounds%s) bins GROUP BY 1 ORDER BY 1",
	    pieces.value, pieces.from, pieces.where, pieces.value, lo, hi, width, width,
	    operation->is_dense ? psprintf(" UNION ALL SELECT generate_series(lo, hi, %lld), 0 FROM bounds", width)
	                        : "");
}

char *plain_grouped_distinct(const Operation *operation, Relation source, List *columns)
{
	Pieces pieces = pieces_of(operation, source, columns);

	return psprintf("SELECT %s AS key, %s AS value, count(*) FROM %s WHERE %s GROUP BY 1, 2 ORDER BY 1, 2",
	                pieces.key, pieces.value, pieces.from, pieces.where);
}

char *plain_segment_bounds(const Operation *operation, Relation source, List *columns)
{
	Pieces pieces = pieces_of(operation, source, columns);

	return psprintf("SELECT %s AS segment, %s AS value, sum(count(*)) OVER (ORDER BY %s, %s)::bigint AS run_end, "
	                "sum(count(*)) OVER (ORDER BY %s)::bigint AS segment_end FROM %s GROUP BY 1, 2 ORDER BY 1, 2",
	                pieces.key, pieces.value, pieces.key, pieces.value, pieces.key, pieces.from);
}

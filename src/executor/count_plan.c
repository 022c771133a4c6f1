#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/paths.h"

#include "compat.h"
#include "executor/count_plan.h"

Const *pack_private(const void *data, size_t bytes)
{
	bytea *packed = palloc(VARHDRSZ + bytes);

	SET_VARSIZE(packed, VARHDRSZ + bytes);
	memcpy(VARDATA(packed), data, bytes);
	return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(packed), false, false);
}

void *unpack_private(const List *custom_private, int place, size_t *bytes)
{
	const bytea *packed = (bytea *)DatumGetPointer(list_nth_node(Const, custom_private, place)->constvalue);
	size_t size = VARSIZE(packed) - VARHDRSZ;

	if (bytes)
		*bytes = size;
	return memcpy(palloc(size), VARDATA(packed), size);
}

int plan_row_bytes(const CountPlan *plan)
{
	int bytes = 0;

	for (int c = 0; c < plan->spec.columns; c++)
		bytes += plan->widths[c];
	return bytes;
}

double blocks_worth_workers(void)
{
	return 4.0 * min_parallel_table_scan_size;
}

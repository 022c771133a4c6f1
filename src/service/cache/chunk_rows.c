/* Copies rows into engine memory, measures their zones, and charges them to the budget. */
#include "service/cache/chunk_rows.h"

#include <stdlib.h>

#include "service/budget.h"
#include "service/service.h"

/* A zone has at least this many rows and fewer than twice as many, so about 64,000, unless its chunk has fewer. */
#define LEAST_ZONE_ROWS 45000

static size_t rows_size(uint32_t slots)
{
	return sizeof(ChunkRows) + (slots + 1) * sizeof(CachedBlock);
}

static uint32_t zone_count(const ChunkRows *rows)
{
	return ((rows->slots - 1) >> rows->zone_bits) + 1;
}

static uint32_t zone_first_row(const ChunkRows *rows, uint32_t zone)
{
	return rows->blocks[zone < zone_count(rows) ? zone << rows->zone_bits : rows->slots].first_row;
}

static void narrow_range(Vector *vector, ValueRange range)
{
	vector->range = range;
	if (!range.has_nulls)
		vector->nulls = NULL;
}

/* Zones without rows are measured too, so that slices and zones have the same numbers. */
static EngineStatus measure_zones(ChunkRows *rows, EngineCall *call)
{
	uint32_t zones = zone_count(rows);
	Vector *vectors = service_allocate(zones, sizeof(Vector));
	uint32_t *zone_rows = service_allocate(zones, sizeof(uint32_t));
	ValueRange whole = empty_range();
	EngineStatus status;

	for (uint32_t zone = 0; zone < zones; zone++) {
		vectors[zone] = vector_from_row(&rows->vector, zone_first_row(rows, zone));
		zone_rows[zone] = zone_first_row(rows, zone + 1) - zone_first_row(rows, zone);
	}
	status = service_engine->ops->measure(
	    service_engine, call, &(Input){.vectors = vectors, .slice_rows = zone_rows, .slices = zones, .columns = 1},
	    rows->zones);
	for (uint32_t zone = 0; zone < zones; zone++)
		merge_range(&whole, &rows->zones[zone]);
	narrow_range(&rows->vector, whole);
	free(zone_rows);
	free(vectors);
	return status;
}

/* False if there is no room. The vector's bytes are held here, and reserved when the engine allocates them. */
static bool charge(ChunkRows *rows, size_t value_bytes, size_t owner_bytes)
{
	size_t host_bytes = rows_size(rows->slots) + (rows->patched ? rows->slots * sizeof(uint32_t) : 0) +
	                    zone_count(rows) * sizeof(ValueRange) + owner_bytes;

	rows->bytes = value_bytes + host_bytes;
	rows->held = budget_hold(rows->bytes);
	if (rows->held && budget_reserve_bookkeeping(host_bytes))
		rows->host_bytes = host_bytes;
	return rows->host_bytes > 0;
}

ChunkRows *chunk_rows_create(uint32_t slots, bool is_patch)
{
	ChunkRows *rows = service_allocate(1, rows_size(slots));

	rows->references = 1;
	rows->slots = slots;
	rows->patched = is_patch ? service_allocate(slots, sizeof(uint32_t)) : NULL;
	return rows;
}

static bool covers(const ValueRange *range, const ValueRange *other)
{
	return range->min <= other->min && other->max <= range->max && range->has_nulls >= other->has_nulls;
}

EngineStatus chunk_rows_store(ChunkRows *rows, EngineCall *call, const Input *values, size_t owner_bytes,
                              const ChunkRows *base)
{
	uint64_t count = input_rows(values);
	ValueRange range = input_range(values, 0);
	EngineStatus status;
	void *memory;

	while (1U << rows->zone_bits < rows->slots &&
	       count << rows->zone_bits < (uint64_t)LEAST_ZONE_ROWS * rows->slots)
		rows->zone_bits++;
	if (!charge(rows, vector_bytes(&range, count), owner_bytes))
		return ENGINE_OUT_OF_MEMORY;
	if (count == 0)
		return ENGINE_OK;
	status = service_engine->ops->allocate(service_engine, call, rows->bytes - rows->host_bytes, &memory);
	if (status != ENGINE_OK)
		return status;
	rows->vector = vector_at(memory, &range, count);
	rows->zones = service_allocate(zone_count(rows), sizeof(ValueRange));
	status = service_engine->ops->concatenate(service_engine, call, values, &rows->vector);
	if (status != ENGINE_OK)
		return status;
	/* Beside a writer, each query makes a patch per chunk. One that widens no range is not worth a second call. */
	if (!base || !covers(&base->vector.range, &range))
		return measure_zones(rows, call);
	for (uint32_t zone = 0; zone < zone_count(rows); zone++)
		rows->zones[zone] = range;
	return ENGINE_OK;
}

ChunkRows *chunk_rows_share(ChunkRows *rows)
{
	if (rows)
		rows->references++;
	return rows;
}

void chunk_rows_release(ChunkRows *rows)
{
	if (!rows || --rows->references > 0)
		return;
	if (rows->vector.values)
		service_engine->ops->release(service_engine, rows->vector.values, rows->bytes - rows->host_bytes);
	budget_release_bookkeeping(rows->host_bytes);
	if (rows->held)
		budget_let_go(rows->bytes);
	free(rows->patched);
	free(rows->zones);
	free(rows);
}

ValueRange span_range(RowSpan span)
{
	const ChunkRows *rows = span.rows;
	ValueRange range = empty_range();

	if (!rows->zones)
		return range;
	/* The usual case, a whole chunk, takes no time: the vector's range is the union of all its zones. */
	if (span.first == 0 && span.end == rows->slots)
		return rows->vector.range;
	for (uint32_t zone = span.first >> rows->zone_bits; zone <= (span.end - 1) >> rows->zone_bits; zone++)
		merge_range(&range, &rows->zones[zone]);
	return range;
}

Vector span_vector(RowSpan span)
{
	Vector vector = vector_from_row(&span.rows->vector, span.rows->blocks[span.first].first_row);

	narrow_range(&vector, span_range(span));
	return vector;
}

/* Builds and frees cache entries, and charges them to the budget. */
#include "service/cache/entry.h"

#include <stdlib.h>
#include <string.h>

#include "service/budget.h"
#include "service/service.h"

/* A zone has at least this many rows and fewer than twice as many, so about 64,000, unless its chunk has fewer. */
#define LEAST_ZONE_ROWS 45000
/* Covers a column and a table in the store, their buckets in its indexes, and malloc's headers. */
#define STORE_BYTES_PER_ENTRY 512

static uint32_t words_for(uint32_t blocks)
{
	return (blocks + 63) / 64;
}

static size_t rows_size(uint32_t blocks)
{
	return sizeof(ChunkRows) + (blocks + 1) * sizeof(CachedBlock);
}

static size_t entry_size(const ChunkRows *rows)
{
	return sizeof(CacheEntry) + words_for(rows->block_count) * sizeof(uint64_t);
}

static uint32_t zone_count(const ChunkRows *rows)
{
	return ((rows->block_count - 1) >> rows->zone_bits) + 1;
}

static uint32_t zone_first_row(const ChunkRows *rows, uint32_t zone)
{
	return rows->blocks[zone < zone_count(rows) ? zone << rows->zone_bits : rows->block_count].first_row;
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
	rows->zones = service_allocate(zones, sizeof(ValueRange));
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
static bool charge(ChunkRows *rows, size_t value_bytes)
{
	size_t host_bytes = rows_size(rows->block_count) + zone_count(rows) * sizeof(ValueRange) + entry_size(rows) +
	                    STORE_BYTES_PER_ENTRY;

	rows->bytes = value_bytes + host_bytes;
	rows->held = budget_hold(rows->bytes);
	if (rows->held && budget_reserve_bookkeeping(host_bytes))
		rows->host_bytes = host_bytes;
	return rows->host_bytes > 0;
}

ChunkRows *chunk_rows_create(uint32_t blocks)
{
	ChunkRows *rows = service_allocate(1, rows_size(blocks));

	rows->references = 1;
	rows->block_count = blocks;
	return rows;
}

EngineStatus chunk_rows_store(ChunkRows *rows, EngineCall *call, const Input *values)
{
	uint64_t count = input_rows(values);
	ValueRange range = input_range(values, 0);
	EngineStatus status;
	void *memory;

	while (1U << rows->zone_bits < rows->block_count &&
	       count << rows->zone_bits < (uint64_t)LEAST_ZONE_ROWS * rows->block_count)
		rows->zone_bits++;
	if (!charge(rows, vector_bytes(&range, count)))
		return ENGINE_OUT_OF_MEMORY;
	if (count == 0)
		return ENGINE_OK;
	status = service_engine->ops->allocate(service_engine, call, rows->bytes - rows->host_bytes, &memory);
	if (status != ENGINE_OK)
		return status;
	rows->vector = vector_at(memory, &range, count);
	status = service_engine->ops->concatenate(service_engine, call, values, &rows->vector);
	return status == ENGINE_OK ? measure_zones(rows, call) : status;
}

void chunk_rows_release(ChunkRows *rows)
{
	if (--rows->references > 0)
		return;
	if (rows->vector.values)
		service_engine->ops->release(service_engine, rows->vector.values, rows->bytes - rows->host_bytes);
	budget_release_bookkeeping(rows->host_bytes);
	if (rows->held)
		budget_let_go(rows->bytes);
	free(rows->zones);
	free(rows);
}

CacheEntry *entry_create(ChunkRows *rows, uint64_t map_lsn, const BlockSet *proved)
{
	CacheEntry *entry = service_allocate(1, entry_size(rows));

	entry->references = 1;
	entry->map_lsn = map_lsn;
	entry->rows = rows;
	rows->references++;
	memcpy(entry->proved, proved->words, entry_size(rows) - sizeof(CacheEntry));
	for (uint32_t first, end = 0; (first = block_set_next(proved, end, true)) < CHUNK_BLOCKS;) {
		end = block_set_next(proved, first, false);
		entry->block_count += end - first;
		entry->row_count += entry_rows(entry, first, end);
	}
	return entry;
}

void entry_release(CacheEntry *entry)
{
	if (entry && --entry->references == 0) {
		chunk_rows_release(entry->rows);
		free(entry);
	}
}

void entry_intersect(const CacheEntry *entry, BlockSet *set)
{
	uint32_t words = entry ? words_for(entry->rows->block_count) : 0;

	for (uint32_t word = 0; word < words; word++)
		set->words[word] &= entry->proved[word];
	memset(set->words + words, 0, (BLOCK_SET_WORDS - words) * sizeof(uint64_t));
}

ValueRange entry_range(const CacheEntry *entry, uint32_t first, uint32_t end)
{
	const ChunkRows *rows = entry->rows;
	ValueRange range = empty_range();

	/* The usual case, a whole chunk, takes no time: the vector's range is the union of all its zones. */
	if (rows->zones && first == 0 && end == rows->block_count)
		return rows->vector.range;
	for (uint32_t zone = first >> rows->zone_bits; rows->zones && zone <= (end - 1) >> rows->zone_bits; zone++)
		merge_range(&range, &rows->zones[zone]);
	return range;
}

Vector entry_vector(const CacheEntry *entry, uint32_t first, uint32_t end)
{
	Vector vector = vector_from_row(&entry->rows->vector, entry->rows->blocks[first].first_row);

	narrow_range(&vector, entry_range(entry, first, end));
	return vector;
}

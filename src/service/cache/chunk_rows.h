/*
 * The rows of some blocks of one column, unfiltered and in block and line pointer order. They are immutable and
 * shared by reference. Each block has a *slot*. In an entry's base that is its number within the chunk; a patch has
 * slots only for the few blocks that it lists.
 */
#ifndef GPUCOUNT_SERVICE_CACHE_CHUNK_ROWS_H
#define GPUCOUNT_SERVICE_CACHE_CHUNK_ROWS_H

#include <stdatomic.h>

#include "engine/engine.h"

typedef struct CachedBlock {
	uint64_t lsn; /* of the heap page when its rows were copied */
	uint64_t xid; /* the newest that decided which rows those were; 0 if none did */
	uint32_t first_row;
} __attribute__((packed)) CachedBlock;

typedef struct ChunkRows {
	atomic_int references;
	Vector vector;     /* all zero in a column without values */
	size_t bytes;      /* charged to the budget: the vector's, and host_bytes */
	size_t host_bytes; /* this struct, its zones, and what its owner adds */
	bool held;         /* in the budget's sense: whenever their column is in use or steady */
	uint64_t newest_xid;
	uint32_t slots;
	uint32_t *patched; /* in a patch, each slot's block, in rising order; NULL in a base */
	/* A zone is 2^zone_bits slots, so the zones of any two bases nest. Each has the range of its rows. */
	int zone_bits;
	ValueRange *zones;
	CachedBlock blocks[]; /* one more than the slots, so that the next first_row ends a block */
} ChunkRows;

/* Rows with one reference, whose blocks the caller fills in before chunk_rows_store(). */
ChunkRows *chunk_rows_create(uint32_t slots, bool is_patch);
/*
 * Charges them to the budget, as held, with `owner_bytes` more, and copies in the values, if the column has any.
 * `base` is the one that a patch is for, and otherwise NULL.
 */
EngineStatus chunk_rows_store(ChunkRows *rows, EngineCall *call, const Input *values, size_t owner_bytes,
                              const ChunkRows *base);
/* These two pass over NULL. */
ChunkRows *chunk_rows_share(ChunkRows *rows);
void chunk_rows_release(ChunkRows *rows);

static inline uint32_t block_in_slot(const ChunkRows *rows, uint32_t slot)
{
	return rows->patched ? rows->patched[slot] : slot;
}

/* The slots from `first` up to `end`, whose rows lie side by side. */
typedef struct RowSpan {
	const ChunkRows *rows;
	uint32_t first;
	uint32_t end;
} RowSpan;

static inline uint32_t span_rows(RowSpan span)
{
	return span.rows->blocks[span.end].first_row - span.rows->blocks[span.first].first_row;
}

/* The union of the ranges of the zones that the span lies in. */
ValueRange span_range(RowSpan span);
/* Its values, with that range. */
Vector span_vector(RowSpan span);

#endif

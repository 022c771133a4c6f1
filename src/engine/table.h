/*
 * An engine's operations as steps from one table to the next, with their memory in an arena. After a failure every
 * step gives a table without rows or columns.
 */
#ifndef GPUCOUNT_ENGINE_TABLE_H
#define GPUCOUNT_ENGINE_TABLE_H

#include "engine/arena.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Table {
	Engine *engine; /* whose memory its vectors are in */
	Input input;
	const ValueRange *ranges; /* of each column */
	uint32_t rows;
} Table;

/* Borrows the input, which has at most ENGINE_MAX_ROWS. */
Table table_of_input(Arena *arena, const Input *input);
/* Borrows the vectors, which make its one slice. */
Table table_of_vectors(Arena *arena, Engine *engine, const Vector *vectors, int columns, uint32_t rows);

/*
 * The rows that pass a filter, in any order, with a further column for each derived expression. Columns keep their
 * numbers, but only those that are `kept` can be read; NULL keeps all. It may borrow from the source.
 */
Table table_select(Arena *arena, const Table *source, const Code *code, Expression filter, const bool *kept,
                   const Expression *derived, int derived_count);

/* The source's rows, with the computed columns put in after its first `inputs`. It borrows from the source. */
Table table_compute(Arena *arena, const Table *source, const Computation *computation, int inputs);

/* Sets the request's layout from the keys. */
Groups table_group(Arena *arena, const Table *source, const SortKey *keys, int key_count, GroupRequest request);

/* The first `keys` key columns, then an aggregate for each finisher, within the given ranges. It has one slice. */
Table table_unpack(Arena *arena, const Groups *groups, int keys, const Finisher *finishers,
                   const ValueRange *ranges, int finisher_count);

/* A copy of the first `limit` rows in an order in which none tie. It has one slice. */
Table table_order(Arena *arena, const Table *source, const SortKey *keys, int key_count, uint64_t limit);
/* For a table from table_order() that will only be read. */
Table table_to_host_if_small(Arena *arena, const Table *ordered);

/* Writes some rows of a table of one slice as program.h describes rows. It takes no engine memory. */
EngineStatus table_read(const Table *table, EngineCall *call, uint32_t first, uint32_t rows, int64_t *cells);

#ifdef __cplusplus
}
#endif

#endif

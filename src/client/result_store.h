/* The rows of one result, drained so that the engine never waits for a slow reader. They spill past work_mem. */
#ifndef GPUCOUNT_CLIENT_RESULT_STORE_H
#define GPUCOUNT_CLIENT_RESULT_STORE_H

#include "executor/tuptable.h"
#include "utils/tuplestore.h"

#include "program/program.h"

typedef struct ResultStore {
	Tuplestorestate *pages;
	TupleDesc page_description;
	MemoryContext context;
	int columns;
	uint64 rows;
} ResultStore;

typedef struct ResultReader {
	const int64 *row; /* NULL past the last; valid until the next advance */
	const int64 *page_end;
	ResultStore *store;
	TupleTableSlot *page;
	int read_pointer;
} ResultReader;

ResultStore *result_store_create(int columns);
void result_store_append(ResultStore *store, const int64 *cells, size_t rows);
void result_store_end(ResultStore *store);

/* Starts on the first row. A store can have several readers. */
void result_reader_begin(ResultReader *reader, ResultStore *store);
void result_reader_rewind(ResultReader *reader);
void result_reader_next_page(ResultReader *reader);

static inline bool result_is_null(const ResultReader *reader, int column)
{
	return row_is_null(reader->row, reader->store->columns, column);
}

static inline void result_reader_advance(ResultReader *reader)
{
	reader->row += row_cells(reader->store->columns);
	if (reader->row == reader->page_end)
		result_reader_next_page(reader);
}

#endif

/* Keeps pages of rows in a tuplestore, which does the spilling. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"

#include "client/result_store.h"
#include "compat.h"

/* A tuple holds a whole page of rows, as one bytea, which spares forming a tuple for each row. */
typedef struct ResultPage {
	int32 varlena_header;
	uint32 rows;
	int64 cells[FLEXIBLE_ARRAY_MEMBER];
} ResultPage;

ResultStore *result_store_create(int columns)
{
	ResultStore *store = palloc0(sizeof(ResultStore));

	store->columns = columns;
	store->context = CurrentMemoryContext;
	store->pages = tuplestore_begin_heap(false, false, work_mem);
	store->page_description = CreateTemplateTupleDesc(1);
	TupleDescInitBuiltinEntry(store->page_description, 1, "page", TEXTOID, -1, 0);
	return store;
}

void result_store_append(ResultStore *store, const int64 *cells, size_t rows)
{
	size_t bytes = rows * row_cells(store->columns) * sizeof(int64);
	/* Too long for a short header, which would misalign the cells. */
	size_t size = Max(offsetof(ResultPage, cells) + bytes, 2 * VARATT_SHORT_MAX);
	ResultPage *page = palloc0(size);

	SET_VARSIZE(page, size);
	page->rows = rows;
	memcpy(page->cells, cells, bytes);
	tuplestore_putvalues(store->pages, store->page_description, &(Datum){PointerGetDatum(page)}, &(bool){false});
	store->rows += rows;
	pfree(page);
}

void result_store_end(ResultStore *store)
{
	tuplestore_end(store->pages);
}

void result_reader_begin(ResultReader *reader, ResultStore *store)
{
	MemoryContext caller = MemoryContextSwitchTo(store->context);

	reader->store = store;
	reader->page = MakeSingleTupleTableSlot(store->page_description, &TTSOpsMinimalTuple);
	/* A new pointer starts where pointer 0 is, and that one never moves. */
	reader->read_pointer = tuplestore_alloc_read_pointer(store->pages, EXEC_FLAG_REWIND);
	MemoryContextSwitchTo(caller);
	result_reader_next_page(reader);
}

void result_reader_rewind(ResultReader *reader)
{
	tuplestore_select_read_pointer(reader->store->pages, reader->read_pointer);
	tuplestore_rescan(reader->store->pages);
	result_reader_next_page(reader);
}

void result_reader_next_page(ResultReader *reader)
{
	ResultStore *store = reader->store;
	MemoryContext caller = MemoryContextSwitchTo(store->context);

	CHECK_FOR_INTERRUPTS();
	reader->row = NULL;
	tuplestore_select_read_pointer(store->pages, reader->read_pointer);
	if (tuplestore_gettupleslot(store->pages, true, false, reader->page)) {
		bool is_null;
		const ResultPage *page = (ResultPage *)DatumGetPointer(slot_getattr(reader->page, 1, &is_null));

		reader->row = page->cells;
		reader->page_end = page->cells + (size_t)page->rows * row_cells(store->columns);
	}
	MemoryContextSwitchTo(caller);
}

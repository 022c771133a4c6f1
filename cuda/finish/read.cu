/* Decodes finished rows into pinned host memory, a thread per cell so that the writes over the bus are whole. */
#include "strategies/strategies.cuh"

static void decode_table(const Run &run, uint32_t first, uint32_t rows, int64_t *cells)
{
	TableView table = run.table.view();
	KeyLayout layout = run.layout();
	uint32_t width = result_cells(&run.request);

	for_each_index(rows * width, [=] __device__(uint32_t cell) {
		uint32_t row = first + cell / width;
		int measure = int(cell % width) - RESULT_TUPLE_CELL - layout.columns;

		cells[cell] = measure >= 0 ? table.measure(row, measure) : key_cell(&layout, table.key(row), cell % width);
	});
}

static void decode_stretch_ends(const Run &run, uint32_t first, uint32_t rows, int64_t *cells)
{
	const uint32_t *ends = &run.stretch_ends.get()[first].x;

	for_each_index(2 * rows, [=] __device__(uint32_t cell) { cells[cell] = ends[cell]; });
}

void read_rows(const Run &run, uint64_t first, size_t rows, int64_t *cells)
{
	size_t width = result_cells(&run.request);
	int64_t *page = run.workspace->host->cells;

	if (!run.only_row.empty()) {
		std::copy_n(run.only_row.begin(), rows * width, cells);
		return;
	}
	for (size_t done = 0; done < rows; done += HostPage::CELLS / width) {
		size_t piece = std::min(rows - done, HostPage::CELLS / width);

		(run.request.finisher == FINISH_STRETCH_ENDS ? decode_stretch_ends : decode_table)(run, first + done, piece,
		                                                                                   page);
		CUDA(cudaStreamSynchronize(STREAM));
		std::copy_n(page, piece * width, cells + done * width);
	}
}

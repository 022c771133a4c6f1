/* order(): sorts each row's key with its number, and then gathers the columns. */
#include <stdlib.h>

#include "engine/cpu/work.h"

static int compare_prefixes(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void keep_candidates(CpuWork *work, TopSample sample, uint32_t wanted)
{
	Records *records = &work->records;
	uint64_t *prefixes = work_allocate(work, sample.rows * sizeof(uint64_t));
	size_t kept = 0;

	if (!prefixes)
		return;
	for (size_t s = 0; s < sample.rows; s++)
		prefixes[s] = key_prefix(&sample, record_key(records, s * records->rows / sample.rows));
	qsort(prefixes, sample.rows, sizeof(uint64_t), compare_prefixes);
	for (size_t row = 0; row < records->rows; row++)
		if (key_prefix(&sample, record_key(records, row)) <= prefixes[wanted - 1])
			copy_record(record_at(records, kept++), record_at(records, row), records->stride);
	records->rows = kept;
}

static void gather_share(CpuWork *work, int thread, void *context)
{
	const Vector *targets = context;
	const Input *input = work->input;
	size_t end = work_share(work, work->records.rows, thread + 1);

	for (size_t row = work_share(work, work->records.rows, thread);
	     row < end && !work_should_stop_at(work, thread, row); row++) {
		size_t offset = record_at(&work->records, row)[work->layout.words];
		size_t slice = 0;

		/* These come from select(), so there is at most a slice for each thread. */
		while (offset >= input->slice_rows[slice])
			offset -= input->slice_rows[slice++];
		for (int c = 0; c < input->columns; c++) {
			const Vector *source = input_vector(input, slice, c);

			vector_set(&targets[c], row, vector_get(source, offset), vector_is_null(source, offset));
		}
	}
}

void order_rows(CpuWork *work, uint32_t rows, const Vector *targets)
{
	TopSample sample = top_sample_for(&work->layout, work->rows, rows);

	if (!write_row_keys(work))
		return;
	if (sample.rows > 0)
		keep_candidates(work, sample, rows);
	/* Each pass of the sort would start its threads anew. */
	if (work->records.rows < work->rows / 16)
		work->threads = 1;
	if (!sort_records(work))
		return;
	work->records.rows = rows;
	work_parallel(work, gather_share, (void *)targets);
}

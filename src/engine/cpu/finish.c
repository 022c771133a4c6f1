/* The finishers: each turns run->table into the rows that the request asked for. */
#include <string.h>

#include "engine/cpu/run.h"

static uint64_t *measures_of(const Run *run, const Table *table, size_t row)
{
	return table_record(table, row) + run->layout.words;
}

static bool value_is_null(const Run *run, size_t row)
{
	return field_is_null(value_field(&run->layout), table_key(&run->table, row));
}

static void apply_filter(Run *run)
{
	Table *table = &run->table;
	size_t kept = 0;

	for (size_t row = 0; row < table->rows && !run_should_stop_at(run, 0, row); row++)
		if (key_passes_filter(&run->layout, &run->request.filter, table_key(table, row)))
			copy_record(table_record(table, kept++), table_record(table, row), table->stride);
	table->rows = kept;
}

/* An edge can lie below the least value, so the keys are laid out again from the first bin's edge. */
static void merge_into_bins(Run *run)
{
	Table *table = &run->table;
	KeyField field = run->layout.fields[0];
	const Binning *bins = &run->request.bins;
	int64_t origin = bins->has_origin ? bins->origin : field_value(&field, table_key(table, 0));

	run->layout.fields[0] = whole_word_field(origin);
	for (size_t row = 0; row < table->rows && !run_should_stop_at(run, 0, row); row++) {
		int64_t edge = bin_edge(origin, bins->width, field_value(&field, table_key(table, row)));

		table_record(table, row)[0] = field_code(&run->layout.fields[0], edge);
	}
	merge_equal_neighbours(run);
}

/* Summarizes the group that starts at `first`, and returns where the next one starts. */
static size_t summarize_group(Run *run, size_t first, Totals *summary, size_t *mode)
{
	const Table *table = &run->table;
	KeyField field = *value_field(&run->layout);
	bool grouped = run->layout.columns > 1;
	Totals totals = empty_totals();
	size_t best = first;
	size_t row = first;

	for (; row < table->rows && !run_should_stop_at(run, 0, row); row++) {
		KeyRef key = table_key(table, row);
		uint64_t count = *measures_of(run, table, row);
		bool is_null = field_is_null(&field, key);

		if (grouped && !keys_share_group(&run->layout, table_key(table, first), key))
			break;
		/* Within a group, word 0 orders the values. */
		if (!is_null && count >= totals.mode_count &&
		    (count > totals.mode_count || key.words[0] < table_record(table, best)[0]))
			best = row;
		totals_add(&totals, field_value(&field, key), is_null, count);
	}
	*summary = totals;
	*mode = best;
	return row;
}

static size_t count_groups(Run *run)
{
	const Table *table = &run->table;
	size_t groups = 1;

	if (run->layout.columns > 1)
		for (size_t row = 1; row < table->rows; row++)
			groups += !keys_share_group(&run->layout, table_key(table, row - 1), table_key(table, row));
	return groups;
}

static void summarize(Run *run)
{
	Table summary;

	if (!run_allocate_table(run, &summary, count_groups(run), MEASURE_COUNT))
		return;
	for (size_t first = 0; first < run->table.rows && !run->stop; summary.rows++) {
		Totals totals;
		size_t mode;

		first = summarize_group(run, first, &totals, &mode);
		memcpy(measures_of(run, &summary, summary.rows), &totals, sizeof(totals));
		memcpy(table_record(&summary, summary.rows), table_record(&run->table, mode),
		       run->layout.words * sizeof(uint64_t));
	}
	run->table = summary;
}

static void keep_modes(Run *run)
{
	Table *table = &run->table;
	size_t kept = 0;

	for (size_t row = 0; row < table->rows && !run->stop;) {
		Totals totals;
		size_t mode;

		for (size_t end = summarize_group(run, row, &totals, &mode); row < end; row++)
			if (value_is_null(run, row) || *measures_of(run, table, row) == totals.mode_count)
				copy_record(table_record(table, kept++), table_record(table, row), table->stride);
	}
	table->rows = kept;
}

static inline bool ranks_before(const Run *run, size_t a, size_t b)
{
	int order =
	    compare_ranks(&run->request.ranking, measures_of(run, &run->table, a), measures_of(run, &run->table, b));

	if (order != 0)
		return order < 0;
	return compare_keys(table_record(&run->table, a), table_record(&run->table, b), run->layout.words) < 0;
}

/* Sinks `row` from `hole` in a heap whose root ranks last. */
static void sift_down(const Run *run, uint32_t *heap, size_t size, size_t hole, uint32_t row)
{
	for (size_t child; (child = 2 * hole + 1) < size; hole = child) {
		if (child + 1 < size && ranks_before(run, heap[child], heap[child + 1]))
			child++;
		if (!ranks_before(run, row, heap[child]))
			break;
		heap[hole] = heap[child];
	}
	heap[hole] = row;
}

static void rank(Run *run)
{
	const Table *table = &run->table;
	size_t size = run->request.limit < table->rows ? run->request.limit : table->rows;
	uint32_t *heap = run_allocate(run, size * sizeof(uint32_t));
	Table ranked;

	if (!run_allocate_table(run, &ranked, size, table->stride - run->layout.words))
		return;
	ranked.rows = size;
	for (size_t row = size; row-- > 0 && !run_should_stop_at(run, 0, row);)
		sift_down(run, heap, size, row, row);
	for (size_t row = size; size && row < table->rows && !run->stop && !run_should_stop_at(run, 0, row); row++)
		if (ranks_before(run, row, heap[0]))
			sift_down(run, heap, size, 0, row);
	while (size-- > 0 && !run->stop && !run_should_stop_at(run, 0, size)) {
		copy_record(table_record(&ranked, size), table_record(table, heap[0]), table->stride);
		sift_down(run, heap, size, 0, heap[size]);
	}
	run->table = ranked;
}

void finish_table(Run *run)
{
	const CountRequest *request = &run->request;

	if (request->filter.active)
		apply_filter(run);
	if (run->table.rows == 0 || run->status != ENGINE_OK)
		return;

	if (request->finisher == FINISH_SUMMARY) {
		bool summarized = run->table.stride == run->layout.words + MEASURE_COUNT;

		if (!summarized && (request->columns == 1 || sort_table(run, true)))
			summarize(run);
	} else if (request->finisher == FINISH_MODES) {
		if (sort_table(run, false))
			keep_modes(run);
	} else if (request->finisher == FINISH_BINS) {
		if (sort_table(run, false))
			merge_into_bins(run);
	} else if (!request->ranking.active)
		sort_table(run, false);

	if (request->ranking.active && run->status == ENGINE_OK)
		rank(run);
}

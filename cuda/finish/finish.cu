/* The finishers: each turns run.table into the rows that the request asked for, on the device. */
#include "finish/table.cuh"

/* A lane keeps totals for as long as its rows stay in one group, so large groups cost few atomics. */
constexpr uint32_t SUMMARY_ROWS_PER_LANE = 32;

static void apply_filter(Run &run)
{
	TableView table = run.table.view();
	KeyLayout layout = run.layout();
	ValueFilter filter = run.request.filter;

	keep_rows(run, [=] __device__(uint32_t row) { return key_passes_filter(&layout, &filter, table.key(row)); });
}

/* An edge can lie below the least value, so the keys are laid out again from the first bin's edge. */
static void merge_into_bins(Run &run)
{
	TableView table = run.table.view();
	KeyField field = run.layout().fields[0];
	int64_t origin = run.request.bins.origin;
	int64_t width = run.request.bins.width;

	if (!run.request.bins.has_origin) {
		uint64_t least;

		run.download(&least, table.keys, sizeof(least));
		origin = field_value(&field, {&least, 0});
	}
	KeyField edges = run.source.layout.fields[0] = whole_word_field(origin);

	for_each_index(run.table.rows, [=] __device__(uint32_t row) {
		table.word(row, 0) = field_code(&edges, bin_edge(origin, width, field_value(&field, table.key(row))));
	});
	merge_equal_neighbours(run);
}

/* The table's rows, each beside the totals of its group. */
struct GroupsView {
	TableView table;
	TableView summary;
	KeyField value;
	const uint64_t *of_row;

	__device__ bool is_null(uint32_t row) const { return field_is_null(&value, table.key(row)); }
	/* A group's NULL counts as its mode if it has no other. */
	__device__ bool is_mode(uint32_t row) const
	{
		return summary.totals(of_row[row]).mode_count == (is_null(row) ? 0 : table.measure(row));
	}
};

struct Groups {
	Buffer<uint64_t> of_row;
	Table summary; /* without keys as yet */

	GroupsView view(const Run &run) const
	{
		return {run.table.view(), summary.view(), *value_field(&run.layout()), of_row.get()};
	}
};

static __global__ void totals_kernel(TableView table, uint32_t rows, KeyField value, const uint64_t *group_of_row,
                                     TableView summary, unsigned wanted)
{
	uint32_t warp = (blockIdx.x * blockDim.x + threadIdx.x) / WARP_THREADS;
	uint32_t first = warp * WARP_THREADS * SUMMARY_ROWS_PER_LANE;
	uint32_t end = min(first + WARP_THREADS * SUMMARY_ROWS_PER_LANE, rows);
	Totals totals = empty_totals();

	if (first >= rows)
		return;
	uint32_t group = group_of_row[first];

	for (uint32_t row = first + lane_index(); row < end; row += WARP_THREADS) {
		if (group_of_row[row] != group) {
			if (totals.rows)
				atomic_merge(&summary.totals(group), totals, wanted);
			totals = empty_totals();
			group = group_of_row[row];
		}
		totals_add(&totals, field_value(&value, table.key(row)), field_is_null(&value, table.key(row)),
		           table.measure(row));
	}
	if (__all_sync(WHOLE_WARP, group == __shfl_sync(WHOLE_WARP, group, 0))) {
		for (int distance = WARP_THREADS / 2; distance > 0; distance /= 2) {
			Totals other = shuffle_across(totals, distance);

			totals_merge(&totals, &other);
		}
		if (lane_index() > 0)
			return;
	}
	if (totals.rows)
		atomic_merge(&summary.totals(group), totals, wanted);
}

static Groups total_groups(Run &run)
{
	TableView table = run.table.view();
	KeyLayout layout = run.layout();
	uint32_t rows = run.table.rows;
	Groups groups = {Buffer<uint64_t>(run.device, rows), {}};
	uint64_t *group_of_row = groups.of_row.get();
	uint64_t last_group = 0;

	for_each_index(rows, [=] __device__(uint32_t row) {
		group_of_row[row] = row > 0 && !keys_share_group(&layout, table.key(row - 1), table.key(row));
	});
	if (layout.columns > 1) {
		inclusive_sum(run, group_of_row, rows);
		run.download(&last_group, group_of_row + rows - 1, sizeof(last_group));
	}
	groups.summary = Table(run.device, last_group + 1, table.words, MEASURE_COUNT);
	groups.summary.sorted = true;
	TableView summary = groups.summary.view();

	for_each_index(summary.capacity, [=] __device__(uint32_t group) {
		summary.totals(group) = empty_totals();
		summary.word(group, 0) = UINT64_MAX;
	});
	totals_kernel<<<divide_up(rows, 256 * SUMMARY_ROWS_PER_LANE), 256, 0, STREAM>>>(
	    table, rows, *value_field(&layout), group_of_row, summary, run.request.wanted);
	CUDA(cudaGetLastError());
	return groups;
}

static void summarize(Run &run)
{
	Groups totalled = total_groups(run);
	GroupsView groups = totalled.view(run);

	/* Word 0 of a summary's key first holds the number of its mode's row: the first of ties. */
	for_each_index(run.table.rows, [=] __device__(uint32_t row) {
		uint64_t group = groups.of_row[row];

		if (groups.is_mode(row) && !(row > 0 && groups.of_row[row - 1] == group && groups.is_mode(row - 1)))
			atomicMin(atomic_pointer(&groups.summary.word(group, 0)), row);
	});
	for_each_index(groups.summary.capacity, [=] __device__(uint32_t group) {
		uint32_t row = groups.summary.word(group, 0);

		for (int word = 0; word < groups.table.words; word++)
			groups.summary.word(group, word) = groups.table.word(row, word);
	});
	run.table = std::move(totalled.summary);
}

static void keep_modes(Run &run)
{
	Groups totalled = total_groups(run);
	GroupsView groups = totalled.view(run);

	keep_rows(run, [=] __device__(uint32_t row) { return groups.is_null(row) || groups.is_mode(row); });
}

/* The table is in key order and each sort is stable, which breaks ties as asked. */
static void rank(Run &run)
{
	TableView table = run.table.view();
	Ranking ranking = run.request.ranking;
	bool is_count = ranking.measure <= MEASURE_MODE_COUNT;
	int bits[RANK_WORDS] = {is_count && !run.input->weighted ? bits_needed(run.input_rows()) : 64,
	                        ranking.measure == MEASURE_SUM_LOW ? 64 : 0, is_count ? 0 : 1};
	Buffer<uint64_t> order = row_numbers(run);

	for (int word = 0; word < RANK_WORDS; word++)
		if (bits[word] > 0)
			sort_rows_by(run, order, bits[word],
			             [=] __device__(uint32_t row) { return rank_word(&ranking, &table.measure(row), word); });
	take_rows(run, order.get(), std::min<uint64_t>(run.table.rows, run.request.limit));
}

void finish_table(Run &run)
{
	const CountRequest &request = run.request;

	if (request.filter.active && !run.table.filtered)
		apply_filter(run);
	if (run.table.rows == 0)
		return;
	sort_table(run);
	if (request.finisher == FINISH_SUMMARY && run.table.measure_count == 1)
		summarize(run);
	else if (request.finisher == FINISH_MODES)
		keep_modes(run);
	else if (request.finisher == FINISH_BINS)
		merge_into_bins(run);
	if (request.ranking.active)
		rank(run);
}

#include "strategies/sink.cuh"
#include "finish/table.cuh"

static bool needs_only_leader(const CountRequest &request)
{
	return request.columns == 1 && wants_only(&request, ALL_MEASURES & ~ARITHMETIC_MEASURES);
}

static bool needs_only_top(const CountRequest &request)
{
	return request.finisher == FINISH_TUPLES && request.ranking.active && !request.ranking.ascending &&
	       request.limit > 0 && request.limit <= ENGINE_MAX_ROWS;
}

bool sink_output_needs_sorting(const CountRequest &request)
{
	return !needs_only_leader(request) && !needs_only_top(request);
}

SinkTarget open_sink(Run &run, uint64_t most_keys)
{
	if (!needs_only_leader(run.request))
		run.table = Table(run.device, std::min<uint64_t>(most_keys, run.input_rows()), 1, 1);
	return {*value_field(&run.layout()),
	        run.request.filter,
	        run.table.keys.get(),
	        run.table.measures.get(),
	        needs_only_top(run.request) ? uint32_t(run.request.limit) : 0,
	        run.workspace->control.get(),
	        &run.outcome()};
}

static void decode_leader(Run &run, const Leader &leader)
{
	uint64_t key = leader.distinct ? leader.mode_key : field_encode(value_field(&run.layout()), 0, 0, true);
	Totals totals = {
	    uint64_t(leader.rows) + leader.null_rows, leader.rows, leader.distinct, leader.mode_count, 0, 0, 0, 0};

	if (totals.rows == 0 && run.request.filter.active)
		return;
	run.only_row.resize(result_cells(&run.request));
	key_decode(&run.layout(), {&key, 0}, run.only_row.data());
	memcpy(&run.only_row[RESULT_TUPLE_CELL + 1], &totals, sizeof(totals));
}

static void drop_counts_below(Run &run, uint32_t floor)
{
	TableView table = run.table.view();

	keep_rows(run, [=] __device__(uint32_t row) { return table.measure(row) >= floor; });
}

Attempt close_sink(Run &run, const SinkTarget &target)
{
	run.wait();
	Outcome outcome = run.outcome();

	if (outcome.overflowed)
		return Attempt::OVERFLOWED;
	run.table.rows = outcome.table_rows;
	run.table.filtered = true;
	if (!target.keys)
		decode_leader(run, outcome.leader);
	else if (outcome.count_floor > 1 && run.table.rows > LEAST_BLOCK_ROWS / 4)
		drop_counts_below(run, outcome.count_floor);
	return Attempt::COUNTED;
}

/* The host's side of sink.cuh. */
#include "finish/group_table.cuh"
#include "strategies/sink.cuh"

SinkTarget open_sink(GpuWork &work, uint64_t most_keys)
{
	if (work.request.summary == SUMMARY_NONE || work.layout.columns > 1)
		work.table = GroupTable(work.device, std::min<uint64_t>(most_keys, work.input_rows()), 1, 1);
	return {
	    *value_field(&work.layout), work.request.ignored,          work.table.keys.get(), work.table.cells.get(),
	    work.request.top,           work.workspace->control.get(), &work.outcome()};
}

static void drop_counts_below(GpuWork &work, uint32_t floor)
{
	GroupsView table = work.table.view();

	keep_rows(work, [=] __device__(uint32_t row) { return table.cell(row) >= floor; });
}

Attempt close_sink(GpuWork &work, const SinkTarget &target)
{
	work.wait();
	Outcome outcome = work.outcome();

	if (outcome.overflowed)
		return Attempt::OVERFLOWED;
	work.table.rows = outcome.table_rows;
	work.table.lacks_ignored = true;
	if (!target.keys)
		work.only_summary = outcome.summary;
	else if (outcome.count_floor > 1 && work.table.rows > MOST_HOST_GROUPS)
		drop_counts_below(work, outcome.count_floor);
	return Attempt::COUNTED;
}

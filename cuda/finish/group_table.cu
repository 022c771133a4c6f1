/* Picks rows of a table of groups, and hands the table over or unpacks it. */
#include <cub/device/device_select.cuh>
#include <thrust/iterator/counting_iterator.h>

#include "finish/group_table.cuh"

RowList flagged_rows(GpuWork &work, const uint8_t *flags, uint32_t count)
{
	Buffer<uint32_t> rows(work.device, count);

	run_cub(work.device, [&](void *storage, size_t &bytes) {
		return cub::DeviceSelect::Flagged(storage, bytes, thrust::counting_iterator<uint32_t>(0), flags, rows.get(),
		                                  &work.outcome().table_rows, count, STREAM);
	});
	work.wait();
	return {std::move(rows), work.outcome().table_rows};
}

void take_rows(GpuWork &work, const uint32_t *rows, uint32_t count)
{
	GroupTable &table = work.table;
	GroupTable taken(work.device, count, table.words, table.cell_count);
	GroupsView from = table.view();
	GroupsView to = taken.view();

	for_each_index(count, [=] __device__(uint32_t row) {
		for (int word = 0; word < to.words; word++)
			to.word(row, word) = from.word(rows[row], word);
		for (int cell = 0; cell < to.cell_count; cell++)
			to.cell(row, cell) = from.cell(rows[row], cell);
	});
	table.keys = std::move(taken.keys);
	table.cells = std::move(taken.cells);
	table.rows = table.capacity = count;
}

void start_dense_table(GpuWork &work, uint32_t rows, int key_shift, int cells)
{
	work.table = GroupTable(work.device, rows, 1, cells);
	work.table.sorted = work.table.has_empty_rows = true;
	uint64_t *keys = work.table.keys.get();

	CUDA(cudaMemsetAsync(work.table.cells.get(), 0, size_t(rows) * cells * sizeof(uint64_t), STREAM));
	for_each_index(rows, [=] __device__(uint32_t row) { keys[row] = row ? uint64_t(row) << key_shift : 0; });
}

static Groups host_groups(GpuWork &work, uint32_t rows, int cells)
{
	Groups groups;

	if (EngineStatus status = groups_on_host(&work.device, work.call, work.layout, rows, cells, &groups))
		throw Failure{status};
	return groups;
}

static Groups groups_of_summary(GpuWork &work, const ValueSummary &summary)
{
	const KeyField *field = value_field(&work.layout);
	bool any_rows = summary.distinct > 0 || summary.null_rows > 0 || !work.request.ignored.nulls;
	Groups groups = host_groups(work, any_rows, SUMMARY_CELLS);
	StateCells mode = state_of_row(STATE_MODE, field->key.descending ? FLIP_FOR_GREATEST : FLIP_FOR_LEAST,
	                               field_value(field, {&summary.mode_key, 0}), false, summary.mode_count);

	if (any_rows) {
		groups.cells[SUMMARY_DISTINCT_CELL] = summary.distinct;
		state_merge(STATE_MODE, groups.cells + SUMMARY_MODE_CELL, mode);
	}
	groups.summarized = true;
	return groups;
}

/* Without its empty rows. A usual table takes one kernel that writes to pinned memory, and one wait. */
static Groups copy_to_host(GpuWork &work)
{
	GroupsView table = work.table.view();
	uint32_t width = table.words + table.cell_count;
	uint32_t page_rows = HostPage::CELLS / width;
	uint64_t *page = work.workspace->host->cells;
	Groups groups = host_groups(work, work.table.rows, table.cell_count);

	groups.rows = 0;
	try {
		for (uint32_t first = 0; first < work.table.rows; first += page_rows) {
			uint32_t rows = std::min(page_rows, work.table.rows - first);

			for_each_index(rows * width, [=] __device__(uint32_t index) {
				uint32_t row = first + index / width;
				int word = index % width;

				page[index] = word < table.words ? table.word(row, word) : table.cell(row, word - table.words);
			});
			work.wait();
			for (const uint64_t *row = page; row < page + rows * width; row += width) {
				for (int word = 0; word < table.words; word++)
					groups.keys[word * groups.word_stride + groups.rows] = row[word];
				std::copy_n(row + table.words, table.cell_count, groups.cells + groups.rows * groups.cell_stride);
				groups.rows += row[table.words + ROWS_CELL] != 0;
			}
		}
	} catch (const Failure &) {
		groups.engine->ops->release(groups.engine, groups.allocations[0].memory, groups.allocations[0].bytes);
		throw;
	}
	return groups;
}
static_assert(HostPage::CELLS > 2 * (MAX_KEYS + 1) + 3 * MAX_AGGREGATES + 1, "a page holds any one group");

static void drop_unwanted_rows(GpuWork &work)
{
	GroupsView table = work.table.view();
	IgnoredValues ignored = work.table.lacks_ignored ? IgnoredValues{} : work.request.ignored;
	KeyField value = ignored.nulls ? *value_field(&work.layout) : KeyField{};

	if (ignored.nulls || (work.table.has_empty_rows && work.table.rows > MOST_HOST_GROUPS))
		keep_rows(work, [=] __device__(uint32_t row) {
			return table.cell(row) != 0 && !key_is_ignored(&ignored, &value, table.key(row));
		});
}

Groups hand_over_groups(GpuWork &work)
{
	GroupTable &table = work.table;
	Groups groups;

	if (work.only_summary)
		return groups_of_summary(work, *work.only_summary);
	drop_unwanted_rows(work);
	if (table.rows <= MOST_HOST_GROUPS)
		groups = copy_to_host(work);
	else {
		work.wait();
		groups = {&work.device,
		          work.layout,
		          table.keys.get(),
		          1,
		          table.capacity,
		          table.cells.get(),
		          size_t(table.cell_count),
		          table.rows,
		          false,
		          false,
		          {table.keys.detach(), table.cells.detach()}};
	}
	groups.sorted = table.sorted;
	groups.summarized = table.summarized;
	return groups;
}

void unpack_groups(GpuWork &work, const Unpacking &unpacking)
{
	Groups groups = unpacking.groups;
	int keys = unpacking.keys;
	int aggregates = unpacking.finisher_count;
	const KeyField *fields = work.upload(groups.layout.fields, keys);
	const Finisher *finishers = work.upload(unpacking.finishers, aggregates);
	const Vector *targets = work.upload(unpacking.targets, keys + aggregates);

	for_each_index(groups.rows, [=] __device__(uint32_t row) {
		for (int k = 0; k < keys; k++)
			unpack_key(&groups, &fields[k], &targets[k], row);
		for (int a = 0; a < aggregates; a++)
			unpack_aggregate(&groups, &finishers[a], &targets[keys + a], row);
	});
}

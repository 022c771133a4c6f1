/* group() and unpack(): the choice of strategy, and what the request lets the engine leave out. */
#include "engine/cpu/work.h"

/* For a top n, counts from here on are not told apart. */
#define TOP_LEVELS 1024

/* False if the strategy cannot take this input, overflowed or failed. */
static bool attempt(CpuWork *work, Strategy strategy, bool applies, bool (*count)(CpuWork *))
{
	if (!applies || (strategy < work->call->first_strategy && strategy != STRATEGY_HASHED_TOTALS) ||
	    work->status != ENGINE_OK)
		return false;
	if (count(work)) {
		work->call->strategies |= STRATEGY_BIT(strategy);
		work_release_all_but(work, work->records.words);
		return true;
	}
	if (work->status == ENGINE_OK)
		work->call->overflowed |= STRATEGY_BIT(strategy);
	work_release_all_but(work, NULL);
	work->stop = false;
	return false;
}

static uint64_t rows_of_group(const CpuWork *work, size_t group)
{
	return record_at(&work->records, group)[work->layout.words + ROWS_CELL];
}

static void drop_groups(CpuWork *work, const IgnoredValues *ignored, uint64_t least_rows)
{
	Records *records = &work->records;
	size_t kept = 0;

	for (size_t row = 0; row < records->rows && !work_should_stop_at(work, 0, row); row++)
		if (rows_of_group(work, row) >= least_rows &&
		    !(ignored && key_is_ignored(ignored, value_field(&work->layout), record_key(records, row))))
			copy_record(record_at(records, kept++), record_at(records, row), records->stride);
	records->rows = kept;
}

/* At least `top` groups have this many rows, if there are that many groups. */
static uint64_t least_rows_in_top(const CpuWork *work, uint32_t top)
{
	uint32_t groups_at_level[TOP_LEVELS] = {0};
	uint64_t level = TOP_LEVELS - 1;

	for (size_t row = 0; row < work->records.rows; row++)
		groups_at_level[rows_of_group(work, row) < TOP_LEVELS ? rows_of_group(work, row) : TOP_LEVELS - 1]++;
	for (size_t above = groups_at_level[level]; level > 0 && above < top;)
		above += groups_at_level[--level];
	return level;
}

/* With no other key column, this is faster than unpacking the counts and grouping them again. */
static void summarize(CpuWork *work, Groups *groups)
{
	KeyField field = *value_field(&work->layout);
	uint64_t flip = field.key.descending ? FLIP_FOR_GREATEST : FLIP_FOR_LEAST;
	uint64_t cells[SUMMARY_CELLS] = {0};

	for (size_t row = 0; row < work->records.rows; row++) {
		int64_t value = field_value(&field, record_key(&work->records, row));
		bool is_null = field_is_null(&field, record_key(&work->records, row));
		int64_t count = (int64_t)rows_of_group(work, row);

		state_merge(STATE_DISTINCT, cells + SUMMARY_DISTINCT_CELL,
		            state_of_row(STATE_DISTINCT, 0, value, is_null, count));
		state_merge(STATE_MODE, cells + SUMMARY_MODE_CELL, state_of_row(STATE_MODE, flip, value, is_null, count));
	}
	work->status = groups_on_host(work->engine, work->call, work->layout, 1, SUMMARY_CELLS, groups);
	for (int cell = 0; work->status == ENGINE_OK && cell < SUMMARY_CELLS; cell++)
		groups->cells[cell] = cells[cell];
	groups->summarized = true;
}

void group_rows(CpuWork *work, Groups *groups)
{
	const GroupRequest *request = work->request;
	const Records *records = &work->records;
	bool counts = only_counts_rows(request);

	if (!attempt(work, STRATEGY_BINS, counts && bins_apply(work), count_by_bins) &&
	    !attempt(work, STRATEGY_HASH, counts, count_by_hash) &&
	    !attempt(work, STRATEGY_PARTITIONED_HASH, counts, count_by_partitioned_hash) &&
	    !attempt(work, STRATEGY_SORT, counts, count_by_sort) &&
	    !attempt(work, STRATEGY_TOTALS, keys_are_dense(request, work->rows), total_by_key) &&
	    !attempt(work, STRATEGY_HASHED_TOTALS, true, total_by_hash))
		return;
	if (request->ignored.nulls)
		drop_groups(work, &request->ignored, 0);
	if (request->top > 0 && records->rows > TOP_LEVELS)
		drop_groups(work, NULL, least_rows_in_top(work, request->top));
	if (work->status != ENGINE_OK)
		return;
	if (request->summary != SUMMARY_NONE && work->layout.columns == 1 && records->rows > 0)
		summarize(work, groups);
	else
		*groups = (Groups){work->engine,
		                   work->layout,
		                   .keys = records->words,
		                   .key_stride = records->stride,
		                   .word_stride = 1,
		                   .cells = records->words + work->layout.words,
		                   .cell_stride = records->stride,
		                   .rows = records->rows,
		                   .sorted = records->sorted,
		                   .allocations = {work_detach(work)}};
}

/* A column at a time, for as many groups as stay in the processor's cache. */
static void unpack_share(CpuWork *work, int thread, void *context)
{
	const Unpacking *unpacking = context;
	Groups groups = unpacking->groups;
	size_t share_end = work_share(work, work->rows, thread + 1);

	for (size_t first = work_share(work, work->rows, thread); first < share_end && !work_should_stop(work, thread);
	     first += TILE_ROWS) {
		size_t end = first + TILE_ROWS < share_end ? first + TILE_ROWS : share_end;

		for (int k = 0; k < unpacking->keys; k++) {
			KeyField field = groups.layout.fields[k];
			Vector target = unpacking->targets[k];

			for (size_t row = first; row < end; row++)
				unpack_key(&groups, &field, &target, row);
		}
		for (int f = 0; f < unpacking->finisher_count; f++) {
			Finisher finisher = unpacking->finishers[f];
			Vector target = unpacking->targets[unpacking->keys + f];

			for (size_t row = first; row < end; row++)
				unpack_aggregate(&groups, &finisher, &target, row);
		}
	}
}

void unpack_groups(CpuWork *work, const Unpacking *unpacking)
{
	work_parallel(work, unpack_share, (void *)unpacking);
}

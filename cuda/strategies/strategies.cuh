/* The engine's operations, and the strategies of group(). docs/kernels.md says which suits which data. */
#pragma once

#include "runtime/work.cuh"

enum class Attempt {
	UNSUITED,
	OVERFLOWED,
	COUNTED /* into work.table or work.only_summary */
};

Attempt count_by_dictionary(GpuWork &work);
Attempt count_by_bins(GpuWork &work);
Attempt count_by_bitmap(GpuWork &work);
Attempt count_by_short_groups(GpuWork &work);
Attempt count_by_hash(GpuWork &work);
Attempt count_by_partitioned_bitmap(GpuWork &work);
Attempt count_by_partitioned_bins(GpuWork &work);
Attempt count_by_partitioned_hash(GpuWork &work);
Attempt count_by_sort(GpuWork &work);
Attempt total_by_key(GpuWork &work);
Attempt total_by_hash(GpuWork &work);
/* Adds the rows to the zeroed cells of work.table, at the rows that their keys name. */
void total_by_slot(GpuWork &work);

inline bool wants_only_distinct(const GroupRequest &request)
{
	return request.summary == SUMMARY_DISTINCT && !request.ignored.nulls;
}

/* Tries the strategies in turn, from `first` or the one that the call forces. */
void group_from(GpuWork &work, Strategy first);
/* What the strategy has left, for the engine's caller. */
Groups hand_over_groups(GpuWork &work);
void unpack_groups(GpuWork &work, const Unpacking &unpacking);
void order_rows(GpuWork &work, uint32_t rows, const Vector *targets);
void spread_rows(GpuWork &work, const Spreading &spreading, SpreadOutcome &outcome);

/* Every row's key, as a table without cells. */
GroupTable keys_of_rows(GpuWork &work);

void find_segment_bounds(GpuWork &work, uint32_t *run_ends, uint32_t *segment_ends);
void concatenate_column(GpuWork &work, int column, const Vector &target);
void measure_slices(GpuWork &work, ValueRange *ranges);
void select_rows(GpuWork &work, const Selection &selection, SelectedRows &rows);
void compute_columns(GpuWork &work, const Computation &computation, const Vector *targets);

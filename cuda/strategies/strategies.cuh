/* The steps of a count, one source file each. docs/kernels.md says which strategy suits which data. */
#pragma once

#include "runtime/run.cuh"

enum class Attempt {
	UNSUITED,
	OVERFLOWED,
	COUNTED /* into run.table or run.only_row */
};

Attempt count_by_totals(Run &run);
Attempt count_by_dictionary(Run &run);
Attempt count_by_bins(Run &run);
Attempt count_by_bitmap(Run &run);
Attempt count_by_short_groups(Run &run);
Attempt count_by_hash(Run &run);
Attempt count_by_partitioned_bitmap(Run &run);
Attempt count_by_partitioned_bins(Run &run);
Attempt count_by_partitioned_hash(Run &run);
Attempt count_by_sort(Run &run);

inline bool wants_only_distinct(const CountRequest &request)
{
	return wants_only(&request, MEASURE_BIT(MEASURE_DISTINCT)) && !request.filter.active;
}

/* Tries the strategies in turn, from `first` or the one that the call forces. */
void count_from(Run &run, Strategy first);
void finish_table(Run &run);
void read_rows(const Run &run, uint64_t first, size_t rows, int64_t *cells);

void find_stretch_ends(Run &run);
void concatenate_column(Run &run, int column, const Vector &target);
void measure_slices(Run &run, ValueRange *ranges);
uint32_t select_rows(Run &run, const Selection &selection, const Vector *targets);

/* Sums, extremes and counts per group, straight from the rows: no distinct tuples are needed for them. */
#include <string.h>

#include "engine/cpu/run.h"

/* 16 MB a thread. */
#define MAX_GROUP_KEYS (UINT64_C(1) << 18)

bool totals_apply(const Run *run)
{
	KeyLayout layout;

	if (!wants_totals(&run->request) || run->input->weighted)
		return false;
	layout = presence_layout_for(&run->request, run->input);
	return layout.words == 1 && layout.max_key < MAX_GROUP_KEYS && layout.max_key * run->threads < run->rows;
}

static size_t group_count(const Run *run)
{
	return (run->layout.max_key >> run->layout.value_bits[0]) + 1;
}

/* With a spare, so that two threads never write one cache line. */
static Totals *thread_totals(const Run *run, void *all, int thread)
{
	return (Totals *)all + thread * (group_count(run) + 1);
}

static void add_rows(Run *run, int thread, void *context)
{
	Totals *groups = thread_totals(run, context, thread);
	int value_bits = run->layout.value_bits[0];
	uint64_t keys[KEY_TILE_ROWS];

	for (size_t group = 0; group < group_count(run); group++)
		groups[group] = empty_totals();
	for (Tile tile = {0}; tile_next(run, thread, &tile);) {
		Vector values =
		    vector_from_row(input_vector(run->input, tile.slice, value_field(&run->layout)->input), tile.offset);

		tile_keys(run, &tile, 0, keys);
		for (size_t row = 0; row < tile.rows; row++)
			totals_add(&groups[keys[row] >> value_bits], vector_get(&values, row), vector_is_null(&values, row), 1);
	}
}

bool count_by_totals(Run *run)
{
	Totals *groups;

	run->layout = presence_layout_for(&run->request, run->input);
	groups = run_allocate(run, run->threads * (group_count(run) + 1) * sizeof(Totals));
	if (!run_allocate_table(run, &run->table, group_count(run), MEASURE_COUNT) ||
	    !run_parallel(run, add_rows, groups))
		return false;
	for (size_t group = 0; group < group_count(run); group++) {
		uint64_t *record = table_record(&run->table, run->table.rows);

		for (int thread = 1; thread < run->threads; thread++)
			totals_merge(&groups[group], &thread_totals(run, groups, thread)[group]);
		record[0] = group << run->layout.value_bits[0];
		memcpy(record + 1, &groups[group], sizeof(Totals));
		run->table.rows += groups[group].rows > 0;
	}
	return true;
}

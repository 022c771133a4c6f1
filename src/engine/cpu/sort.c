/* A radix sort of records on the bits in use, and the strategy that counts with it: any key width, any weights. */
#include <string.h>

#include "engine/cpu/run.h"

#define MAX_DIGIT_BITS 11

typedef struct RadixPass {
	Table source;
	uint64_t *target;
	uint32_t *cursors; /* per thread and digit */
	int word;
	int shift;
	int bits;
} RadixPass;

void sizes_to_cursors(const Run *run, uint32_t *sizes, size_t buckets)
{
	uint32_t position = 0;

	for (size_t bucket = 0; bucket < buckets; bucket++)
		for (int thread = 0; thread < run->threads; thread++) {
			uint32_t size = sizes[thread * buckets + bucket];

			sizes[thread * buckets + bucket] = position;
			position += size;
		}
}

static inline size_t digit_of(const RadixPass *pass, const uint64_t *record)
{
	return (record[pass->word] >> pass->shift) & low_bits_mask(pass->bits);
}

static void count_digits(Run *run, int thread, void *context)
{
	RadixPass pass = *(RadixPass *)context;
	uint32_t *sizes = memset(pass.cursors + ((size_t)thread << pass.bits), 0, sizeof(uint32_t) << pass.bits);
	size_t end = run_share(run, pass.source.rows, thread + 1);

	for (size_t row = run_share(run, pass.source.rows, thread); row < end && !run_should_stop_at(run, thread, row);
	     row++)
		sizes[digit_of(&pass, table_record(&pass.source, row))]++;
}

static void move_records(Run *run, int thread, void *context)
{
	RadixPass pass = *(RadixPass *)context;
	uint32_t *cursors = pass.cursors + ((size_t)thread << pass.bits);
	size_t end = run_share(run, pass.source.rows, thread + 1);

	for (size_t row = run_share(run, pass.source.rows, thread); row < end && !run_should_stop_at(run, thread, row);
	     row++) {
		const uint64_t *record = table_record(&pass.source, row);

		copy_record(pass.target + (size_t)cursors[digit_of(&pass, record)]++ * pass.source.stride, record,
		            pass.source.stride);
	}
}

bool sort_table(Run *run, bool groups_only)
{
	Table *table = &run->table;
	/* A small table is sorted in more passes, with fewer digits to clear in each. */
	int digit_bits = table->rows < 1024 ? 6 : MAX_DIGIT_BITS;
	RadixPass pass = {.source = *table};

	if (table->sorted || table->rows < 2)
		return true;
	pass.target = run_allocate(run, table->rows * table->stride * sizeof(uint64_t));
	pass.cursors = run_allocate(run, run->threads * sizeof(uint32_t) << digit_bits);
	if (!pass.cursors)
		return false;
	for (pass.word = 0; pass.word < run->layout.words; pass.word++) {
		int end = run->layout.word_bits[pass.word];

		for (pass.shift = groups_only ? run->layout.value_bits[pass.word] : 0; pass.shift < end;
		     pass.shift += pass.bits) {
			pass.bits = end - pass.shift < digit_bits ? end - pass.shift : digit_bits;
			if (!run_parallel(run, count_digits, &pass))
				return false;
			sizes_to_cursors(run, pass.cursors, (size_t)1 << pass.bits);
			if (!run_parallel(run, move_records, &pass))
				return false;
			table->records = pass.target;
			pass.target = pass.source.records;
			pass.source.records = table->records;
		}
	}
	run_release(run, pass.target);
	table->sorted = !groups_only;
	return true;
}

void merge_equal_neighbours(Run *run)
{
	Table *table = &run->table;
	int words = run->layout.words;
	size_t kept = 0;

	for (size_t row = 0; row < table->rows && !run_should_stop_at(run, 0, row); row++) {
		const uint64_t *record = table_record(table, row);

		if (kept && compare_keys(table_record(table, kept - 1), record, words) == 0)
			table_record(table, kept - 1)[words] += record[words];
		else
			copy_record(table_record(table, kept++), record, table->stride);
	}
	table->rows = kept;
}

static void write_records(Run *run, int thread, void *context)
{
	const Input *input = run->input;
	uint64_t keys[KEY_TILE_ROWS];

	for (Tile tile = {0}; tile_next(run, thread, &tile);) {
		const Vector *weights = input_vector(input, tile.slice, input->columns - 1);

		for (int word = 0; word < run->layout.words; word++) {
			tile_keys(run, &tile, word, keys);
			for (size_t row = 0; row < tile.rows; row++)
				table_record(&run->table, tile.first + row)[word] = keys[row];
		}
		for (size_t row = 0; row < tile.rows; row++)
			table_record(&run->table, tile.first + row)[run->layout.words] =
			    input->weighted ? vector_get(weights, tile.offset + row) : 1;
	}
}

bool count_by_sort(Run *run)
{
	if (!run_allocate_table(run, &run->table, run->rows, 1))
		return false;
	run->table.rows = run->rows;
	if (!run_parallel(run, write_records, NULL) || !sort_table(run, false))
		return false;
	merge_equal_neighbours(run);
	return run->status == ENGINE_OK;
}

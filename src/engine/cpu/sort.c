/* A radix sort of records on the bits in use, and the strategy that counts with it. */
#include <string.h>

#include "engine/cpu/work.h"

#define MAX_DIGIT_BITS 11

typedef struct RadixPass {
	Records source;
	uint64_t *target;
	uint32_t *cursors; /* per thread and digit */
	int word;
	int shift;
	int bits;
} RadixPass;

void sizes_to_cursors(const CpuWork *work, uint32_t *sizes, size_t buckets)
{
	uint32_t position = 0;

	for (size_t bucket = 0; bucket < buckets; bucket++)
		for (int thread = 0; thread < work->threads; thread++) {
			uint32_t size = sizes[thread * buckets + bucket];

			sizes[thread * buckets + bucket] = position;
			position += size;
		}
}

static inline size_t digit_of(const RadixPass *pass, const uint64_t *record)
{
	return (record[pass->word] >> pass->shift) & low_bits_mask(pass->bits);
}

static void count_digits(CpuWork *work, int thread, void *context)
{
	RadixPass pass = *(RadixPass *)context;
	uint32_t *sizes = memset(pass.cursors + ((size_t)thread << pass.bits), 0, sizeof(uint32_t) << pass.bits);
	size_t end = work_share(work, pass.source.rows, thread + 1);

	for (size_t row = work_share(work, pass.source.rows, thread);
	     row < end && !work_should_stop_at(work, thread, row); row++)
		sizes[digit_of(&pass, record_at(&pass.source, row))]++;
}

static void move_records(CpuWork *work, int thread, void *context)
{
	RadixPass pass = *(RadixPass *)context;
	uint32_t *cursors = pass.cursors + ((size_t)thread << pass.bits);
	size_t end = work_share(work, pass.source.rows, thread + 1);

	for (size_t row = work_share(work, pass.source.rows, thread);
	     row < end && !work_should_stop_at(work, thread, row); row++) {
		const uint64_t *record = record_at(&pass.source, row);

		copy_record(pass.target + (size_t)cursors[digit_of(&pass, record)]++ * pass.source.stride, record,
		            pass.source.stride);
	}
}

bool sort_records(CpuWork *work)
{
	Records *records = &work->records;
	/* A few records are sorted in more passes, with fewer digits to clear in each. */
	int digit_bits = records->rows < 512 ? 6 : MAX_DIGIT_BITS;
	RadixPass pass = {.source = *records};

	pass.target = work_allocate(work, records->rows * records->stride * sizeof(uint64_t));
	pass.cursors = work_allocate(work, work->threads * sizeof(uint32_t) << digit_bits);
	if (!pass.cursors)
		return false;
	for (pass.word = 0; pass.word < work->layout.words && records->rows > 1; pass.word++) {
		int end = key_word_bits(&work->layout, pass.word);

		for (pass.shift = 0; pass.shift < end; pass.shift += pass.bits) {
			pass.bits = end - pass.shift < digit_bits ? end - pass.shift : digit_bits;
			if (!work_parallel(work, count_digits, &pass))
				return false;
			sizes_to_cursors(work, pass.cursors, (size_t)1 << pass.bits);
			if (!work_parallel(work, move_records, &pass))
				return false;
			records->words = pass.target;
			pass.target = pass.source.words;
			pass.source.words = records->words;
		}
	}
	work_release(work, pass.target);
	records->sorted = true;
	return true;
}

bool count_by_sort(CpuWork *work)
{
	Records *records = &work->records;
	size_t groups = 0;

	if (!write_row_keys(work) || !sort_records(work))
		return false;
	for (size_t row = 0; row < records->rows && !work_should_stop_at(work, 0, row); row++) {
		uint64_t key = record_at(records, row)[0];

		if (groups > 0 && record_at(records, groups - 1)[0] == key)
			record_at(records, groups - 1)[1]++;
		else
			copy_record(record_at(records, groups++), (uint64_t[]){key, 1}, 2);
	}
	records->rows = groups;
	return work->status == ENGINE_OK;
}

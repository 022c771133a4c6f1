/*
 * Any states of any groups, in one scan of the rows. Each row has a "slot", which is its group's place in an array
 * of records: its key if keys are dense, and else a number that a hash table has given the key.
 */
#include <string.h>

#include "engine/cpu/work.h"

/* Past this, a copy of the records for each thread costs more cache misses than it spares. */
#define MOST_PRIVATE_BYTES ((size_t)16 << 20)
/* Few groups are the usual case, and a table for them stays in the processor's cache. */
#define FIRST_INDEX_BITS 16
#define REFERS_TO_ROW (UINT32_C(1) << 31)

typedef struct Totalling {
	const uint32_t *slots; /* by row; NULL if they are the keys */
	Records groups;
	uint64_t *copies; /* of the records, for the threads after the first; NULL if they divide the slots instead */
} Totalling;

/* The rows of a tile that one thread adds. */
typedef struct OwnRows {
	uint32_t count;
	uint16_t rows[TILE_ROWS];
	uint64_t *cells[TILE_ROWS];
	int64_t weights[TILE_ROWS];
} OwnRows;

static void find_own_rows(const CpuWork *work, const Totalling *totalling, const Tile *tile, const Records *groups,
                          Span own_slots, OwnRows *own)
{
	int weights = work->request->weights;
	Vector weight = weights >= 0 ? tile_vector(work, tile, weights) : (Vector){0};
	uint64_t slots[TILE_ROWS];
	uint32_t count = 0;

	if (!totalling->slots)
		tile_keys(work, tile, 0, slots);
	for (size_t row = 0; row < tile->rows; row++) {
		uint64_t slot = totalling->slots ? totalling->slots[tile->first + row] : slots[row];

		own->rows[count] = row;
		own->cells[count] = record_at(groups, slot) + work->layout.words;
		own->weights[count] = weights >= 0 ? vector_get(&weight, row) : 1;
		count += slot - own_slots.first < own_slots.count;
	}
	own->count = count;
}

/* Inlined with a constant kind. */
static inline void add_rows(int kind, State state, const OwnRows *own, const TileValues *arguments)
{
	for (uint32_t i = 0, count = own->count; i < count; i++)
		state_merge(kind, own->cells[i] + state.cell,
		            state_of_row(kind, state.flip, arguments->values[own->rows[i]], arguments->nulls[own->rows[i]],
		                         own->weights[i]));
}

static Records copy_of_thread(const Totalling *totalling, int thread)
{
	Records copy = totalling->groups;

	/* Apart, so that two threads never write one cache line. */
	if (thread > 0 && totalling->copies)
		copy.words = totalling->copies + (thread - 1) * (copy.rows * copy.stride + 16) + 16;
	return copy;
}

static void total_share(CpuWork *work, int thread, void *context)
{
	const Totalling *totalling = context;
	const GroupRequest *request = work->request;
	Records groups = copy_of_thread(totalling, thread);
	size_t first = totalling->copies ? work_share(work, work->rows, thread) : 0;
	size_t end = totalling->copies ? work_share(work, work->rows, thread + 1) : work->rows;
	Span slots = {0, groups.rows};
	TileValues arguments;
	OwnRows own;

	if (!totalling->copies) {
		slots.first = work_share(work, groups.rows, thread);
		slots.count = work_share(work, groups.rows, thread + 1) - slots.first;
	} else if (thread > 0)
		memset(groups.words, 0, groups.rows * groups.stride * sizeof(uint64_t));
	for (Tile tile = {0}; tile_next_within(work, thread, first, end, &tile);) {
		find_own_rows(work, totalling, &tile, &groups, slots, &own);
		for (int s = 0; own.count > 0 && s < request->state_count; s++) {
			State state = request->states[s];

			if (s == 0 || !same_expression(state.argument, request->states[s - 1].argument))
				tile_evaluate(work, &tile, &request->code, state.argument, &arguments);
			if (state.kind == STATE_VALUES)
				add_rows(STATE_VALUES, state, &own, &arguments);
			else if (state.kind == STATE_SUM)
				add_rows(STATE_SUM, state, &own, &arguments);
			else if (state.kind == STATE_EXTREME)
				add_rows(STATE_EXTREME, state, &own, &arguments);
			else if (state.kind == STATE_NULLS)
				add_rows(STATE_NULLS, state, &own, &arguments);
			else if (state.kind == STATE_DISTINCT)
				add_rows(STATE_DISTINCT, state, &own, &arguments);
			else
				add_rows(STATE_MODE, state, &own, &arguments);
		}
	}
}

static void mark_modes(CpuWork *work, int thread, void *context)
{
	const Totalling *totalling = context;
	const GroupRequest *request = work->request;
	const State *mode = &request->states[request->state_count - 1];
	TileValues arguments;
	OwnRows own;

	for (Tile tile = {0}; tile_next(work, thread, &tile);) {
		find_own_rows(work, totalling, &tile, &totalling->groups, (Span){0, totalling->groups.rows}, &own);
		tile_evaluate(work, &tile, &request->code, mode->argument, &arguments);
		for (uint32_t i = 0; i < own.count; i++)
			request->mode_marks[tile.first + i] =
			    arguments.nulls[i] || own.cells[i][mode->cell] == (uint64_t)own.weights[i];
	}
}

/* The groups have their keys, and zeroed cells. */
static bool total_by_slot(CpuWork *work, Totalling *totalling)
{
	const GroupRequest *request = work->request;
	const Records *groups = &totalling->groups;
	size_t words = groups->rows * groups->stride;
	int key_words = work->layout.words;

	if (words * sizeof(uint64_t) <= MOST_PRIVATE_BYTES && groups->rows * work->threads <= work->rows &&
	    !(totalling->copies = work_allocate(work, (work->threads - 1) * (words + 16) * sizeof(uint64_t))))
		return false;
	if (!work_parallel(work, total_share, totalling))
		return false;
	for (int thread = 1; totalling->copies && thread < work->threads; thread++) {
		Records copy = copy_of_thread(totalling, thread);

		for (size_t slot = 0; slot < groups->rows; slot++)
			states_merge(request->states, request->state_count, record_at(groups, slot) + key_words,
			             record_at(&copy, slot) + key_words);
	}
	work->records = *groups;
	return !request->mode_marks || work_parallel(work, mark_modes, totalling);
}

static bool allocate_groups(CpuWork *work, size_t slots, Records *groups)
{
	if (!work_allocate_records(work, groups, slots, work->request->cells))
		return false;
	groups->rows = slots;
	memset(groups->words, 0, slots * groups->stride * sizeof(uint64_t));
	return true;
}

bool total_by_key(CpuWork *work)
{
	Totalling totalling = {0};
	Records *groups = &work->records;
	size_t slots = work->layout.max_key + 1;

	if (!allocate_groups(work, slots, &totalling.groups) || !total_by_slot(work, &totalling))
		return false;
	groups->rows = 0;
	groups->sorted = true;
	for (size_t key = 0; key < slots; key++)
		if (record_at(groups, key)[1 + ROWS_CELL] != 0) {
			record_at(groups, key)[0] = key;
			copy_record(record_at(groups, groups->rows++), record_at(groups, key), groups->stride);
		}
	return true;
}

/* A hash table of rows, one for each key, that all threads fill at once. */
typedef struct Numbering {
	atomic_uint *index; /* a row's number plus 1; 0 if free */
	int bits;
	uint32_t *slots; /* of a row in the index; for any other, that row with REFERS_TO_ROW */
	atomic_uint groups;
} Numbering;

static void number_share(CpuWork *work, int thread, void *context)
{
	Numbering *numbering = context;
	Records keys = work->records;
	int words = work->layout.words;
	size_t mask = ((size_t)1 << numbering->bits) - 1;
	size_t end = work_share(work, work->rows, thread + 1);

	for (size_t row = work_share(work, work->rows, thread);
	     row < end && !work->stop && !work_should_stop_at(work, thread, row); row++)
		for (size_t place = hash_key(record_key(&keys, row), words) >> (64 - numbering->bits);;
		     place = (place + 1) & mask) {
			uint32_t found = atomic_load_explicit(&numbering->index[place], memory_order_relaxed);

			if (found == 0 && atomic_compare_exchange_strong(&numbering->index[place], &found, row + 1)) {
				numbering->slots[row] = numbering->groups++;
				if (numbering->slots[row] > mask / 2)
					work->stop = true;
				break;
			}
			if (keys_are_equal(record_key(&keys, found - 1), record_key(&keys, row), words)) {
				numbering->slots[row] = (found - 1) | REFERS_TO_ROW;
				break;
			}
		}
}

/* False if the table became over half full. */
static bool number_groups(CpuWork *work, Numbering *numbering, int bits)
{
	bool fits;

	numbering->index = work_allocate(work, sizeof(atomic_uint) << bits);
	if (!numbering->index)
		return false;
	memset(numbering->index, 0, sizeof(atomic_uint) << bits);
	numbering->bits = bits;
	numbering->groups = 0;
	work->stop = false;
	fits = work_parallel(work, number_share, numbering);
	work_release(work, numbering->index);
	return fits;
}

bool total_by_hash(CpuWork *work)
{
	Numbering numbering = {.slots = work_allocate(work, work->rows * sizeof(uint32_t))};
	Totalling totalling = {numbering.slots};
	int bits = bits_needed(work->rows) + 1;

	if (!write_row_keys(work) ||
	    !((bits > FIRST_INDEX_BITS && number_groups(work, &numbering, FIRST_INDEX_BITS)) ||
	      number_groups(work, &numbering, bits)) ||
	    !allocate_groups(work, numbering.groups, &totalling.groups))
		return false;
	for (size_t row = 0; row < work->rows && !work_should_stop_at(work, 0, row); row++) {
		uint32_t slot = numbering.slots[row];

		if (slot & REFERS_TO_ROW)
			numbering.slots[row] = numbering.slots[slot & ~REFERS_TO_ROW];
		else
			memcpy(record_at(&totalling.groups, slot), record_at(&work->records, row),
			       work->layout.words * sizeof(uint64_t));
	}
	work_release(work, work->records.words);
	return work->status == ENGINE_OK && total_by_slot(work, &totalling);
}

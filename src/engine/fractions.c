/*
 * A rank needs a running sum, which no engine has. So the sorted rows are cut into blocks, and the engine adds up
 * each "piece": the rows of one group in one block. The host runs over those sums, and reads only the blocks that
 * have a wanted rank.
 */
#include "engine/fractions.h"

#include <string.h>

#define BLOCK_ROWS 4096
#define RANKS_PER_FRACTION (RANKS_BELOW_FRACTION + 1 + RANKS_ABOVE_FRACTION)

/* A piece's columns, after the keys of its group. */
enum {
	PIECE_BLOCK,
	PIECE_ROWS,
	PIECE_VALUES, /* the sum of its counts, but for that of NULL */
	PIECE_COLUMNS
};

/* Some rows of a table, on the host. */
typedef struct Window {
	Arena *arena;
	const Table *table;
	int64_t *cells;
	uint32_t first;
	uint32_t rows;
} Window;

typedef struct Thinning {
	const int64_t *fractions;
	uint32_t fraction_count;
	int value; /* its column, which the count's follows */
	Window counts;
	Window pieces;
	Window pieces_ahead;
	Vector *kept;
	uint32_t kept_rows;

	/* Of the current group. */
	uint64_t values;
	uint64_t passed; /* the rank of the latest value */
	uint64_t last_kept;
	uint32_t fraction; /* the first that can be near a later rank */
} Thinning;

static Window window_on(Arena *arena, const Table *table)
{
	size_t rows = table->rows < BLOCK_ROWS ? table->rows : BLOCK_ROWS;

	return (Window){arena, table, arena_host(arena, rows * row_cells(table->input.columns), sizeof(int64_t))};
}

/* Valid until the next call. After a failure it holds other numbers. */
static const int64_t *row_at(Window *window, uint32_t row)
{
	const Table *table = window->table;
	Arena *arena = window->arena;

	if (row - window->first >= window->rows) {
		window->first = row / BLOCK_ROWS * BLOCK_ROWS;
		window->rows = table->rows - window->first < BLOCK_ROWS ? table->rows - window->first : BLOCK_ROWS;
		if (arena_ok(arena))
			*arena->status = call_is_cancelled(arena->call)
			                     ? ENGINE_CANCELLED
			                     : table_read(table, arena->call, window->first, window->rows, window->cells);
	}
	return window->cells + (size_t)(row - window->first) * row_cells(table->input.columns);
}

/* The same rows with a slice for each block, whose further column is its number: zeros, over that base. */
static Table cut_into_blocks(Arena *arena, const Table *counts)
{
	static const char zeros[BLOCK_ROWS];
	Engine *engine = counts->engine;
	int columns = counts->input.columns + 1;
	uint32_t blocks = (counts->rows + BLOCK_ROWS - 1) / BLOCK_ROWS;
	Vector *vectors = arena_host(arena, (size_t)blocks * columns, sizeof(Vector));
	uint32_t *slice_rows = arena_host(arena, blocks, sizeof(uint32_t));
	void *offsets = arena_engine(arena, engine, BLOCK_ROWS);
	Table cut;

	if (!arena_ok(arena))
		return (Table){arena->engine};
	*arena->status = engine->ops->upload(engine, arena->call, offsets, zeros, BLOCK_ROWS);
	for (uint32_t block = 0, first = 0; block < blocks; block++, first += BLOCK_ROWS) {
		Vector *slice = vectors + (size_t)block * columns;

		slice_rows[block] = counts->rows - first < BLOCK_ROWS ? counts->rows - first : BLOCK_ROWS;
		for (int c = 0; c < columns - 1; c++)
			slice[c] = vector_from_row(&counts->input.vectors[c], first);
		slice[columns - 1] = (Vector){offsets, NULL, block, {block, block}, 1};
	}
	cut = table_of_input(arena, &(Input){vectors, slice_rows, blocks, columns});
	cut.engine = engine;
	return cut;
}

/* In the order of their rows. This is no scan of the job's rows, so EXPLAIN does not name it. */
static Table sum_pieces(Arena *arena, const Table *counts, const GroupingPlan *plan)
{
	static const State states[] = {{.cell = ROWS_CELL, .kind = STATE_VALUES}, {{0, 3}, 0, 1, STATE_SUM}};
	static const Finisher finishers[] = {{.kind = RAW_CELL, .cell = ROWS_CELL}, {.kind = RAW_CELL, .cell = 1}};
	static const ValueRange ranges[] = {{0, BLOCK_ROWS}, {INT64_MIN, INT64_MAX}};
	int value = plan->key_count - 1;
	Instruction count_unless_null[] = {
	    {OP_COLUMN, .operand = value}, {OP_TEST, .inverted = true}, {OP_COLUMN, .operand = value + 1}};
	Table blocks = cut_into_blocks(arena, counts);
	SortKey *keys = arena_host(arena, plan->key_count, sizeof(SortKey));
	uint32_t strategies = arena->call->strategies;
	Groups groups;
	Table pieces;

	if (!keys)
		return (Table){arena->engine};
	memcpy(keys, key_order(plan), value * sizeof(SortKey));
	keys[value] = (SortKey){counts->input.columns};
	groups = table_group(arena, &blocks, keys, value + 1,
	                     (GroupRequest){.code = {count_unless_null, &(int64_t){0}, 3, 1}, states, 2, 3, -1});
	arena->call->strategies = strategies;
	pieces = table_unpack(arena, &groups, value + 1, finishers, ranges, 2);
	keys[value].column = value + PIECE_BLOCK;
	return groups.sorted || !arena_ok(arena) ? pieces : table_order(arena, &pieces, keys, value + 1, UINT64_MAX);
}

static uint64_t rank_at(const Thinning *thinning, uint32_t fraction)
{
	return (uint64_t)((__uint128_t)thinning->fractions[fraction] * thinning->values / WHOLE_FRACTION);
}

/* Whether a wanted rank is among the group's next `count`. */
static bool has_wanted_rank(Thinning *thinning, uint64_t count)
{
	uint64_t last = thinning->passed + count;

	while (thinning->fraction < thinning->fraction_count &&
	       rank_at(thinning, thinning->fraction) + RANKS_ABOVE_FRACTION <= thinning->passed)
		thinning->fraction++;
	return last == thinning->values || (thinning->fraction < thinning->fraction_count &&
	                                    rank_at(thinning, thinning->fraction) <= last + RANKS_BELOW_FRACTION);
}

static void thin_row(Thinning *thinning, const int64_t *row, uint32_t room)
{
	int columns = thinning->counts.table->input.columns;
	int count_column = thinning->value + 1;
	bool is_null = row_is_null(row, columns, thinning->value);
	uint64_t count = is_null ? 0 : row[count_column];
	bool is_wanted = is_null || has_wanted_rank(thinning, count);

	thinning->passed += count;
	/* Only counts below 1, from weights that no backend sends, could use up the room. */
	if (!is_wanted || thinning->kept_rows == room)
		return;
	for (int c = 0; c < columns; c++)
		vector_set(&thinning->kept[c], thinning->kept_rows,
		           c == count_column && !is_null ? (int64_t)(thinning->passed - thinning->last_kept) : row[c],
		           row_is_null(row, columns, c));
	thinning->kept_rows++;
	thinning->last_kept = is_null ? thinning->last_kept : thinning->passed;
}

static bool same_group(const Thinning *thinning, const int64_t *a, const int64_t *b)
{
	int columns = thinning->value + PIECE_COLUMNS;

	for (int k = 0; k < thinning->value; k++)
		if (a[k] != b[k] || row_is_null(a, columns, k) != row_is_null(b, columns, k))
			return false;
	return true;
}

/* Returns the first piece of the next group. */
static uint32_t begin_group(Thinning *thinning, uint32_t piece)
{
	const int64_t *first = row_at(&thinning->pieces, piece);

	thinning->values = thinning->passed = thinning->last_kept = thinning->fraction = 0;
	do
		thinning->values += row_at(&thinning->pieces_ahead, piece)[thinning->value + PIECE_VALUES];
	while (++piece < thinning->pieces.table->rows &&
	       same_group(thinning, first, row_at(&thinning->pieces_ahead, piece)));
	return piece;
}

static void thin_pieces(Arena *arena, Thinning *thinning, uint32_t room)
{
	uint32_t next_group = 0;
	uint32_t row = 0;

	for (uint32_t piece = 0; piece < thinning->pieces.table->rows; piece++) {
		const int64_t *sums = row_at(&thinning->pieces, piece) + thinning->value;
		uint32_t end = row + (uint32_t)sums[PIECE_ROWS];

		if (piece == next_group)
			next_group = begin_group(thinning, piece);
		if (!arena_ok(arena))
			return;
		if (has_wanted_rank(thinning, sums[PIECE_VALUES]))
			for (; row < end; row++)
				thin_row(thinning, row_at(&thinning->counts, row), room);
		else
			thinning->passed += sums[PIECE_VALUES];
		row = end;
	}
}

/* On the host, with the same columns but for the range of the count. */
static Vector *room_for_rows(Arena *arena, const Table *counts, int count_column, uint32_t rows)
{
	Vector *vectors = arena_host(arena, counts->input.columns, sizeof(Vector));

	for (int c = 0; arena_ok(arena) && c < counts->input.columns; c++) {
		ValueRange range = c == count_column ? (ValueRange){INT64_MIN, INT64_MAX} : counts->ranges[c];
		void *memory = arena_engine(arena, counts->engine->host, vector_bytes(&range, rows));

		if (memory)
			vectors[c] = vector_at(memory, &range, rows);
	}
	return vectors;
}

Table keep_fractions(Arena *arena, const Table *counts, const GroupingPlan *plan, const int64_t *fractions)
{
	Thinning thinning = {fractions, plan->grouping->fractions.count, plan->key_count - 1};
	/* With the last value's, and that of NULL. */
	uint64_t rows_per_group = (uint64_t)thinning.fraction_count * RANKS_PER_FRACTION + 2;
	Arena scratch = arena_beside(arena);
	Table kept = *counts;
	Table pieces;

	if (rows_per_group >= counts->rows)
		return kept;
	pieces = sum_pieces(&scratch, counts, plan);
	if (arena_ok(arena) && rows_per_group * pieces.rows < counts->rows) {
		uint32_t room = rows_per_group * pieces.rows;

		thinning.counts = window_on(&scratch, counts);
		thinning.pieces = window_on(&scratch, &pieces);
		thinning.pieces_ahead = window_on(&scratch, &pieces);
		thinning.kept = room_for_rows(arena, counts, plan->key_count, room);
		if (arena_ok(arena))
			thin_pieces(arena, &thinning, room);
		kept = table_of_vectors(arena, counts->engine->host, thinning.kept, plan->columns, thinning.kept_rows);
	}
	arena_release(&scratch);
	return kept;
}

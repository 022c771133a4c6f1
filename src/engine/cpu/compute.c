/* compute(): a step at a time, each in a tight loop over a few rows. */
#include "engine/cpu/work.h"

/* So that the registers in use stay in the first-level cache. */
#define STRIP_ROWS 256

typedef struct Strip {
	int64_t values[STRIP_ROWS];
	uint8_t statuses[STRIP_ROWS];
} Strip;

typedef struct Computing {
	const Computation *computation;
	const Vector *targets;
} Computing;

#define SPECIALIZED static inline __attribute__((always_inline))

SPECIALIZED Register register_at(const Strip *strip, size_t row)
{
	return (Register){strip->values[row], strip->statuses[row]};
}

SPECIALIZED void apply_to_strip(int kind, Step step, const int64_t *tables, size_t rows, Strip *strips)
{
	const Strip *a = &strips[step.operands[0]];
	const Strip *b = &strips[step.operands[1]];
	const Strip *c = &strips[step.operands[2]];
	Strip *target = &strips[step.result];

	for (size_t row = 0; row < rows; row++) {
		Register result = kind == STEP_CONSTANT ? (Register){step.constant, step.status}
		                                        : apply_step(kind, &step, tables, register_at(a, row),
		                                                     register_at(b, row), register_at(c, row));

		target->values[row] = result.value;
		target->statuses[row] = result.status;
	}
}

SPECIALIZED void move_strip(bool stores, Vector vector, int width, size_t rows, Strip *restrict strip)
{
	vector.width = width;
	vector.nulls = NULL;
	for (size_t row = 0; row < rows; row++)
		if (stores)
			store_register(&vector, row, register_at(strip, row));
		else
			strip->values[row] = vector_get(&vector, row);
}

SPECIALIZED void move_column(bool stores, Vector vector, size_t rows, Strip *restrict strip)
{
	if (vector.width == 1)
		move_strip(stores, vector, 1, rows, strip);
	else if (vector.width == 2)
		move_strip(stores, vector, 2, rows, strip);
	else if (vector.width == 4)
		move_strip(stores, vector, 4, rows, strip);
	else
		move_strip(stores, vector, 8, rows, strip);
	if (!vector.nulls && !stores)
		memset(strip->statuses, STATUS_VALUE, rows);
	for (size_t row = 0; vector.nulls && row < rows; row++)
		if (stores)
			vector.nulls[row] = strip->statuses[row] != STATUS_VALUE;
		else
			strip->statuses[row] = vector.nulls[row] != 0;
}

#define APPLY_CASE(kind)                                                                                           \
	case kind:                                                                                                     \
		apply_to_strip(kind, *step, computation->tables, tile->rows, strips);                                      \
		break;

static void compute_strip(const CpuWork *work, const Computing *computing, const Tile *tile, Strip *strips)
{
	const Computation *computation = computing->computation;
	const Vector *target = computing->targets;

	for (const Step *step = computation->steps; step < computation->steps + computation->step_count; step++)
		switch (step->kind) {
			STEP_KINDS(APPLY_CASE)
		case STEP_LOAD:
			move_column(false, tile_vector(work, tile, (int)step->constant), tile->rows, &strips[step->result]);
			break;
		default:
			move_column(true, vector_from_row(target++, tile->first), tile->rows, &strips[step->operands[0]]);
		}
}

static void compute_share(CpuWork *work, int thread, void *context)
{
	Strip strips[MAX_REGISTERS];

	for (Tile tile = {0}; tile_next(work, thread, &tile);)
		for (size_t done = 0; done < tile.rows; done += STRIP_ROWS) {
			Tile strip = {tile.first + done, tile.rows - done < STRIP_ROWS ? tile.rows - done : STRIP_ROWS,
			              tile.slice, tile.offset + done};

			compute_strip(work, context, &strip, strips);
		}
}

void compute_columns(CpuWork *work, const Computation *computation, const Vector *targets)
{
	work_parallel(work, compute_share, &(Computing){computation, targets});
}

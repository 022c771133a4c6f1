/* compute(): a step at a time, each in a tight loop over a few rows. */
#include "engine/cpu/work.h"

/* So that the registers in use stay in the first-level cache. */
#define STRIP_ROWS 256

typedef struct Strip {
	int64_t values[STRIP_ROWS];
	uint8_t statuses[STRIP_ROWS];
	bool has_only_values;
} Strip;

/* A step writes the spare strip, which then takes its register's place. So no result overlaps an operand. */
typedef struct Registers {
	Strip *strips[MAX_REGISTERS];
	Strip *spare;
} Registers;

typedef struct Computing {
	const Computation *computation;
	const Vector *targets;
} Computing;

#define SPECIALIZED static inline __attribute__((always_inline))

SPECIALIZED Register register_at(const Strip *strip, size_t row, bool is_value)
{
	return (Register){strip->values[row], is_value ? STATUS_VALUE : strip->statuses[row]};
}

SPECIALIZED void apply_to_rows(int kind, Step step, const int64_t *restrict tables, size_t rows, bool takes_values,
                               const Strip *restrict a, const Strip *restrict b, const Strip *restrict c,
                               Strip *restrict target)
{
	uint8_t any_status = STATUS_VALUE;

	for (size_t row = 0; row < rows; row++) {
		Register result = kind == STEP_CONSTANT
		                      ? (Register){step.constant, step.status}
		                      : apply_step(kind, &step, tables, register_at(a, row, takes_values),
		                                   register_at(b, row, takes_values), register_at(c, row, takes_values));

		target->values[row] = result.value;
		target->statuses[row] = result.status;
		any_status |= result.status;
	}
	target->has_only_values = any_status == STATUS_VALUE;
}

/* count_at_or_below() for all rows in step. A row at a time, it would mispredict every other comparison. */
static void search_strip(const int64_t *restrict table, uint32_t entries, size_t rows, const Strip *restrict keys,
                         Strip *restrict target)
{
	memset(target->values, 0, rows * sizeof(int64_t));
	for (int64_t left = (int64_t)entries + 1; left > 1; left -= left / 2)
		for (size_t row = 0; row < rows; row++)
			target->values[row] += -(table[target->values[row] + left / 2 - 1] <= keys->values[row]) & (left / 2);
	memcpy(target->statuses, keys->statuses, rows);
	target->has_only_values = keys->has_only_values;
}

/* Most strips have neither a NULL nor a fault, and for those the loop is far shorter. */
SPECIALIZED void apply_to_strip(int kind, Step step, const int64_t *tables, size_t rows, Registers *registers)
{
	const Strip *a = registers->strips[step.operands[0]];
	const Strip *b = registers->strips[step.operands[1]];
	const Strip *c = registers->strips[step.operands[2]];

	if (kind == STEP_SEARCH)
		search_strip(tables + step.table, step.entries, rows, a, registers->spare);
	else if (kind == STEP_CONSTANT || (a->has_only_values && b->has_only_values && c->has_only_values))
		apply_to_rows(kind, step, tables, rows, true, a, b, c, registers->spare);
	else
		apply_to_rows(kind, step, tables, rows, false, a, b, c, registers->spare);
}

SPECIALIZED void move_strip(bool stores, Vector vector, int width, size_t rows, Strip *restrict strip)
{
	vector.width = width;
	vector.nulls = NULL;
	for (size_t row = 0; row < rows; row++)
		if (stores)
			store_register(&vector, row, register_at(strip, row, false));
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
	if (stores) {
		for (size_t row = 0; vector.nulls && row < rows; row++)
			vector.nulls[row] = strip->statuses[row] != STATUS_VALUE;
		return;
	}
	strip->has_only_values = !vector.nulls;
	if (!vector.nulls)
		memset(strip->statuses, STATUS_VALUE, rows);
	for (size_t row = 0; vector.nulls && row < rows; row++)
		strip->statuses[row] = vector.nulls[row] != 0;
}

SPECIALIZED void gather_rows(HeldTable table, uint32_t width, size_t rows, const Strip *restrict keys,
                             Strip *restrict target)
{
	uint8_t any_status = STATUS_VALUE;

	table.width = width;
	for (size_t row = 0; row < rows; row++) {
		Register result = read_held(&table, register_at(keys, row, false));

		target->values[row] = result.value;
		target->statuses[row] = result.status;
		any_status |= result.status;
	}
	target->has_only_values = any_status == STATUS_VALUE;
}

SPECIALIZED void gather_strip(HeldTable table, size_t rows, const Strip *keys, Strip *target)
{
	if (table.width == 1)
		gather_rows(table, 1, rows, keys, target);
	else
		gather_rows(table, table.width, rows, keys, target);
}

#define APPLY_CASE(kind)                                                                                           \
	case kind:                                                                                                     \
		apply_to_strip(kind, *step, computation->tables, tile->rows, registers);                                   \
		break;

/* Flattened, so that each kind of step gets a loop of its own. */
static __attribute__((flatten)) void compute_strip(const CpuWork *work, const Computing *computing,
                                                   const Tile *tile, Registers *registers)
{
	const Computation *computation = computing->computation;
	const Vector *target = computing->targets;

	for (const Step *step = computation->steps; step < computation->steps + computation->step_count; step++) {
		Strip *result = registers->spare;

		switch (step->kind) {
			STEP_KINDS(APPLY_CASE)
		case STEP_LOAD:
			move_column(false, tile_vector(work, tile, (int)step->constant), tile->rows, result);
			break;
		case STEP_GATHER:
			gather_strip(held_table(computation, step), tile->rows, registers->strips[step->operands[0]], result);
			break;
		default:
			move_column(true, vector_from_row(target++, tile->first), tile->rows,
			            registers->strips[step->operands[0]]);
			continue;
		}
		registers->spare = registers->strips[step->result];
		registers->strips[step->result] = result;
	}
}

static void compute_share(CpuWork *work, int thread, void *context)
{
	Strip strips[MAX_REGISTERS + 1];
	Registers registers = {.spare = &strips[MAX_REGISTERS]};

	for (int r = 0; r < MAX_REGISTERS; r++)
		registers.strips[r] = &strips[r];
	for (Tile tile = {0}; tile_next(work, thread, &tile);)
		for (size_t done = 0; done < tile.rows; done += STRIP_ROWS) {
			Tile strip = {tile.first + done, tile.rows - done < STRIP_ROWS ? tile.rows - done : STRIP_ROWS,
			              tile.slice, tile.offset + done};

			compute_strip(work, context, &strip, &registers);
		}
}

void compute_columns(CpuWork *work, const Computation *computation, const Vector *targets)
{
	work_parallel(work, compute_share, &(Computing){computation, targets});
}

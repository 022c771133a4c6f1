/* The independent answer: result rows made with qsort and plain loops, from the words of program/program.h. */
#include <stdlib.h>
#include <string.h>

#include "harness.h"

typedef struct Cell {
	int64_t value;
	bool is_null;
} Cell;

/* Rows of `width` cells, and how to sort them by their first cells. */
typedef struct Cells {
	Cell *cells;
	size_t rows;
	int width;
	const OrderedValue *order[2 * TEST_KEYS];
	int order_count;
} Cells;

static Cell *row_of(const Cells *table, size_t row)
{
	return table->cells + row * table->width;
}

static int64_t entries_up_to(const int64_t *table, uint32_t size, int64_t value)
{
	int64_t count = 0;

	for (uint32_t i = 0; i < size; i++)
		count += table[i] <= value;
	return count;
}

/* Returns whether the row ends active. */
static bool run(const Case *test, Expression expression, const Cell *row, Cell *result)
{
	bool saved[MAX_NESTING] = {false};
	Cell cell = {0, false};
	bool active = true;
	int depth = 0;

	for (const Instruction *step = test->instructions + expression.first; expression.count-- > 0; step++) {
		const int64_t *table = test->constants + step->first_constant;

		if (step->opcode == OP_COLUMN)
			cell = row[step->operand];
		else if (step->opcode == OP_CONSTANT)
			cell = (Cell){step->operand, false};
		else if (step->opcode == OP_SHIFT)
			cell.value >>= step->operand;
		else if (step->opcode == OP_BIN)
			cell.value = cell.value < table[0] ? 0 : (int64_t)(((__int128_t)cell.value - table[0]) / table[1]);
		else if (step->opcode == OP_SEARCH)
			cell.value = entries_up_to(table, step->constants, cell.value);
		else if (step->opcode == OP_LOOK_UP)
			cell.value = table[cell.value >= 0 && cell.value < step->constants ? cell.value : step->constants - 1];
		else if (step->opcode == OP_MAP)
			cell.value = cell.value >= 0 && cell.value < test->maps[step->operand].size
			                 ? test->maps[step->operand].host[cell.value]
			                 : 0;
		else if (step->opcode == OP_JOIN_ZEROS)
			cell.value = cell.value == -1 ? 0 : cell.value;
		else if (step->opcode == OP_TEST)
			active &= cell.is_null ? step->null_passes
			                       : entries_up_to(table, step->constants, cell.value) % 2 != step->inverted;
		else if (step->opcode == OP_SAVE)
			saved[depth++] = active;
		else {
			active = saved[--depth] && !active;
			cell = (Cell){0, false};
		}
	}
	*result = cell.is_null || !active ? (Cell){0, true} : cell;
	return active;
}

static int compare_cells(const void *a, const void *b, void *context)
{
	const Cells *table = context;

	for (int c = 0; c < table->order_count; c++) {
		Cell x = ((const Cell *)a)[c], y = ((const Cell *)b)[c];

		if (x.is_null != y.is_null)
			return x.is_null == (table->order[c]->nulls_first != 0) ? -1 : 1;
		if (x.value != y.value)
			return (x.value < y.value) != (table->order[c]->descending != 0) ? -1 : 1;
	}
	return 0;
}

static void sort_cells(Cells *table)
{
	qsort_r(table->cells, table->rows, table->width * sizeof(Cell), compare_cells, table);
}

/* The keys, then the input's own columns, then the weight. */
static Cells selected_rows(const Case *test)
{
	int keys = (int)test->grouping.keys.count;
	int columns = test->rows.column_count;
	Cells table = {calloc(test->rows.count + 1, (keys + columns + 1) * sizeof(Cell)), 0, keys + columns + 1};

	for (size_t row = 0; row < test->rows.count; row++) {
		Cell *cells = row_of(&table, table.rows);
		Cell ignored;

		for (int c = 0; c < columns; c++)
			cells[keys + c] = (Cell){test->rows.columns[c].values[row], test->rows.columns[c].nulls[row]};
		cells[keys + columns].value = test->program.weighted ? cells[keys + columns - 1].value : 1;
		for (int k = 0; k < keys; k++)
			run(test, test->keys[k].value, cells + keys, &cells[k]);
		table.rows += run(test, test->program.filter, cells + keys, &ignored);
	}
	for (; table.order_count < keys; table.order_count++)
		table.order[table.order_count] = &test->keys[table.order_count];
	sort_cells(&table);
	return table;
}

/* The leading group of up to four digits, as PostgreSQL groups them, and how many groups follow it. */
static int leading_group(__uint128_t number, int *following)
{
	for (*following = 0; number > 9999; ++*following)
		number /= 10000;
	return (int)number;
}

/* By long division, a decimal digit at a time. */
static int64_t average(AggregateKind kind, __int128_t sum, int64_t count)
{
	const __int128_t word = 10000000000000000;
	__int128_t magnitude = sum < 0 ? -sum : sum;
	__int128_t whole = magnitude / count, rest = magnitude % count, fraction = 0;
	int places[2];
	bool leads_less = leading_group(magnitude, &places[0]) <= leading_group(count, &places[1]);
	int scale = 16 - 4 * (places[0] - places[1] - leads_less);

	for (int digit = 0; digit < 32; digit++) {
		fraction += digit == (scale < 0 ? 0 : scale) && 2 * rest >= count;
		fraction = 10 * fraction + (digit < scale ? 10 * rest / count : 0);
		rest = 10 * rest % count;
	}
	fraction += scale >= 32 && 2 * rest >= count;
	whole += fraction / (word * word);
	fraction %= word * word;
	if (sum < 0 && fraction > 0) {
		whole++;
		fraction = word * word - fraction;
	}
	return (int64_t)(kind == AGGREGATE_AVERAGE_FLOOR  ? (sum < 0 ? -whole : whole)
	                 : kind == AGGREGATE_AVERAGE_HIGH ? fraction / word
	                                                  : fraction % word);
}

static Cell aggregate_of(const Case *test, const Aggregate *aggregate, const Cells *rows, size_t first, size_t end)
{
	OrderedValue order = {.descending = aggregate->descending};
	Cells values = {malloc(2 * (end - first) * sizeof(Cell)), 0, 2, {&order}, 1};
	int64_t count = 0, distinct = 0, mode = 0, mode_count = 0, run_count = 0, least = INT64_MAX,
	        greatest = INT64_MIN;
	__int128_t sum = 0;

	for (size_t row = first; row < end; row++) {
		run(test, aggregate->argument, row_of(rows, row) + rows->order_count, row_of(&values, values.rows));
		row_of(&values, values.rows)[1] = row_of(rows, row)[rows->width - 1];
		values.rows += !row_of(&values, values.rows)->is_null;
	}
	if (aggregate->kind >= AGGREGATE_DISTINCT)
		sort_cells(&values);
	for (size_t row = 0; row < values.rows; row++) {
		int64_t value = row_of(&values, row)[0].value, weight = row_of(&values, row)[1].value;
		bool is_new = row == 0 || value != row_of(&values, row - 1)->value;

		count += weight;
		sum += (__int128_t)value * weight;
		least = value < least ? value : least;
		greatest = value > greatest ? value : greatest;
		distinct += is_new;
		run_count = weight + (is_new ? 0 : run_count);
		mode = run_count > mode_count ? value : mode;
		mode_count = run_count > mode_count ? run_count : mode_count;
	}
	free(values.cells);
	if (aggregate->kind == AGGREGATE_COUNT || aggregate->kind == AGGREGATE_DISTINCT ||
	    aggregate->kind == AGGREGATE_MODE_COUNT)
		return (Cell){aggregate->kind == AGGREGATE_COUNT      ? count
		              : aggregate->kind == AGGREGATE_DISTINCT ? distinct
		                                                      : mode_count};
	if (count == 0)
		return (Cell){0, true};
	if (aggregate->kind >= AGGREGATE_AVERAGE_FLOOR && aggregate->kind <= AGGREGATE_AVERAGE_LOW)
		return (Cell){average(aggregate->kind, sum, count)};
	return (Cell){(int64_t[]){[AGGREGATE_MIN] = least,
	                          [AGGREGATE_MAX] = greatest,
	                          [AGGREGATE_SUM] = (int64_t)sum,
	                          [AGGREGATE_SUM_HIGH] = (int64_t)(sum >> 63),
	                          [AGGREGATE_SUM_LOW] = (int64_t)(sum & INT64_MAX),
	                          [AGGREGATE_MODE] = mode}[aggregate->kind]};
}

/* What the groups are ordered by, then their keys and aggregates. */
static Cells finished_groups(const Case *test, Cells *rows)
{
	const Grouping *grouping = &test->grouping;
	int order = (int)grouping->order.count, keys = (int)grouping->keys.count;
	int width = order + keys + (int)grouping->aggregates.count;
	Cells groups = {calloc(rows->rows + 1, width * sizeof(Cell)), 0, width, .order_count = order + keys};

	for (size_t first = 0, end = 0; first < rows->rows; first = end) {
		Cell *outputs = row_of(&groups, groups.rows) + order;
		Cell ignored;

		while (end < rows->rows && compare_cells(row_of(rows, first), row_of(rows, end), rows) == 0)
			end++;
		memcpy(outputs, row_of(rows, first), keys * sizeof(Cell));
		for (uint32_t a = 0; a < grouping->aggregates.count; a++)
			outputs[keys + a] = aggregate_of(test, &test->aggregates[a], rows, first, end);
		for (int o = 0; o < order; o++)
			run(test, test->keys[keys + o].value, outputs, outputs - order + o);
		groups.rows += run(test, grouping->having, outputs, &ignored);
	}
	for (int c = 0; c < order + keys; c++)
		groups.order[c] = &test->keys[c < order ? keys + c : c - order];
	sort_cells(&groups);
	return groups;
}

static bool same_cell(const PlainColumn *column, size_t a, size_t b)
{
	return column->nulls[a] == column->nulls[b] && (column->nulls[a] || column->values[a] == column->values[b]);
}

static Answer naive_segment_bounds(const Rows *rows)
{
	Answer answer = {calloc(rows->count + 1, 3 * sizeof(int64_t)), rows->count};

	for (size_t row = 0, run_end = 0, segment_end = 0; row < rows->count; row++) {
		while (segment_end < rows->count && same_cell(&rows->columns[0], row, segment_end))
			segment_end++;
		while (run_end < segment_end && same_cell(&rows->columns[1], row, run_end))
			run_end++;
		answer.cells[3 * row] = (int64_t)run_end;
		answer.cells[3 * row + 1] = (int64_t)segment_end;
	}
	return answer;
}

static bool same_but_last_key(const Case *test, const int64_t *a, const int64_t *b)
{
	int columns = result_columns(&test->program, 0);

	for (int k = 0; k < (int)test->grouping.keys.count - 1; k++)
		if (a[k] != b[k] || row_is_null(a, columns, k) != row_is_null(b, columns, k))
			return false;
	return true;
}

void keep_only_modes(const Case *test, Answer *answer)
{
	int columns = result_columns(&test->program, 0), count = (int)test->grouping.keys.count;
	size_t width = row_cells(columns);
	int64_t *end = answer->cells + answer->rows * width;

	answer->rows = 0;
	for (int64_t *row = answer->cells, *next = row; row < end;) {
		int64_t highest = 0;

		for (; next < end && same_but_last_key(test, row, next); next += width)
			if (!row_is_null(next, columns, count - 1) && next[count] > highest)
				highest = next[count];
		for (; row < next; row += width)
			if (row_is_null(row, columns, count - 1) || row[count] == highest)
				memmove(answer->cells + answer->rows++ * width, row, width * sizeof(int64_t));
	}
}

Answer naive_answer(const Case *test)
{
	int columns = result_columns(&test->program, 0);
	Cells rows, groups;
	Answer answer;

	if (test->program.kind == PROGRAM_SEGMENT_BOUNDS)
		return naive_segment_bounds(&test->rows);
	rows = selected_rows(test);
	groups = finished_groups(test, &rows);
	answer.rows = groups.rows < test->grouping.limit ? groups.rows : test->grouping.limit;
	answer.cells = calloc(answer.rows + 1, row_cells(columns) * sizeof(int64_t));
	for (size_t row = 0; row < answer.rows; row++)
		for (int c = 0; c < columns; c++) {
			Cell cell = row_of(&groups, row)[test->grouping.order.count + c];

			row_put(answer.cells + row * row_cells(columns), columns, c, cell.value, cell.is_null);
		}
	free(rows.cells);
	free(groups.cells);
	if (test->grouping.only_modes)
		keep_only_modes(test, &answer);
	return answer;
}

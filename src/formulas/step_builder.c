/* Steps are kept as a graph, and get their order and their registers at the end. */
#include "postgres.h"

#include "miscadmin.h"

#include "formulas/step_builder.h"

/* An equal step is looked for among this many of the latest. */
#define SHARED_STEPS 1024
/* Past this, the backend takes longer to compose two tables than a GPU takes to read both. */
#define MOST_COMPOSED_ENTRIES (1 << 17)

typedef struct StepNode {
	Step step;
	StepId operands[3];
	int height;
	Outlook outlook;
} StepNode;

static StepNode *node_of(const StepBuilder *steps, StepId step)
{
	return (StepNode *)steps->nodes.data + step;
}

StepBuilder *steps_create(const ValueRange *ranges, int columns)
{
	StepBuilder *steps = palloc(sizeof(StepBuilder));

	*steps = (StepBuilder){ranges, columns};
	initStringInfo(&steps->nodes);
	initStringInfo(&steps->tables);
	return steps;
}

Outlook outlook_of(const StepBuilder *steps, StepId step)
{
	return node_of(steps, step)->outlook;
}

static bool is_leaf(const Step *step)
{
	return step->kind == STEP_LOAD || step->kind == STEP_CONSTANT;
}

static StepId add_node(StepBuilder *steps, StepNode node)
{
	StepId count = item_count(&steps->nodes, StepNode);

	for (StepId earlier = count - 1; earlier >= Max(count - SHARED_STEPS, 0); earlier--)
		if (memcmp(node_of(steps, earlier), &node, offsetof(StepNode, height)) == 0)
			return earlier;
	append_item(&steps->nodes, node);
	return count;
}

StepId step_load(StepBuilder *steps, int column)
{
	return add_node(steps, (StepNode){{column, .kind = STEP_LOAD}, .outlook = {steps->ranges[column]}});
}

StepId step_constant(StepBuilder *steps, int64 value)
{
	return add_node(steps, (StepNode){{value, .kind = STEP_CONSTANT}, .outlook = {{value, value}}});
}

StepId step_without_value(StepBuilder *steps, int status)
{
	return add_node(steps, (StepNode){{.kind = STEP_CONSTANT, .status = status},
	                                  .outlook = {{PG_INT64_MAX, PG_INT64_MIN, status == STATUS_NULL},
	                                              status == STATUS_NULL ? 0 : MAY_FAIL}});
}

static bool is_always(Outlook outlook, int64 value)
{
	return outlook.range.min == value && outlook.range.max == value && !outlook.range.has_nulls && !outlook.faults;
}

/* The operand that the step would merely copy; -1 if it does more. */
static int copied_operand(int kind, Outlook a, Outlook b, Outlook c)
{
	switch (kind) {
	case STEP_CHOOSE:
		return is_always(a, 1) ? 1 : !a.faults && a.range.min >= 0 && a.range.max <= 0 ? 2 : -1;
	case STEP_WITHIN:
		return a.range.min >= b.range.max && a.range.max <= c.range.min ? 0 : -1;
	case STEP_ADD:
	case STEP_SUBTRACT:
		return is_always(b, 0) ? 0 : -1;
	case STEP_MULTIPLY:
	case STEP_DIVIDE:
	case STEP_FLOOR_DIVIDE:
		return is_always(b, 1) ? 0 : -1;
	default:
		return -1;
	}
}

static StepId add_unless_constant(StepBuilder *steps, StepNode node)
{
	if (is_always(node.outlook, node.outlook.range.min))
		return step_constant(steps, node.outlook.range.min);
	for (int o = 0; o < 3; o++)
		node.height = Max(node.height, node_of(steps, node.operands[o])->height + 1);
	return add_node(steps, node);
}

static StepId add_step(StepBuilder *steps, Step step, StepId a, StepId b, StepId c)
{
	StepNode node = {step, {a, b, c}};
	int copied = copied_operand(step.kind, outlook_of(steps, a), outlook_of(steps, b), outlook_of(steps, c));

	if (copied >= 0)
		return node.operands[copied];
	node.outlook = step_outlook(&step, (int64 *)steps->tables.data, outlook_of(steps, a), outlook_of(steps, b),
	                            outlook_of(steps, c));
	return add_unless_constant(steps, node);
}

StepId step_gather(StepBuilder *steps, const HeldTables *held, int table, StepId key)
{
	return add_unless_constant(steps,
	                           (StepNode){{.table = held->first_number + table, .kind = STEP_GATHER},
	                                      {key, key, key},
	                                      .outlook = gather_outlook(&held->tables[table], outlook_of(steps, key))});
}

StepId step_unary(StepBuilder *steps, StepKind kind, StepId a, int64 constant)
{
	return add_step(steps, (Step){constant, .kind = kind}, a, a, a);
}

StepId step_binary(StepBuilder *steps, StepKind kind, StepId a, StepId b)
{
	return add_step(steps, (Step){.kind = kind}, a, b, b);
}

StepId step_ternary(StepBuilder *steps, StepKind kind, StepId a, StepId b, StepId c)
{
	return add_step(steps, (Step){.kind = kind}, a, b, c);
}

/* These two are inlined with constant widths. */
static pg_attribute_always_inline uint64 magnitude_bits(const void *entries, int width, uint32 count)
{
	uint64 bits = 0;

	for (size_t e = 0; e < count; e++)
		bits |= magnitude_of(stored_integer(entries, width, e));
	return bits;
}

static pg_attribute_always_inline void narrow_entries(void *restrict copy, int copy_width,
                                                      const void *restrict entries, int width, uint32 count)
{
	for (size_t e = 0; e < count; e++)
		vector_set(&(Vector){copy, .width = copy_width}, e, stored_integer(entries, width, e), false);
}

static pg_attribute_always_inline StepTable add_narrowed_table(StepBuilder *steps, const void *entries, int width,
                                                               uint32 count, bool is_searched)
{
	uint64 bits = is_searched ? PG_INT64_MAX : width == 1 ? 0 : magnitude_bits(entries, width, count);
	StepTable table = {item_count(&steps->tables, int64), count,
	                   bits <= PG_INT8_MAX    ? 1
	                   : bits <= PG_INT16_MAX ? 2
	                   : bits <= PG_INT32_MAX ? 4
	                                          : 8};
	size_t bytes = TYPEALIGN(sizeof(int64), (size_t)count * table.width);
	char *copy;

	enlargeStringInfo(&steps->tables, (int)Min(bytes, PG_INT32_MAX));
	copy = steps->tables.data + steps->tables.len;
	memset(copy + (size_t)count * table.width, 0, bytes - (size_t)count * table.width);
	if (table.width == width)
		memcpy(copy, entries, (size_t)count * width);
	else if (table.width == 1)
		narrow_entries(copy, 1, entries, width, count);
	else if (table.width == 2)
		narrow_entries(copy, 2, entries, width, count);
	else
		narrow_entries(copy, 4, entries, width, count);
	steps->tables.len += (int)bytes;
	return table;
}

StepTable steps_add_table(StepBuilder *steps, const void *entries, int width, uint32 count, bool is_searched)
{
	if (count == 0)
		return (StepTable){0, 0, sizeof(int64)};
	return width == 1   ? add_narrowed_table(steps, entries, 1, count, false)
	       : width == 2 ? add_narrowed_table(steps, entries, 2, count, false)
	       : width == 4 ? add_narrowed_table(steps, entries, 4, count, false)
	                    : add_narrowed_table(steps, entries, 8, count, is_searched);
}

/* One look-up in place of a read of what a small one gives. False if an entry would not mean the same. */
static bool compose_tables(StepBuilder *steps, const Step *first, const Step *second, StepTable *composed)
{
	const int64 *tables = (int64 *)steps->tables.data;
	int64 *entries;

	if (first->kind != STEP_LOOK_UP || second->kind == STEP_SEARCH || first->entries > MOST_COMPOSED_ENTRIES)
		return false;
	entries = palloc(first->entries * sizeof(int64));
	for (uint32 e = 0; e < first->entries; e++) {
		int64 key = stored_integer(tables + first->table, first->width, e);
		Register result = key < 0 ? no_value(STATUS_NULL) : read_table(second->kind, second, tables, key);

		if (result.status >= STATUS_FAULT || result.value < 0)
			return false;
		entries[e] = key < 0 ? key : result.status == STATUS_NULL ? -1 : result.value;
	}
	*composed = steps_add_table(steps, entries, sizeof(int64), first->entries, false);
	pfree(entries);
	return true;
}

StepId step_read(StepBuilder *steps, StepKind kind, StepTable table, StepId key, int64 first_key, int if_missing)
{
	Step step = {first_key, table.first_word, table.entries, kind, .status = if_missing, table.width};
	StepNode source = *node_of(steps, key);

	if (!compose_tables(steps, &source.step, &step, &table))
		return add_step(steps, step, key, key, key);
	return step_read(steps, STEP_LOOK_UP, table, source.operands[0], source.step.constant, source.step.status);
}

StepId step_search(StepBuilder *steps, StepId key, const int64 *keys, const int64 *entries, uint32 count,
                   bool has_all, int if_missing)
{
	StepTable table = steps_add_table(steps, keys, sizeof(int64), count, true);
	StepId place = step_read(steps, STEP_SEARCH, table, key, 0, STATUS_NULL);

	if (!has_all)
		place = step_choose(
		    steps, step_binary(steps, STEP_EQUAL, step_read(steps, STEP_ENTRY, table, place, 1, STATUS_NULL), key),
		    place, step_constant(steps, 0));
	return step_read(steps, STEP_LOOK_UP, steps_add_table(steps, entries, sizeof(int64), count, false), place, 1,
	                 if_missing);
}

int steps_column(StepBuilder *steps, StepId step)
{
	ListCell *cell;

	if (node_of(steps, step)->step.kind == STEP_LOAD)
		return (int)node_of(steps, step)->step.constant;
	foreach (cell, steps->stored)
		if (lfirst_int(cell) == step)
			return steps->columns + foreach_current_index(cell);
	steps->stored = lappend_int(steps->stored, step);
	return steps->columns + list_length(steps->stored) - 1;
}

typedef struct Schedule {
	const StepBuilder *steps;
	StringInfoData ordered;
	int *uses;      /* by step: those that are still to come */
	int *registers; /* by step, plus 1; 0 while it has none */
	uint64 taken;
	bool overflowed;
} Schedule;

static void count_uses(Schedule *schedule, StepId step)
{
	const StepNode *node = node_of(schedule->steps, step);

	check_stack_depth();
	for (int o = 0, first = schedule->uses[step]++ == 0 && !is_leaf(&node->step); first && o < 3; o++)
		count_uses(schedule, node->operands[o]);
}

/* A constant or a column is cheap to fetch again, so it keeps no register. */
static void use_up(Schedule *schedule, StepId step)
{
	if ((--schedule->uses[step] > 0 && !is_leaf(&node_of(schedule->steps, step)->step)) ||
	    !schedule->registers[step])
		return;
	schedule->taken &= ~(UINT64CONST(1) << (schedule->registers[step] - 1));
	schedule->registers[step] = 0;
}

/* The highest operand goes first, so that a long CASE takes few registers. */
static void place_step(Schedule *schedule, StepId id)
{
	const StepNode *node = node_of(schedule->steps, id);
	Step step = node->step;

	check_stack_depth();
	if (schedule->registers[id] || schedule->overflowed)
		return;
	for (int placed = 0; !is_leaf(&step) && placed < 3; placed++) {
		StepId highest = -1;

		for (const StepId *operand = node->operands; operand < node->operands + 3; operand++)
			if (!schedule->registers[*operand] && (highest < 0 || node_of(schedule->steps, *operand)->height >
			                                                          node_of(schedule->steps, highest)->height))
				highest = *operand;
		if (highest >= 0)
			place_step(schedule, highest);
	}
	schedule->overflowed |= ~schedule->taken == 0;
	if (schedule->overflowed)
		return;
	/* Not an operand's own, so that the CPU engine's loops can be vectorized. */
	step.result = __builtin_ctzll(~schedule->taken);
	schedule->taken |= UINT64CONST(1) << step.result;
	schedule->registers[id] = step.result + 1;
	for (int o = 0; !is_leaf(&step) && o < 3; o++)
		step.operands[o] = schedule->registers[node->operands[o]] - 1;
	for (int o = 0; !is_leaf(&step) && o < 3; o++)
		use_up(schedule, node->operands[o]);
	append_item(&schedule->ordered, step);
}

bool steps_finish(StepBuilder *steps, ProgramBuilder *program)
{
	size_t bytes = item_count(&steps->nodes, StepNode) * sizeof(int);
	Schedule schedule = {steps, .uses = palloc0(bytes), palloc0(bytes)};
	ListCell *cell;

	initStringInfo(&schedule.ordered);
	foreach (cell, steps->stored)
		count_uses(&schedule, lfirst_int(cell));
	foreach (cell, steps->stored) {
		Step store = {.kind = STEP_STORE};

		place_step(&schedule, lfirst_int(cell));
		memset(store.operands, schedule.registers[lfirst_int(cell)] - 1, sizeof(store.operands));
		append_item(&schedule.ordered, store);
		use_up(&schedule, lfirst_int(cell));
	}
	program->computation = (Computation){(Step *)schedule.ordered.data, (int64 *)steps->tables.data,
	                                     item_count(&schedule.ordered, Step), item_count(&steps->tables, int64)};
	steps->stored = NIL;
	return !schedule.overflowed && program->computation.step_count <= MAX_STEPS &&
	       program->computation.table_words <= MAX_TABLE_WORDS;
}

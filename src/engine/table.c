/* Each step sizes its result from the columns' ranges, allocates it, and then calls one operation of the engine. */
#include "engine/table.h"

#include <string.h>

/* A table of up to this size is copied to the host whole, which is faster than reading it column by column. */
#define SMALL_TABLE_BYTES ((size_t)1 << 20)

static Table table_of(Arena *arena, Engine *engine, Input input)
{
	ValueRange *ranges = arena_host(arena, input.columns, sizeof(ValueRange));

	if (!ranges)
		return (Table){arena->engine};
	for (int c = 0; c < input.columns; c++)
		ranges[c] = input_range(&input, c);
	return (Table){engine, input, ranges, input_rows(&input)};
}

Table table_of_input(Arena *arena, const Input *input)
{
	return table_of(arena, arena->engine, *input);
}

Table table_of_vectors(Arena *arena, Engine *engine, const Vector *vectors, int columns, uint32_t rows)
{
	uint32_t *slice_rows = arena_host(arena, 1, sizeof(uint32_t));

	if (slice_rows)
		*slice_rows = rows;
	return table_of(arena, engine, (Input){vectors, slice_rows, 1, columns});
}

/* Its vectors lie in one allocation, from the first one's values on. */
static Table create_table(Arena *arena, Engine *engine, const ValueRange *ranges, int columns, uint32_t rows)
{
	Vector *vectors = arena_host(arena, columns, sizeof(Vector));
	void *memory = vectors ? arena_engine(arena, engine, vectors_bytes(ranges, columns, rows)) : NULL;

	if (memory)
		vectors_at(memory, ranges, columns, rows, vectors);
	return table_of_vectors(arena, engine, vectors, columns, rows);
}

/* Lists the columns that select() has to write, with room for each. Returns how many. */
static int list_selected(Arena *arena, const Table *source, const Selection *selection, const bool *kept,
                         const Expression *derived, int derived_count, SelectedColumn *columns)
{
	int first_derived = source->input.columns;
	ValueRange *ranges = arena_host(arena, first_derived + derived_count, sizeof(ValueRange));
	int count = 0;
	Table targets;

	for (int c = 0; ranges && c < first_derived + derived_count; c++) {
		if (c < first_derived && (selection->filter.count == 0 || (kept && !kept[c])))
			continue;
		columns[count] = (SelectedColumn){c < first_derived ? (Expression){0} : derived[c - first_derived], c};
		ranges[count] = c < first_derived
		                    ? source->ranges[c]
		                    : expression_range(&selection->code, columns[count].value, source->ranges);
		count++;
	}
	targets = create_table(arena, source->engine, ranges, count, source->rows);
	for (int c = 0; c < targets.input.columns; c++)
		columns[c].target = targets.input.vectors[c];
	return count;
}

/* Without a filter, the source's slices get the derived columns beside their own. */
static Table selected_table(Arena *arena, const Table *source, const Selection *selection,
                            const SelectedRows *selected, int columns)
{
	bool filtered = selection->filter.count > 0;
	size_t spans = filtered ? selected->count : source->input.slices;
	Vector *vectors = arena_host(arena, spans * columns, sizeof(Vector));
	uint32_t *slice_rows = arena_host(arena, spans, sizeof(uint32_t));
	Span span = {0, 0};
	size_t slices = 0;

	for (size_t s = 0; slice_rows && s < spans; s++) {
		Vector *slice = vectors + slices * columns;

		span = filtered ? selected->spans[s] : (Span){span.first + span.count, source->input.slice_rows[s]};
		for (int c = 0; !filtered && c < source->input.columns; c++)
			slice[c] = *input_vector(&source->input, s, c);
		for (int c = 0; c < selection->column_count; c++)
			slice[selection->columns[c].column] = vector_from_row(&selection->columns[c].target, span.first);
		slice_rows[slices] = span.count;
		slices += span.count > 0;
	}
	return table_of(arena, source->engine, (Input){vectors, slice_rows, slices, columns});
}

Table table_select(Arena *arena, const Table *source, const Code *code, Expression filter, const bool *kept,
                   const Expression *derived, int derived_count)
{
	int all_columns = source->input.columns + derived_count;
	Selection selection = {*code, filter};
	SelectedColumn *columns;
	SelectedRows selected;
	Prospect prospect;

	if (!arena_ok(arena))
		return (Table){arena->engine};
	prospect = expression_prospect(code, filter, source->ranges);
	if (source->rows == 0 || !prospect.may_pass)
		return table_of(arena, source->engine, (Input){.columns = all_columns});
	if (!prospect.may_fail)
		selection.filter.count = 0;
	if (selection.filter.count == 0 && derived_count == 0)
		return *source;

	selection.columns = columns = arena_host(arena, all_columns, sizeof(SelectedColumn));
	selection.column_count = list_selected(arena, source, &selection, kept, derived, derived_count, columns);
	if (arena_ok(arena))
		*arena->status =
		    source->engine->ops->select(source->engine, arena->call, &selection, &source->input, &selected);
	return arena_ok(arena) ? selected_table(arena, source, &selection, &selected, all_columns)
	                       : (Table){arena->engine};
}

Table table_compute(Arena *arena, const Table *source, const Computation *computation, int inputs)
{
	const Input *input = &source->input;
	int computed = (int)computed_columns(computation);
	int columns = input->columns + computed;
	ValueRange *ranges = arena_host(arena, computed, sizeof(ValueRange));
	Vector *vectors = arena_host(arena, input->slices * columns, sizeof(Vector));
	Step *steps = arena_host(arena, computation->step_count, sizeof(Step));
	Computation marked = *computation;
	size_t first_row = 0;
	Table targets;

	if (!arena_ok(arena) || source->rows == 0)
		return table_of(arena, source->engine, (Input){.columns = columns});
	computed_ranges(computation, source->ranges, ranges, steps);
	marked.steps = steps;
	targets = create_table(arena, source->engine, ranges, computed, source->rows);
	if (arena_ok(arena))
		*arena->status =
		    source->engine->ops->compute(source->engine, arena->call, &marked, input, targets.input.vectors);
	for (size_t s = 0; arena_ok(arena) && s < input->slices; first_row += input->slice_rows[s++])
		for (int c = 0; c < columns; c++)
			vectors[s * columns + c] = c >= inputs && c < inputs + computed
			                               ? vector_from_row(&targets.input.vectors[c - inputs], first_row)
			                               : *input_vector(input, s, c < inputs ? c : c - computed);
	return table_of(arena, source->engine, (Input){vectors, input->slice_rows, input->slices, columns});
}

static KeyLayout layout_of(Arena *arena, const Table *table, const SortKey *keys, int key_count)
{
	KeyField *fields = arena_host(arena, key_count, sizeof(KeyField));

	for (int k = 0; fields && k < key_count; k++)
		fields[k] = (KeyField){keys[k], table->ranges[keys[k].column]};
	return pack_key(fields, fields ? key_count : 0);
}

Groups table_group(Arena *arena, const Table *source, const SortKey *keys, int key_count, GroupRequest request)
{
	Engine *engine = source->engine;
	Groups groups;

	request.layout = layout_of(arena, source, keys, key_count);
	groups = (Groups){engine->host, request.layout, .sorted = true};
	if (!arena_ok(arena) || source->rows == 0)
		return groups;
	if (key_count == 0 && only_counts_rows(&request)) {
		*arena->status = groups_on_host(engine, arena->call, request.layout, 1, 1, &groups);
		if (arena_ok(arena))
			groups.cells[ROWS_CELL] = source->rows;
		arena->call->strategies |= STRATEGY_BIT(STRATEGY_TOTALS);
	} else
		*arena->status = engine->ops->group(engine, arena->call, &request, &source->input, &groups);
	if (!arena_ok(arena))
		return (Groups){engine->host};
	for (int a = 0; a < GROUPS_ALLOCATIONS; a++)
		arena_adopt(arena, groups.engine, groups.allocations[a]);
	groups.sorted |= groups.rows <= 1;
	return groups;
}

Table table_unpack(Arena *arena, const Groups *groups, int keys, const Finisher *finishers,
                   const ValueRange *ranges, int finisher_count)
{
	ValueRange *all_ranges = arena_host(arena, keys + finisher_count, sizeof(ValueRange));
	Table table;

	for (int c = 0; all_ranges && c < keys + finisher_count; c++)
		all_ranges[c] = c < keys ? groups->layout.fields[c].range : ranges[c - keys];
	table = create_table(arena, groups->engine, all_ranges, keys + finisher_count, groups->rows);
	if (table.rows > 0)
		*arena->status = table.engine->ops->unpack(
		    table.engine, arena->call, &(Unpacking){*groups, keys, finishers, finisher_count, table.input.vectors});
	return arena_ok(arena) ? table : (Table){arena->engine};
}

Table table_to_host_if_small(Arena *arena, const Table *ordered)
{
	Engine *engine = ordered->engine;
	size_t bytes = vectors_bytes(ordered->ranges, ordered->input.columns, ordered->rows);
	Table copy;

	if (ordered->rows == 0 || engine == engine->host || bytes > SMALL_TABLE_BYTES)
		return *ordered;
	copy = create_table(arena, engine->host, ordered->ranges, ordered->input.columns, ordered->rows);
	if (arena_ok(arena))
		*arena->status = engine->ops->download(engine, arena->call, copy.input.vectors->values,
		                                       ordered->input.vectors->values, bytes);
	return arena_ok(arena) ? copy : (Table){arena->engine};
}

Table table_order(Arena *arena, const Table *source, const SortKey *keys, int key_count, uint64_t limit)
{
	Engine *engine = source->engine;
	KeyLayout layout = layout_of(arena, source, keys, key_count);
	int columns = source->input.columns;
	Table ordered =
	    create_table(arena, engine, source->ranges, columns, source->rows < limit ? source->rows : limit);

	if (ordered.rows > 0)
		*arena->status =
		    engine->ops->order(engine, arena->call, &layout, &source->input, ordered.rows, ordered.input.vectors);
	return arena_ok(arena) ? ordered : (Table){arena->engine};
}

/* Makes some rows of a vector readable by the host, in a buffer with nine bytes for each. */
static EngineStatus fetch_vector(Engine *engine, EngineCall *call, Vector *vector, uint32_t rows, char *buffer)
{
	uint8_t *nulls = (uint8_t *)buffer + rows * sizeof(int64_t);
	EngineStatus status = engine->ops->download(engine, call, buffer, vector->values, (size_t)rows * vector->width);

	if (status == ENGINE_OK && vector->nulls)
		status = engine->ops->download(engine, call, nulls, vector->nulls, rows);
	vector->values = buffer;
	vector->nulls = vector->nulls ? nulls : NULL;
	return status;
}

EngineStatus table_read(const Table *table, EngineCall *call, uint32_t first, uint32_t rows, int64_t *cells)
{
	Engine *engine = table->engine;
	int columns = table->input.columns;
	size_t width = row_cells(columns);
	EngineStatus status = ENGINE_OK;
	char *buffer = NULL;

	if (rows == 0)
		return ENGINE_OK;
	if (engine != engine->host && !(buffer = host_allocate(engine, rows * (sizeof(int64_t) + 1))))
		return ENGINE_OUT_OF_MEMORY;
	memset(cells, 0, rows * width * sizeof(int64_t));
	for (int c = 0; c < columns && status == ENGINE_OK; c++) {
		Vector vector = vector_from_row(&table->input.vectors[c], first);

		if (buffer)
			status = fetch_vector(engine, call, &vector, rows, buffer);
		for (size_t row = 0; row < rows && status == ENGINE_OK; row++)
			row_put(cells + row * width, columns, c, vector_get(&vector, row), vector_is_null(&vector, row));
	}
	if (buffer)
		host_release(engine, buffer);
	return status;
}

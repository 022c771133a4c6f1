/* Takes rows in parts, halving a part until its work fits, and copies each part's states out of the engine. */
#include "engine/merge/parts.h"

#include <string.h>

/* A part this small is sorted, since other strategies may size their memory by the values' range. */
#define SMALL_PART_ROWS 8192
#define LEAST_PART_ROWS 16

/* Groups by every column but the weight. */
static Program distinct_rows_program(Arena *arena, const Program *provisional)
{
	uint32_t columns = provisional->columns - provisional->weighted;
	Instruction *instructions = arena_host(arena, provisional->instruction_count + columns, sizeof(Instruction));
	OrderedValue *keys = arena_host(arena, columns, sizeof(OrderedValue));
	Grouping *grouping = arena_host(arena, 1, sizeof(Grouping));
	Program program = *provisional;

	if (!arena_ok(arena))
		return program;
	for (uint32_t i = 0; i < provisional->instruction_count; i++)
		instructions[i] = provisional->instructions[i];
	for (uint32_t c = 0; c < columns; c++) {
		keys[c].value = (Expression){program.instruction_count, 1};
		instructions[program.instruction_count++] = (Instruction){OP_COLUMN, .operand = c};
	}
	*grouping = (Grouping){.keys = {0, columns}, .limit = UINT64_MAX};
	program.instructions = instructions;
	program.keys = keys;
	program.groupings = grouping;
	program.grouping_count = 1;
	return program;
}

Parts *parts_create(EngineJob *job, const Program *program)
{
	Parts *parts = host_allocate(job->engine, sizeof(Parts));
	Arena *arena;

	if (!parts)
		return NULL;
	*parts = (Parts){{job->engine, NULL, &parts->status}};
	arena = &parts->arena;
	parts->program = program->kind == PROGRAM_PROVISIONAL ? distinct_rows_program(arena, program) : *program;
	parts->plans = plan_groupings(arena, &parts->program);
	parts->runs = arena_host(arena, parts->program.grouping_count, sizeof(SortedRuns *));
	parts->ranges = arena_host(arena, program->columns, sizeof(ValueRange));
	for (uint32_t c = 0; arena_ok(arena) && c < program->columns; c++)
		parts->ranges[c] = empty_range();
	for (uint32_t g = 0; arena_ok(arena) && g < parts->program.grouping_count; g++) {
		const GroupingPlan *plan = &parts->plans[g];

		parts->runs[g] = arena_host(arena, plan->aggregation_count, sizeof(SortedRuns));
		for (int a = 0; arena_ok(arena) && a < plan->aggregation_count; a++) {
			const Aggregation *aggregation = &plan->aggregations[a];
			int columns = tuple_columns(plan, aggregation);

			parts->runs[g][a] =
			    (SortedRuns){&job->spill, columns + aggregation->cells, tuple_order(arena, plan, aggregation),
			                 columns,     aggregation->states,          aggregation->state_count};
		}
	}
	if (arena_ok(arena))
		return parts;
	arena_release(arena);
	host_release(job->engine, parts);
	return NULL;
}

void parts_release(Parts *parts)
{
	for (uint32_t g = 0; g < parts->program.grouping_count; g++)
		for (int a = 0; a < parts->plans[g].aggregation_count; a++)
			runs_clear(&parts->runs[g][a]);
	arena_release(&parts->arena);
	host_release(parts->arena.engine, parts);
}

/* Copies a sorted table out of the engine. */
static EngineStatus add_run(EngineCall *call, SortedRuns *runs, const Table *table)
{
	Spill *spill = runs->spill;
	uint64_t start = spill_size(spill);
	size_t most = page_rows(runs->columns);
	int64_t *page = spill_allocate(spill, most * runs_row_bytes(runs));

	for (uint32_t first = 0; first < table->rows && !spill_should_stop(spill); first += most) {
		size_t rows = table->rows - first < most ? table->rows - first : most;

		spill->status = table_read(table, call, first, rows, page);
		spill_append(spill, page, rows * runs_row_bytes(runs));
	}
	spill_free(spill, page);
	runs_add(runs, start);
	return spill->status;
}

/* Forgets the runs from this place in the spill on. */
static void take_back_runs(Parts *parts, uint64_t start)
{
	for (uint32_t g = 0; g < parts->program.grouping_count; g++)
		for (SortedRuns *runs = parts->runs[g]; runs < parts->runs[g] + parts->plans[g].aggregation_count; runs++)
			runs->count -= runs->count > 0 && runs->extents[runs->count - 1].start >= start;
}

/* Adds a run to every aggregation that takes these rows, or to none. */
static EngineStatus add_part(Parts *parts, EngineJob *job, EngineCall *call, const Input *input, int weights)
{
	uint64_t start = spill_size(&job->spill);
	EngineStatus status = ENGINE_OK;
	Arena arena = {job->engine, call, &status};
	Selected selected =
	    select_for(&arena, &parts->program, parts->plans, parts->source, table_of_input(&arena, input), weights);

	for (uint32_t g = 0; g < parts->program.grouping_count; g++)
		for (int a = 0; parts->program.groupings[g].source == parts->source &&
		                a < parts->plans[g].aggregation_count && status == ENGINE_OK;
		     a++) {
			Arena scratch = arena_beside(&arena);
			Table table = evaluate_part(&scratch, &selected, &parts->plans[g], &parts->plans[g].aggregations[a]);

			if (status == ENGINE_OK)
				status = add_run(call, &parts->runs[g][a], &table);
			arena_release(&scratch);
		}
	arena_release(&arena);
	if (status != ENGINE_OK)
		take_back_runs(parts, start);
	return status;
}

typedef struct Place {
	size_t slice;
	uint32_t row;
} Place;

/* At most that many of the input's rows from *place on. It moves *place past them. */
static Input take_rows(Arena *arena, const Input *input, Place *place, uint64_t rows)
{
	size_t slices = 0;
	Vector *vectors;
	uint32_t *slice_rows;

	for (uint64_t ahead = 0; place->slice + slices < input->slices && ahead < rows + place->row;)
		ahead += input->slice_rows[place->slice + slices++];
	vectors = arena_host(arena, slices * input->columns, sizeof(Vector));
	slice_rows = arena_host(arena, slices, sizeof(uint32_t));
	for (size_t s = 0; slice_rows && s < slices; s++) {
		uint32_t left = input->slice_rows[place->slice] - place->row;

		slice_rows[s] = left < rows ? left : rows;
		for (int c = 0; c < input->columns; c++)
			vectors[s * input->columns + c] = vector_from_row(input_vector(input, place->slice, c), place->row);
		rows -= slice_rows[s];
		*place = slice_rows[s] == left ? (Place){place->slice + 1, 0}
		                               : (Place){place->slice, place->row + slice_rows[s]};
	}
	return (Input){vectors, slice_rows, slices, input->columns};
}

bool job_should_retry(EngineJob *job, EngineCall *call, EngineStatus *status, int attempt)
{
	if (*status == ENGINE_OUT_OF_MEMORY && attempt == 0 && job->wait_for_room &&
	    job->wait_for_room(job->owner, call)) {
		*status = ENGINE_OK;
		return true;
	}
	if (*status != ENGINE_OK && *status != ENGINE_FAILED && call_is_cancelled(call))
		*status = ENGINE_CANCELLED;
	return false;
}

EngineStatus parts_add(Parts *parts, EngineJob *job, EngineCall *call, const Input *input, int weights)
{
	uint64_t all = input_rows(input);
	uint64_t rows = all < ENGINE_MAX_ROWS ? all : ENGINE_MAX_ROWS;
	Strategy usual = call->first_strategy;
	EngineStatus status = ENGINE_OK;

	job->spill.call = call;
	for (uint32_t c = 0; parts->source == 0 && c < parts->program.columns; c++) {
		ValueRange range = input_range(input, (int)c);

		merge_range(&parts->ranges[c], &range);
	}
	for (Place place = {0}; place.slice < input->slices && status == ENGINE_OK;) {
		Arena arena = {job->engine, call, &status};
		Place next = place;
		Input part = take_rows(&arena, input, &next, rows);

		call->first_strategy = rows < all && rows <= SMALL_PART_ROWS ? STRATEGY_SORT : usual;
		for (int attempt = 0; status == ENGINE_OK; attempt++) {
			status = add_part(parts, job, call, &part, weights);
			if (!job_should_retry(job, call, &status, attempt))
				break;
		}
		arena_release(&arena);
		if (status == ENGINE_OK)
			place = next;
		else if (status == ENGINE_OUT_OF_MEMORY && rows > LEAST_PART_ROWS) {
			rows = (rows + 1) / 2;
			status = ENGINE_OK;
		}
	}
	call->first_strategy = usual;
	return status;
}

/* Rows that have left the engine, on their way back into it. */
typedef struct RowStream {
	bool (*next)(void *context, int64_t *row);
	void *context;
	int columns;
	int weights;
} RowStream;

/* Returns how many rows it has put in the columns. */
static uint32_t read_stream(const RowStream *stream, int64_t *row, PlainColumn *columns, uint32_t most_rows)
{
	uint32_t rows = 0;

	for (int c = 0; c < stream->columns; c++) {
		columns[c].range = empty_range();
		memset(columns[c].nulls, 0, most_rows);
	}
	for (; rows < most_rows && stream->next(stream->context, row); rows++)
		for (int c = 0; c < stream->columns; c++)
			plain_put(&columns[c], rows, row[c], row_is_null(row, stream->columns, c));
	return rows;
}

static EngineStatus add_stream(Parts *parts, EngineJob *job, EngineCall *call, RowStream stream)
{
	uint32_t most_rows = 4 * page_rows(stream.columns);
	EngineStatus status = ENGINE_OK;
	Arena arena = {job->engine, call, &status};
	PlainColumn *columns = arena_host(&arena, stream.columns, sizeof(PlainColumn));
	int64_t *row = arena_host(&arena, row_cells(stream.columns), sizeof(int64_t));
	uint32_t rows;

	for (int c = 0; columns && c < stream.columns; c++)
		columns[c] =
		    (PlainColumn){arena_host(&arena, most_rows, sizeof(int64_t)), arena_host(&arena, most_rows, 1)};
	/* Now, since to wait for room with a batch in hand could keep that room from coming free. */
	if (job->wait_for_room)
		job->wait_for_room(job->owner, call);
	while (status == ENGINE_OK && (rows = read_stream(&stream, row, columns, most_rows)) > 0) {
		EngineBatch *batch = NULL;

		status = batch_from_columns(job->engine, call, columns, stream.columns, rows, &batch);
		if (status == ENGINE_OK)
			status =
			    parts_add(parts, job, call, &(Input){batch->vectors, &rows, 1, stream.columns}, stream.weights);
		batches_release(job->engine, batch);
	}
	arena_release(&arena);
	return status == ENGINE_OK ? job->spill.status : status;
}

static bool next_counted(void *context, int64_t *row)
{
	Merge *merge = context;

	if (!merge->has_row)
		return false;
	memcpy(row, merge->row, runs_row_bytes(merge->runs));
	merge_advance(merge);
	return true;
}

EngineStatus parts_add_counted(Parts *parts, EngineJob *job, EngineCall *call, Parts *counted)
{
	SortedRuns *runs = counted->runs[0];
	EngineStatus status;
	Merge merge;

	job->spill.call = call;
	merge_begin(&merge, runs, MERGE_WAYS);
	status = add_stream(parts, job, call, (RowStream){next_counted, &merge, runs->columns, runs->columns - 1});
	merge_end(&merge);
	return status;
}

static bool next_merged(void *answer, int64_t *row)
{
	return merged_answer_read(answer, row, 1) > 0;
}

EngineStatus parts_add_sources(Parts *parts, EngineJob *job, EngineCall *call)
{
	EngineStatus status = ENGINE_OK;

	for (uint32_t g = 0; g < parts->program.grouping_count && status == ENGINE_OK; g++) {
		const GroupingPlan *plan = &parts->plans[g];
		MergedAnswer *groups;

		if (!plan->is_source)
			continue;
		groups = merged_answer_begin(plan, program_code(&parts->program), parts->runs[g]);
		if (!groups)
			return job->spill.status;
		parts->source = g + 1;
		status = add_stream(parts, job, call, (RowStream){next_merged, groups, plan->columns, -1});
		merged_answer_end(groups);
	}
	return status;
}

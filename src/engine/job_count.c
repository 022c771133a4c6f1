/* Counts a pass: all of its rows at once if they fit, and else in parts. */
#include <string.h>

#include "engine/job.h"

/* A part this small is sorted, since other strategies may size their memory by the values' range. */
#define SMALL_PART_ROWS 8192
#define LEAST_PART_ROWS 256

static ValueRange derived_range(const Derivation *derivation, const JobData *data, ValueRange range)
{
	if (derivation->buckets)
		range = (ValueRange){0, (int64_t)data->buckets[derivation->buckets - 1].count - 1, range.has_nulls};
	else if (derivation->constant)
		range = (ValueRange){0};
	else if (range.min <= range.max)
		range = (ValueRange){range.min >> derivation->shift, range.max >> derivation->shift, range.has_nulls};
	range.has_nulls |= derivation->only_if != STEP_ACCEPT;
	return range;
}

/* Selects rows and derives columns into vectors of their own, and counts those. */
static EngineStatus count_selected(EngineJob *job, EngineCall *call, CountRequest request, const Input *input,
                                   EngineResult **result)
{
	Engine *engine = job->engine;
	Selection selection = {job->spec.conditions, job->data, .columns = request.columns + input->weighted,
	                       .where = request.where};
	ValueRange ranges[MAX_SELECTED_COLUMNS];
	Vector vectors[MAX_SELECTED_COLUMNS];
	uint32_t rows = input_rows(input);
	Input selected = {vectors, &rows, 1, selection.columns, input->weighted};
	EngineStatus status;
	size_t bytes;
	void *memory;

	for (int c = 0; c < selection.columns; c++) {
		selection.inputs[c] = c < request.columns ? request.tuple[c].input : input->columns - 1;
		if (c < request.columns) {
			selection.derivations[c] = request.tuple[c].derivation;
			request.tuple[c].input = c;
		}
		ranges[c] = derived_range(&selection.derivations[c], &job->data, input_range(input, selection.inputs[c]));
	}
	bytes = vectors_bytes(ranges, selection.columns, rows);
	status = engine->ops->allocate(engine, call, bytes, &memory);
	if (status != ENGINE_OK)
		return status;
	vectors_at(memory, ranges, selection.columns, rows, vectors);
	status = engine->ops->select(engine, call, &selection, input, vectors, &rows);
	if (status == ENGINE_OK)
		status = engine->ops->count(engine, call, &request, &selected, result);
	engine->ops->release(engine, memory, bytes);
	return status;
}

static EngineStatus count_input(EngineJob *job, EngineCall *call, const CountRequest *request, const Input *input,
                                EngineResult **result)
{
	if (input_rows(input) > ENGINE_MAX_ROWS)
		return ENGINE_TOO_LARGE;
	if (request_selects(request) && input->slices > 0)
		return count_selected(job, call, *request, input, result);
	return job->engine->ops->count(job->engine, call, request, input, result);
}

static bool fewer_rows_might_fit(EngineStatus status)
{
	return status == ENGINE_OUT_OF_MEMORY || status == ENGINE_TOO_LARGE;
}

static EngineStatus count_patiently(EngineJob *job, EngineCall *call, const CountRequest *request,
                                    const Input *input, EngineResult **result)
{
	EngineStatus status = count_input(job, call, request, input, result);

	if (status == ENGINE_OUT_OF_MEMORY && job->wait_for_room && job->wait_for_room(job->owner, call))
		status = count_input(job, call, request, input, result);
	return status != ENGINE_OK && status != ENGINE_FAILED && call_is_cancelled(call) ? ENGINE_CANCELLED : status;
}

static CountRequest unfinished(const CountRequest *request)
{
	CountRequest tuples = request_for(FINISH_TUPLES, request->columns);

	memcpy(tuples.tuple, request->tuple, sizeof(tuples.tuple));
	tuples.where = request->where;
	/* Buckets are not known until all rows have been seen. */
	for (int c = 0; c < tuples.columns; c++)
		if (tuples.tuple[c].derivation.buckets)
			tuples.tuple[c].derivation = (Derivation){.only_if = tuples.tuple[c].derivation.only_if};
	return tuples;
}

/* Copies a FINISH_TUPLES result out of the engine. */
static EngineStatus add_run(EngineJob *job, EngineCall *call, SortedRuns *runs, const EngineResult *result)
{
	Spill *spill = &job->spill;
	uint64_t start = spill_size(spill);
	int64_t *page = spill_allocate(spill, RESULT_PAGE_ROWS * runs->row_bytes);

	spill->call = call;
	for (uint64_t first = 0; first < result->rows && !spill_should_stop(spill); first += RESULT_PAGE_ROWS) {
		size_t rows = result->rows - first < RESULT_PAGE_ROWS ? result->rows - first : RESULT_PAGE_ROWS;

		spill->status = job->engine->ops->read(job->engine, call, result, first, rows, page);
		spill_append(spill, page, rows * runs->row_bytes);
	}
	spill_free(spill, page);
	runs_add(runs, start);
	return spill->status;
}

typedef struct Place {
	size_t slice;
	uint32_t row;
} Place;

/* Lists at most that many pending rows from *place on, and moves *place past them. */
static EngineStatus take_part(const EngineJob *job, Place *place, uint64_t rows, SliceList *part)
{
	const Input *pending = &job->pending.input;
	EngineStatus status = ENGINE_OK;

	*part = (SliceList){.input = {.columns = pending->columns, .weighted = pending->weighted}};
	while (rows > 0 && place->slice < pending->slices && status == ENGINE_OK) {
		uint32_t left = pending->slice_rows[place->slice] - place->row;
		uint32_t taken = left < rows ? left : rows;
		Vector vectors[MAX_INPUT_COLUMNS];

		for (int c = 0; c < pending->columns; c++)
			vectors[c] = vector_from_row(input_vector(pending, place->slice, c), place->row);
		status = slice_list_add(part, &job->engine->memory, vectors, taken);
		rows -= taken;
		*place = taken == left ? (Place){place->slice + 1, 0} : (Place){place->slice, place->row + taken};
	}
	return status;
}

static EngineStatus count_part(EngineJob *job, EngineCall *call, int pass, Place *place, uint64_t rows,
                               bool by_sorting, EngineResult **result)
{
	CountRequest request = unfinished(&job->spec.pass[pass]);
	Strategy usual = call->first_strategy;
	SliceList part;
	EngineStatus status = take_part(job, place, rows, &part);

	call->first_strategy = by_sorting ? STRATEGY_SORT : usual;
	if (status == ENGINE_OK)
		status = count_patiently(job, call, &request, &part.input, result);
	call->first_strategy = usual;
	slice_list_clear(&part, &job->engine->memory);
	return status;
}

/* Takes as many rows at a time as fit. */
static EngineStatus fold_pass(EngineJob *job, EngineCall *call, int pass)
{
	uint64_t all = input_rows(&job->pending.input);
	uint64_t rows = all < ENGINE_MAX_ROWS ? all : ENGINE_MAX_ROWS;
	EngineStatus status = ENGINE_OK;

	for (Place place = {0}; place.slice < job->pending.input.slices && status == ENGINE_OK;) {
		Place next = place;
		EngineResult *result;

		status = count_part(job, call, pass, &next, rows, rows < all && rows <= SMALL_PART_ROWS, &result);
		if (status == ENGINE_OK) {
			status = add_run(job, call, &job->folded[pass], result);
			job->engine->ops->release_result(job->engine, result);
			place = next;
		} else if (fewer_rows_might_fit(status) && rows > LEAST_PART_ROWS) {
			rows = (rows + 1) / 2;
			status = ENGINE_OK;
		}
	}
	return status;
}

EngineStatus job_fold(EngineJob *job, EngineCall *call)
{
	if (job_is_positional(job))
		return ENGINE_OK;
	for (int pass = 0; pass < job->spec.passes; pass++) {
		EngineStatus status = fold_pass(job, call, pass);

		if (status != ENGINE_OK)
			return status;
	}
	job_drop_pending(job);
	return ENGINE_OK;
}

EngineStatus job_count(EngineJob *job, EngineCall *call, int pass, JobAnswer *answer)
{
	*answer = (JobAnswer){job, pass};
	if (job->folded[pass].count == 0) {
		EngineStatus status =
		    count_patiently(job, call, &job->spec.pass[pass], &job->pending.input, &answer->result);

		if (!fewer_rows_might_fit(status) || job_is_positional(job))
			return status;
	}
	call->strategies |= STRATEGY_BIT(STRATEGY_MERGE);
	return fold_pass(job, call, pass);
}

#include "engine/job.h"

#include <string.h>

/* Folded counts pass through host memory in pieces of this many rows. */
#define FOLD_PIECE_ROWS 65536

static void *host_allocate(Engine *engine, size_t bytes)
{
	return engine->memory.allocate(engine->memory.context, bytes);
}

static void host_release(Engine *engine, void *memory)
{
	engine->memory.release(engine->memory.context, memory);
}

static void batch_release(Engine *engine, EngineBatch *batch)
{
	if (batch->memory)
		engine->ops->release(engine, batch->memory, batch->bytes);
	host_release(engine, batch);
}

EngineStatus batch_upload(Engine *engine, EngineCall *call, const void *encoded, const ValueRange *ranges,
                          int columns, uint32_t rows, EngineBatch **batch)
{
	EngineBatch *made = host_allocate(engine, sizeof(EngineBatch) + columns * sizeof(Vector));
	EngineStatus status;

	if (!made)
		return ENGINE_OUT_OF_MEMORY;
	*made = (EngineBatch){.bytes = vectors_bytes(ranges, columns, rows), .rows = rows};
	status = engine->ops->allocate(engine, call, made->bytes, &made->memory);
	if (status == ENGINE_OK)
		status = engine->ops->upload(engine, call, made->memory, encoded, made->bytes);
	if (status != ENGINE_OK) {
		batch_release(engine, made);
		return status;
	}
	vectors_at(made->memory, ranges, columns, rows, made->vectors);
	*batch = made;
	return ENGINE_OK;
}

static void set_clear(Engine *engine, RowSet *set)
{
	while (set->batches) {
		EngineBatch *batch = set->batches;

		set->batches = batch->next;
		batch_release(engine, batch);
	}
	set->batch_bytes = 0;
	slice_list_clear(&set->slices, &engine->memory);
}

static EngineStatus set_add_batch(Engine *engine, RowSet *set, EngineBatch *batch)
{
	batch->next = set->batches;
	set->batches = batch;
	set->batch_bytes += batch->bytes;
	return slice_list_add(&set->slices, &engine->memory, batch->vectors, batch->rows);
}

static EngineStatus set_add_columns(Engine *engine, EngineCall *call, RowSet *set, const PlainColumn *columns,
                                    uint32_t rows)
{
	int count = set->slices.input.columns;
	ValueRange ranges[MAX_INPUT_COLUMNS] = {0};
	EngineBatch *batch;
	EngineStatus status;
	void *encoded;

	if (rows == 0)
		return ENGINE_OK;
	for (int c = 0; c < count; c++)
		ranges[c] = columns[c].range;
	encoded = host_allocate(engine, vectors_bytes(ranges, count, rows));
	if (!encoded)
		return ENGINE_OUT_OF_MEMORY;
	vectors_encode(encoded, columns, count, rows);
	status = batch_upload(engine, call, encoded, ranges, count, rows, &batch);
	host_release(engine, encoded);
	return status == ENGINE_OK ? set_add_batch(engine, set, batch) : status;
}

/* Adds the rows of a FINISH_TUPLES result to a weighted set. */
static EngineStatus set_add_result(Engine *engine, EngineCall *call, RowSet *set, const EngineResult *result)
{
	int count = set->slices.input.columns;
	size_t cells = RESULT_TUPLE_CELL + count;
	int64_t *piece = host_allocate(engine, FOLD_PIECE_ROWS * ((cells + count) * sizeof(int64_t) + count));
	EngineStatus status = piece ? ENGINE_OK : ENGINE_OUT_OF_MEMORY;

	for (uint64_t first = 0; first < result->rows && status == ENGINE_OK; first += FOLD_PIECE_ROWS) {
		size_t rows = result->rows - first < FOLD_PIECE_ROWS ? result->rows - first : FOLD_PIECE_ROWS;
		int64_t *values = piece + rows * cells;
		uint8_t *nulls = memset(values + rows * count, 0, rows * count);
		PlainColumn columns[MAX_TUPLE_COLUMNS + 1];

		status = call_is_cancelled(call) ? ENGINE_CANCELLED
		                                 : engine->ops->read(engine, call, result, first, rows, piece);
		if (status != ENGINE_OK)
			break;
		for (int c = 0; c < count; c++) {
			columns[c] = (PlainColumn){values + c * rows, nulls + c * rows, empty_range()};
			for (size_t r = 0; r < rows; r++)
				plain_put(&columns[c], r, result_value(piece + r * cells, c), result_is_null(piece + r * cells, c));
		}
		status = set_add_columns(engine, call, set, columns, rows);
	}
	if (piece)
		host_release(engine, piece);
	return status;
}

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

/* Counts the folded rows of a pass, whose columns are its tuple's in order, selected and derived but for buckets.
 */
static EngineStatus count_folded(EngineJob *job, EngineCall *call, int pass, CountRequest request,
                                 EngineResult **result)
{
	request.where = STEP_ACCEPT;
	for (int c = 0; c < request.columns; c++) {
		request.tuple[c].input = c;
		request.tuple[c].derivation = (Derivation){.buckets = request.tuple[c].derivation.buckets};
	}
	return count_input(job, call, &request, &job->folded[pass].slices.input, result);
}

static CountRequest unfinished(const CountRequest *request)
{
	CountRequest tuples = request_for(FINISH_TUPLES, request->columns);

	memcpy(tuples.tuple, request->tuple, sizeof(tuples.tuple));
	tuples.where = request->where;
	/* Buckets are not known until all rows have been seen. */
	for (int c = 0; c < tuples.columns; c++)
		tuples.tuple[c].derivation.buckets = 0;
	return tuples;
}

/* Merging whenever the folded rows have doubled keeps them near the distinct tuples, in linear time overall. */
static EngineStatus merge_if_doubled(EngineJob *job, EngineCall *call, int pass)
{
	RowSet *folded = &job->folded[pass];
	EngineResult *result;
	EngineStatus status;

	if (input_rows(&folded->slices.input) <= 2 * job->merged_rows[pass])
		return ENGINE_OK;
	status = count_folded(job, call, pass, unfinished(&job->spec.pass[pass]), &result);
	if (status != ENGINE_OK)
		return status;
	set_clear(job->engine, folded);
	job->merged_rows[pass] = result->rows;
	status = set_add_result(job->engine, call, folded, result);
	job->engine->ops->release_result(job->engine, result);
	return status;
}

/* Takes as many slices at a time as fit. */
static EngineStatus fold_pass(EngineJob *job, EngineCall *call, int pass)
{
	const Input *pending = &job->pending.slices.input;
	CountRequest request = unfinished(&job->spec.pass[pass]);
	size_t step = pending->slices;

	for (size_t first = 0; first < pending->slices;) {
		Input part = *pending;
		EngineResult *result;
		EngineStatus status;

		part.vectors = input_vector(pending, first, 0);
		part.slice_rows += first;
		part.slices = pending->slices - first < step ? pending->slices - first : step;
		status = count_input(job, call, &request, &part, &result);
		if (fewer_rows_might_fit(status) && part.slices > 1) {
			step = part.slices / 2;
			continue;
		}
		if (status != ENGINE_OK)
			return status;
		if (job->merged_rows[pass] == 0)
			job->merged_rows[pass] = result->rows;
		status = set_add_result(job->engine, call, &job->folded[pass], result);
		job->engine->ops->release_result(job->engine, result);
		if (status == ENGINE_OK)
			status = merge_if_doubled(job, call, pass);
		if (status != ENGINE_OK)
			return status;
		first += part.slices;
	}
	return ENGINE_OK;
}

static bool is_positional(const EngineJob *job)
{
	return job->spec.passes == 1 && job->spec.pass[0].finisher == FINISH_STRETCH_ENDS;
}

void job_init(EngineJob *job, Engine *engine, const JobSpec *spec)
{
	*job = (EngineJob){.engine = engine, .spec = *spec};
	job->pending.slices.input = (Input){.columns = spec->columns, .weighted = spec->weighted};
	for (int pass = 0; pass < spec->passes; pass++)
		job->folded[pass].slices.input = (Input){.columns = spec->pass[pass].columns + 1, .weighted = true};
}

void job_release(EngineJob *job)
{
	set_clear(job->engine, &job->pending);
	for (int pass = 0; pass < job->spec.passes; pass++)
		set_clear(job->engine, &job->folded[pass]);
}

EngineStatus job_add_batch(EngineJob *job, EngineBatch *batch)
{
	return set_add_batch(job->engine, &job->pending, batch);
}

EngineStatus job_add_columns(EngineJob *job, EngineCall *call, const PlainColumn *columns, uint32_t rows)
{
	return set_add_columns(job->engine, call, &job->pending, columns, rows);
}

EngineStatus job_add_slice(EngineJob *job, const Vector *vectors, uint32_t rows)
{
	return slice_list_add(&job->pending.slices, &job->engine->memory, vectors, rows);
}

EngineStatus job_fold(EngineJob *job, EngineCall *call)
{
	if (is_positional(job))
		return ENGINE_OK;
	for (int pass = 0; pass < job->spec.passes; pass++) {
		EngineStatus status = fold_pass(job, call, pass);

		if (status != ENGINE_OK)
			return status;
	}
	set_clear(job->engine, &job->pending);
	return ENGINE_OK;
}

EngineStatus job_count(EngineJob *job, EngineCall *call, int pass, EngineResult **result)
{
	EngineStatus status;

	if (job->folded[pass].slices.input.slices == 0) {
		status = count_input(job, call, &job->spec.pass[pass], &job->pending.slices.input, result);
		if (!fewer_rows_might_fit(status) || is_positional(job))
			return status;
	}
	status = fold_pass(job, call, pass);
	if (status == ENGINE_OK)
		status = count_folded(job, call, pass, job->spec.pass[pass], result);
	set_clear(job->engine, &job->folded[pass]);
	return status;
}

/* A job's life in the service, from its opening to its answer. intake.c takes in its batches. */
#include "service/jobs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "service/budget.h"
#include "service/job_state.h"
#include "service/rent.h"
#include "service/service.h"
#include "service/spread.h"

/* Shares of the blocks shrink toward the end, so that the feeders finish together. */
#define SHARES_OF_REMAINING_BLOCKS 32
#define FEWEST_VISITS 128

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Job) registry = LIST_HEAD_INITIALIZER(registry);
static uint64_t last_id;
static _Atomic uint64_t finished;
static _Atomic uint64_t activity;

bool job_wait_for_room(void *owner, EngineCall *call)
{
	Job *job = owner;
	JobPhase phase = atomic_exchange(&job->phase, PHASE_WAITING);
	bool has_room;

	/* It cannot be counted in parts, so all that can be evicted must be. */
	if (job_is_positional(&job->work))
		cache_give_way();
	has_room = budget_take_turn(call);
	job->phase = phase;
	return has_room;
}

static void begin_scans(Job *job, const OpenJob *open, const DictionaryKey *keys, Reader *reader)
{
	const Viewpoint *viewpoint = open->tables > 0 ? read_viewpoint(reader) : &(Viewpoint){0};
	int columns = (int)job->work.program.columns;

	job->viewpoint = memcpy(service_allocate(viewpoint_bytes(viewpoint), 1), viewpoint, viewpoint_bytes(viewpoint));
	job_open_dictionaries(job, keys, open->dictionaries, *reader, open->tables);
	job->tables = open->tables;
	job->scans = service_allocate(job->tables, sizeof(Scan));
	for (uint32_t t = 0; t < job->tables; t++) {
		DecodedScan table;

		read_table_scan(reader, columns, &table);
		scan_begin(&job->scans[t], &table, job->dictionaries, job->viewpoint, columns, open->cache_only,
		           &job->report);
		job->blocks_total += table.blocks;
		job->rent_key = rent_key(job->rent_key, &table, columns);
	}
}

/* Finds the blocks that need no visit, as far as the service knows the WAL. */
static JobOpened sort_blocks(Job *job)
{
	ScanForecast forecast = {0};
	JobOpened opened = {job->id, .wal_to = job->viewpoint->after_maps};

	for (uint32_t t = 0; t < job->tables; t++)
		scan_sort_blocks(&job->scans[t], &forecast);
	job->report.cached_blocks = forecast.cached;
	job->blocks_left = forecast.to_read + forecast.to_recheck;
	job->blocks_done = job->blocks_total - job->blocks_left;
	opened.blocks_to_read = forecast.to_read;
	opened.blocks_to_recheck = forecast.to_recheck;
	if (forecast.awaiting_wal > 0)
		opened.wal_from = change_log_backlog(opened.wal_to, forecast.awaiting_wal);
	return opened;
}

bool job_sort_again(Job *job, JobOpened *opened)
{
	bool is_in_time;

	pthread_mutex_lock(&job->lock);
	is_in_time = !job->has_visits && !job->closed;
	if (is_in_time)
		*opened = sort_blocks(job);
	pthread_mutex_unlock(&job->lock);
	return is_in_time;
}

bool job_pay_rent(Job *job, uint32_t share)
{
	uint64_t key = job->rent_key;

	job->rent_key = 0;
	return key != 0 && rent_pay(key, share);
}

Job *job_open(const void *body, size_t bytes, JobOpened *opened)
{
	Reader reader = {body, bytes};
	Job *job = service_allocate(1, sizeof(Job));
	const OpenJob *open;
	const DictionaryKey *keys;
	Program program;

	read_open(&reader, &open, &program, &keys);
	job->program_bytes = service_allocate(program_bytes(&program), 1);
	program_write(&program, job->program_bytes);
	program_read(&program, job->program_bytes, program_bytes(&program));
	job_attach_maps(job, &program);

	activity++;
	job->pid = open->pid;
	job->role = open->role;
	job->references = 1;
	pthread_mutex_init(&job->lock, NULL);
	pthread_cond_init(&job->changed, NULL);
	job_init(&job->work, service_engine, &program);
	job->work.spill.file_limit = job->disk_limit = open->spill_limit;
	job->work.wait_for_room = job_wait_for_room;
	job->work.owner = job;

	begin_scans(job, open, keys, &reader);
	*opened = sort_blocks(job);

	pthread_mutex_lock(&registry_lock);
	/* The pid keeps a worker from joining another service's job, should the service be replaced in mid-query. */
	opened->job = job->id = (uint64_t)getpid() << 40 | ++last_id;
	LIST_INSERT_HEAD(&registry, job, link);
	pthread_mutex_unlock(&registry_lock);
	return job;
}

Job *job_join(uint64_t id)
{
	Job *job;

	pthread_mutex_lock(&registry_lock);
	LIST_FOREACH (job, &registry, link)
		if (job->id == id) {
			job->references++;
			break;
		}
	pthread_mutex_unlock(&registry_lock);
	return job;
}

void job_let_go_of_batches(Job *job)
{
	budget_let_go(job->held_bytes);
	job->held_bytes = 0;
}

void job_release_batches(Job *job)
{
	batches_release(service_engine, job->batches);
	job->batches = NULL;
	job->batch_bytes = 0;
	job_let_go_of_batches(job);
}

void job_release_rows(Job *job)
{
	job_release(&job->work);
	job_release_batches(job);
	held_clear(&job->held);
	for (uint32_t t = 0; t < job->tables; t++)
		scan_end(&job->scans[t]);
	job->tables = 0;
}

void job_leave(Job *job, bool abandon)
{
	bool last;

	if (abandon)
		job->abandoned = true;
	pthread_mutex_lock(&registry_lock);
	last = --job->references == 0;
	if (last)
		LIST_REMOVE(job, link);
	pthread_mutex_unlock(&registry_lock);
	if (!last)
		return;
	job_release_rows(job);
	job_close_dictionaries(job);
	pthread_cond_destroy(&job->changed);
	pthread_mutex_destroy(&job->lock);
	free(job->scans);
	free(job->viewpoint);
	free(job->program_bytes);
	free(job);
	activity++;
}

bool job_note(Job *job, EngineStatus status, const EngineCall *call)
{
	service_end_if_failed(status, call);
	job->report.strategies |= call->strategies;
	if (status == ENGINE_OK && job->abandoned)
		status = ENGINE_CANCELLED;
	if (job->failure.status == ENGINE_OK && status != ENGINE_OK) {
		job->failure.status = status;
		snprintf(job->failure.text, sizeof(job->failure.text), "%s", call->error);
		/* Its client may not ask for a long time. */
		job_release_rows(job);
	}
	return job->failure.status == ENGINE_OK;
}

bool job_is_sound(Job *job, Failure *failure)
{
	EngineCall call = {0};
	bool sound;

	activity++;
	pthread_mutex_lock(&job->lock);
	sound = job_note(job, ENGINE_OK, &call);
	if (!sound)
		*failure = job->failure;
	pthread_mutex_unlock(&job->lock);
	return sound;
}

VisitList *job_next_visits(Job *job, size_t *bytes)
{
	int columns = (int)job->work.program.columns;
	VisitList *list;
	BlockVisit *visits;
	uint8_t *is_kept;
	size_t share;

	pthread_mutex_lock(&job->lock);
	job->has_visits = true;
	share = FEWEST_VISITS + job->blocks_left / SHARES_OF_REMAINING_BLOCKS;
	share = share < MAX_BATCH_BLOCKS ? share : MAX_BATCH_BLOCKS;
	list = service_allocate(1, sizeof(VisitList) + share * sizeof(BlockVisit) + columns);
	visits = (BlockVisit *)(list + 1);
	while (job->current_table < job->tables &&
	       (list->visits = scan_next_visits(&job->scans[job->current_table], visits, share)) == 0)
		job->current_table++;
	list->table = job->current_table;
	is_kept = (uint8_t *)(visits + list->visits);
	for (int c = 0; list->visits > 0 && c < columns; c++)
		is_kept[c] = scan_column_is_kept(&job->scans[list->table], c);
	job->blocks_left -= list->visits;
	pthread_mutex_unlock(&job->lock);
	*bytes = sizeof(VisitList) + list->visits * sizeof(BlockVisit) + columns;
	return list;
}

/* Workers do not wait for their last batch to be taken in, so it may still be on its way. */
static EngineStatus await_batches(Job *job, EngineCall *call, uint64_t batches)
{
	while (job->batches_received < batches && job->failure.status == ENGINE_OK) {
		if (job->abandoned || call_is_cancelled(call))
			return ENGINE_CANCELLED;
		service_wait_briefly(&job->changed, &job->lock);
	}
	job->closed = true;
	if (job->failure.status == ENGINE_OK &&
	    (job->batches_received != batches || job->blocks_done != job->blocks_total)) {
		snprintf(call->error, sizeof(call->error), "The rows that arrived are not those that were sent.");
		return ENGINE_CANCELLED;
	}
	return ENGINE_OK;
}

/* From here on the job has all of its rows. */
static bool close_input(Job *job, EngineCall *call, uint64_t batches)
{
	bool has_cached_rows = job->closed;
	bool sound = job_note(job, await_batches(job, call, batches), call);

	for (uint32_t t = 0; sound && !has_cached_rows && t < job->tables; t++)
		sound = job_note(job, scan_add_cached_rows(&job->scans[t], call, &job->work, &job->report), call);
	budget_end_turn();
	return sound;
}

static EngineStatus send_result(JobAnswer *answer, uint32_t result, EngineCall *call,
                                const LeaderConnection *leader)
{
	size_t cells = row_cells(result_columns(&answer->program, result));
	size_t page_rows = job_answer_page_rows(answer, result);
	int64_t *page = service_allocate(1 + page_rows * cells, sizeof(int64_t));
	EngineStatus status;
	size_t rows;

	page[0] = result;
	while ((status = job_answer_read(answer, call, result, page + 1, page_rows, &rows)) == ENGINE_OK && rows > 0)
		if (!leader->send_rows(leader->context, page, (1 + rows * cells) * sizeof(int64_t))) {
			status = ENGINE_CANCELLED;
			break;
		}
	free(page);
	return status;
}

/* Sending keeps engine memory that is not held, since a backend takes in rows without waiting for anything. */
static EngineStatus send_answer(Job *job, EngineCall *call, const Program *program, Spreader *spreader,
                                const LeaderConnection *leader)
{
	uint64_t start = service_microseconds();
	JobAnswer answer;
	EngineStatus status;

	job->phase = PHASE_COUNTING;
	status = job_evaluate(&job->work, call, program, &answer);
	budget_end_turn();
	job->report.count_microseconds += service_microseconds() - start;
	job->phase = PHASE_SENDING;
	if (!(status == ENGINE_OK && spreader && answer.tables && spread_take(spreader, answer.tables, call, &status)))
		for (uint32_t result = 0; status == ENGINE_OK && result < program_results(program); result++)
			status = send_result(&answer, result, call, leader);
	job_answer_release(&answer);
	return status;
}

static bool evaluate(Job *job, EngineCall *call, const Evaluation *evaluation, Spreader *spreader,
                     const LeaderConnection *leader)
{
	Program program = evaluation->has_program ? evaluation->program : job->work.program;

	job_attach_maps(job, &program);
	program.held = job->held.tables;
	program.held_count = job->held.count;
	return close_input(job, call, evaluation->batches) &&
	       job_note(job, send_answer(job, call, &program, spreader, leader), call);
}

bool job_can_evaluate(const Job *job, const Evaluation *evaluation)
{
	return evaluation->has_program ? job_accepts(&job->work, &evaluation->program)
	                               : job->work.program.kind != PROGRAM_PROVISIONAL;
}

ValueRange *job_ranges(Job *job, uint64_t batches, const LeaderConnection *leader, size_t *count, Failure *failure)
{
	EngineCall call = {.cancelled = leader->has_left, .context = leader->context};
	ValueRange *ranges = NULL;

	pthread_mutex_lock(&job->lock);
	*count = job->work.program.columns;
	if (close_input(job, &call, batches))
		ranges = service_allocate(*count, sizeof(ValueRange));
	for (size_t c = 0; ranges && c < *count; c++)
		ranges[c] = job_column_range(&job->work, (int)c);
	*failure = job->failure;
	pthread_mutex_unlock(&job->lock);
	return ranges;
}

bool job_probe(Job *job, const Evaluation *evaluation, Spreader *spreader, const LeaderConnection *leader,
               Failure *failure)
{
	EngineCall call = {.cancelled = leader->has_left, .context = leader->context};
	bool sound;

	pthread_mutex_lock(&job->lock);
	sound = evaluate(job, &call, evaluation, spreader, leader);
	*failure = job->failure;
	pthread_mutex_unlock(&job->lock);
	return sound;
}

bool job_finish(Job *job, const Evaluation *evaluation, const LeaderConnection *leader, JobReport *report,
                Failure *failure)
{
	EngineCall call = {.cancelled = leader->has_left, .context = leader->context};
	bool sound;

	pthread_mutex_lock(&job->lock);
	sound = evaluate(job, &call, evaluation, NULL, leader);
	job->phase = PHASE_CACHING;
	held_clear(&job->held);
	job_let_go_of_batches(job);
	for (uint32_t t = 0; sound && t < job->tables; t++)
		sound = job_note(job, scan_publish(&job->scans[t], &call, &job->report), &call);

	job->report.spilled_bytes = job->work.spill.file_bytes;
	job_release_rows(job);
	if (job->report.heap_blocks > 0 && job_dictionary_overflowed(job)) {
		job->report.dictionary_was_full = true;
		job->report.cached_rows = 0;
	}
	if (job->report.cache_was_full || job->report.dictionary_was_full ||
	    job->report.strategies & STRATEGY_BIT(STRATEGY_MERGE))
		cache_note_shortage();
	if (job->rent_key != 0)
		rent_close_account(job->rent_key);
	finished += sound;
	job->report.evictions = sound ? cache_take_evictions() : 0;
	*report = job->report;
	*failure = job->failure;
	pthread_mutex_unlock(&job->lock);
	return sound;
}

uint64_t jobs_finished(void)
{
	return finished;
}

uint64_t jobs_activity(void)
{
	return activity;
}

JobInfo *jobs_list(size_t *count)
{
	size_t open = 0;
	JobInfo *list;
	Job *job;

	pthread_mutex_lock(&registry_lock);
	LIST_FOREACH (job, &registry, link)
		open++;
	list = service_allocate(open, sizeof(JobInfo));
	*count = 0;
	LIST_FOREACH (job, &registry, link)
		if (!job->abandoned)
			list[(*count)++] = (JobInfo){job->blocks_done, job->blocks_total, job->pid, job->role, job->phase};
	pthread_mutex_unlock(&registry_lock);
	return list;
}

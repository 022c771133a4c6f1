/* A job's dictionaries and rankings. They last until its last connection leaves, so these need no lock of its. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dictionary/patterns.h"
#include "dictionary/ranks.h"
#include "engine/shares.h"
#include "service/cache/rankings.h"
#include "service/cache/store.h"
#include "service/job_state.h"
#include "service/service.h"

/* A dictionary must not outlive a TRUNCATE or a rewrite just because the job has opened it. Returns whether any
 * table may be cached. */
static bool evict_earlier_files(Reader scans, uint32_t tables, int columns)
{
	bool may_be_cached = false;

	for (uint32_t t = 0; t < tables; t++) {
		DecodedScan table;

		read_table_scan(&scans, columns, &table);
		if (table.keys)
			cache_evict_other_file(table.table);
		may_be_cached |= table.keys != NULL;
	}
	return may_be_cached;
}

void job_open_dictionaries(Job *job, const DictionaryKey *keys, uint32_t count, Reader scans, uint32_t tables)
{
	bool may_be_cached = count > 0 && evict_earlier_files(scans, tables, (int)job->work.program.columns);

	job->dictionaries = service_allocate(column_keys_for((int)job->work.program.columns), sizeof(Dictionary *));
	for (const DictionaryKey *key = keys; key < keys + count; key++)
		job->dictionaries[key->column] = dictionary_open(may_be_cached ? key : NULL);
}

void job_close_dictionaries(Job *job)
{
	for (uint32_t source = 0; source < job->ranking_count; source++)
		ranking_release(job->rankings[source]);
	for (uint32_t c = 0; c < job->work.program.columns; c++)
		if (job->dictionaries[c])
			dictionary_close(job->dictionaries[c], job->rows_received);
	free(job->rankings);
	free(job->dictionaries);
	dictionaries_trim();
}

bool job_dictionary_overflowed(const Job *job)
{
	for (uint32_t c = 0; c < job->work.program.columns; c++)
		if (job->dictionaries[c] && dictionary_found_no_room(job->dictionaries[c]))
			return true;
	return false;
}

void job_attach_maps(const Job *job, const Program *program)
{
	for (IdMap *map = program->maps; map < program->maps + program->map_count; map++)
		ranking_attach(map->source < job->ranking_count ? job->rankings[map->source] : NULL, map);
}

Dictionary *job_dictionary(const Job *job, uint32_t column)
{
	return column < job->work.program.columns ? job->dictionaries[column] : NULL;
}

static void end_call(Job *job, EngineStatus status, const EngineCall *call)
{
	if (status == ENGINE_OK)
		return;
	pthread_mutex_lock(&job->lock);
	job_note(job, status, call);
	pthread_mutex_unlock(&job->lock);
}

bool job_intern(Job *job, Reader request, FileReply *reply)
{
	const InternRequest *intern = reader_take(&request, 1, sizeof(InternRequest));
	Dictionary *dictionary = job_dictionary(job, intern->column);
	EngineCall call = {0};

	if (!dictionary)
		return false;
	reply->bytes = sizeof(Interned) + count_packed(request.next, request.left) * sizeof(uint32_t);
	reply->body = service_allocate(reply->bytes, 1);
	end_call(job,
	         dictionary_intern(dictionary, &call, job->disk_limit, request.next, request.left, reply->body,
	                           &reply->descriptor),
	         &call);
	return true;
}

bool job_rank(Job *job, Reader request, const LeaderConnection *leader, FileReply *reply)
{
	const RankRequest *rank = reader_take(&request, 1, sizeof(RankRequest));
	Dictionary *dictionary = job_dictionary(job, rank->column);
	EngineCall call = {.cancelled = leader->has_left, .context = leader->context};
	uint32_t count = request.left / sizeof(uint32_t);
	Ranking **ranking;

	if (!dictionary || count > dictionary_count(dictionary))
		return false;
	if (!job->rankings)
		job->rankings = service_allocate(MAX_JOB_RANKINGS, sizeof(Ranking *));
	job->ranking_count = rank->source < job->ranking_count ? job->ranking_count : rank->source + 1;
	ranking = &job->rankings[rank->source];
	ranking_release(*ranking);
	if (count == 0)
		*ranking = ranking_find(dictionary, (RankingKey){rank->order});
	else
		end_call(job,
		         ranking_create(dictionary, &call, job->disk_limit, rank->order, (const uint32_t *)request.next,
		                        count, ranking),
		         &call);
	*reply = (FileReply){service_allocate(1, sizeof(Ranked)), sizeof(Ranked), -1};
	if (*ranking) {
		*(Ranked *)reply->body = (Ranked){(*ranking)->count, (*ranking)->has_ties};
		reply->descriptor = fcntl((*ranking)->file.descriptor, F_DUPFD_CLOEXEC, 0);
	}
	return true;
}

static FileReply hold_matches(Job *job, const uint8_t *matches, uint32_t count)
{
	Allocation memory = held_allocate(count, matches);
	HeldTables *tables;
	FileReply reply;

	if (!memory.memory)
		return (FileReply){.descriptor = -1};
	tables = service_allocate(1, held_tables_bytes(1));
	tables->count = 1;
	*tables->tables =
	    (HeldTable){memory.memory, 0, 0, {!memchr(matches, 0, count), memchr(matches, 1, count) != NULL}, count, 1};
	pthread_mutex_lock(&job->lock);
	reply = held_add(&job->held, tables, memory);
	pthread_mutex_unlock(&job->lock);
	return reply;
}

bool job_match(Job *job, Reader request, const LeaderConnection *leader, FileReply *reply)
{
	const MatchRequest *match = reader_take(&request, 1, sizeof(MatchRequest));
	Dictionary *dictionary = job_dictionary(job, match->column);
	EngineCall call = {.cancelled = leader->has_left, .context = leader->context};
	uint8_t *matches;
	bool has_ended;

	if (!dictionary || match->count > dictionary_count(dictionary))
		return false;
	matches = service_allocate(match->count, 1);
	has_ended =
	    run_in_shares(&call, service_cores, match->count, match_pattern,
	                  &(Matching){dictionary_lock(dictionary), request.next, request.next + request.left, matches});
	dictionary_unlock(dictionary);
	if (has_ended)
		*reply = hold_matches(job, matches, match->count);
	free(matches);
	return has_ended;
}

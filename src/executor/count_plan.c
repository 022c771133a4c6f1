/* Carries the plans' structs through PostgreSQL's copying and serializing of nodes, and adds up a job's cost. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"

#include "client/settings.h"
#include "compat.h"
#include "executor/count_plan.h"

/* In units of cpu_operator_cost: the messages to and from the service take about 0.2 ms. */
#define EMPTY_JOB 24000
#define EMPTY_BACKEND_JOB 4000
#define GPU_SPEED_UP 30

static Const *pack(const void *items, size_t count, size_t size)
{
	bytea *packed = palloc(VARHDRSZ + count * size);

	SET_VARSIZE(packed, VARHDRSZ + count * size);
	if (count > 0)
		memcpy(VARDATA(packed), items, count * size);
	return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(packed), false, false);
}

/* A copy, since a bytea's contents are not aligned. */
static void *unpack(const List *packed, int place)
{
	const bytea *bytes = (bytea *)DatumGetPointer(list_nth_node(Const, packed, place)->constvalue);

	return memcpy(palloc(VARSIZE(bytes) - VARHDRSZ), VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ);
}

List *pack_count_plan(const CountPlan *plan)
{
	void *program = palloc(program_bytes(&plan->program));

	program_write(&plan->program, program);
	return list_concat(list_make4(pack(plan, 1, sizeof(CountPlan)), pack(program, program_bytes(&plan->program), 1),
	                              pack(plan->outputs, plan->output_count, sizeof(Output)),
	                              pack(plan->sources, plan->source_count, sizeof(TableSource))),
	                   list_make5(pack(plan->tests, plan->test_count, sizeof(PlannedTest)),
	                              pack(plan->buckets, plan->bucket_count, sizeof(PlannedBuckets)),
	                              pack(plan->codings, plan->coding_count, sizeof(PlannedCoding)),
	                              pack(plan->formulas, plan->formula_count, sizeof(PlannedFormula)),
	                              pack(plan->joins, plan->join_count, sizeof(PlannedJoin))));
}

CountPlan *unpack_count_plan(const List *packed)
{
	CountPlan *plan = unpack(packed, 0);

	program_read(&plan->program, unpack(packed, 1), program_bytes(&plan->program));
	plan->outputs = unpack(packed, 2);
	plan->sources = unpack(packed, 3);
	plan->tests = unpack(packed, 4);
	plan->buckets = unpack(packed, 5);
	plan->codings = unpack(packed, 6);
	plan->formulas = unpack(packed, 7);
	plan->joins = unpack(packed, 8);
	return plan;
}

List *pack_choice_plan(const ChoicePlan *plan)
{
	return list_make1(pack(plan, 1, sizeof(ChoicePlan)));
}

ChoicePlan *unpack_choice_plan(const List *packed)
{
	return unpack(packed, 0);
}

List *pack_feed_plan(const FeedPlan *plan)
{
	size_t table_columns = (size_t)plan->table_count * plan->columns;

	return lappend(list_make5(pack(plan, 1, sizeof(FeedPlan)), pack(plan->types, plan->columns, sizeof(StoredType)),
	                          pack(plan->relations, plan->table_count, sizeof(Oid)),
	                          pack(plan->attnums, table_columns, sizeof(AttrNumber)),
	                          pack(plan->ranges, table_columns, sizeof(ValueRange))),
	               pack(plan->dictionaries, plan->columns, sizeof(DictionaryKey)));
}

FeedPlan *unpack_feed_plan(const List *packed)
{
	FeedPlan *plan = unpack(packed, 0);

	plan->types = unpack(packed, 1);
	plan->relations = unpack(packed, 2);
	plan->attnums = unpack(packed, 3);
	plan->ranges = unpack(packed, 4);
	plan->dictionaries = unpack(packed, 5);
	return plan;
}

double blocks_worth_workers(void)
{
	return 4.0 * min_parallel_table_scan_size;
}

Cost empty_job_cost(void)
{
	return EMPTY_JOB * cpu_operator_cost;
}

Cost empty_backend_job_cost(void)
{
	return EMPTY_BACKEND_JOB * cpu_operator_cost;
}

Cost job_cost(const JobCosts *costs, double blocks, double blocks_to_read, bool on_gpu)
{
	Cost either_way = costs->other_children + blocks * costs->answering;
	Cost reading = blocks_to_read * costs->reading;

	/* The backend counts so few by itself, without the cache. */
	if (blocks * costs->rows_per_block < settings.min_rows)
		return either_way + empty_backend_job_cost() +
		       blocks * (costs->counting + costs->reading + costs->encoding);
	if (costs->workers > 0 && blocks_to_read >= blocks_worth_workers())
		reading = parallel_setup_cost + reading / (costs->workers + 1);
	return either_way + (1 + costs->probes) * empty_job_cost() +
	       blocks * costs->counting / (on_gpu ? GPU_SPEED_UP : Max(costs->cpu_speed_up, 1)) + reading +
	       blocks_to_read * costs->encoding;
}

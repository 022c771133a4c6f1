/* See chooser.h. */
#include "postgres.h"

#include <math.h>

#include "optimizer/optimizer.h"

#include "client/load_requests.h"
#include "client/settings.h"
#include "executor/chooser.h"
#include "executor/early_stop.h"
#include "executor/give_ups.h"
#include "executor/narrowed_scan.h"

/* A consumer that stops just after a job has taken over has paid a fifth more than for the alternative alone. */
#define PATIENCE 5
/* An alternative that costs less than this many empty jobs would feel the cost of the questions. */
#define CHEAP_IN_JOBS 4
#define MOST_TRUST 1024

/* As this backend last found it. The GPU is assumed, since that hope leads to asking the service. */
static bool engine_was_cpu;

static bool is_weighed(const Chooser *chooser)
{
	return (chooser->plan->is_weighed || chooser->leeway > 0) && settings.min_rows > 0;
}

static Cost cost_of_job(const Chooser *chooser, double blocks, double blocks_to_read)
{
	return job_cost(&chooser->plan->job, blocks, blocks_to_read,
	                !engine_was_cpu && settings.engine != ENGINE_CHOICE_CPU);
}

bool chooser_begins_with_alternative(Chooser *chooser)
{
	const ChoicePlan *plan = chooser->plan;
	Cost least;

	chooser->rows_returned = -1;
	if (!is_weighed(chooser) || plan->cost_per_row_returned == 0 || !consumer_may_stop_early(chooser->node))
		return false;
	chooser->rows_returned = 0;
	least = cost_of_job(chooser, plan->blocks, plan->bypassed_blocks);
	if (least < plan->cost_per_row_returned) {
		chooser->rows_to_review = plan->can_take_over ? 1 : PG_INT64_MAX;
		return false;
	}
	chooser->rows_to_review =
	    plan->can_take_over ? (int64)Min(ceil(PATIENCE * least / plan->cost_per_row_returned), 1e18) : PG_INT64_MAX;
	chooser->cause = DECLINE_EARLY_STOP;
	return true;
}

bool chooser_wants_review(Chooser *chooser)
{
	if (chooser->rows_returned < chooser->rows_to_review)
		return false;
	chooser->rows_to_review *= 2;
	return true;
}

/* Of a consumer that may stop, the guess is that it will read as many rows again. */
static Cost cost_to_beat(const Chooser *chooser)
{
	Cost per_row = chooser->plan->cost_per_row_returned;
	Cost spent = (double)chooser->rows_returned * per_row;

	if (chooser->rows_returned < 0)
		return chooser->alternative_cost;
	return Min(Max(spent, per_row), chooser->alternative_cost - spent);
}

static bool decline(Chooser *chooser, DeclineCause cause)
{
	bool is_cheap = chooser->alternative_cost < CHEAP_IN_JOBS * empty_job_cost();

	chooser->cause = cause;
	chooser->trust = chooser->trust_left = is_cheap ? Min(2 * chooser->trust + 1, MOST_TRUST) : 0;
	return false;
}

void chooser_note_give_up(Chooser *chooser)
{
	chooser->rows_to_review = PG_INT64_MAX;
	remember_give_up(chooser->node);
}

void chooser_give_leeway(const Chooser *join, Chooser *side)
{
	side->leeway = is_weighed(join) ? cost_to_beat(join) - cost_of_job(join, join->blocks, 0) : 0;
}

bool job_is_worth_binding(Chooser *chooser)
{
	if (chooser->has_alternative && settings.min_rows > 0 && gave_up_lately(chooser->node))
		return decline(chooser, DECLINE_GAVE_UP);
	if (!is_weighed(chooser))
		return true;
	if (chooser->trust_left > 0) {
		chooser->trust_left--;
		return false;
	}
	if (!chooser->narrowed_scan)
		return true;
	chooser->alternative_cost = chooser->plan->cost_per_row_fetched *
	                            estimate_narrowed_scan(chooser->narrowed_scan, chooser->node->ps_ExprContext);
	return cost_to_beat(chooser) > empty_job_cost() || decline(chooser, DECLINE_COST);
}

bool job_is_worth_opening(Chooser *chooser, const Program *program)
{
	HeapSize size;

	if (!is_weighed(chooser))
		return true;
	size = measure_heap(chooser->node, program);
	chooser->blocks = size.blocks;
	chooser->bypass = size.bypass;
	if (chooser->leeway > 0)
		chooser->alternative_cost =
		    cost_of_job(chooser, size.blocks, chooser->plan->bypassed_blocks) + chooser->leeway;
	/* The table may have grown, and the alternative prunes partitions as the node has. */
	else if (!chooser->narrowed_scan)
		chooser->alternative_cost = chooser->plan->alternative_cost * size.blocks / chooser->plan->blocks;
	if (cost_to_beat(chooser) < cost_of_job(chooser, size.blocks, 0))
		return decline(chooser, DECLINE_COST);
	return cost_to_beat(chooser) >= cost_of_job(chooser, size.blocks, size.bypassed_blocks) ||
	       decline(chooser, DECLINE_CACHE_BYPASSED);
}

/*
 * The cache would save each run `saving`, and filling it takes `price`. Once that is paid, this run does it only if
 * that makes it little slower, or nobody else can. If it does not, the client has ended.
 */
static bool fills_cache(const Chooser *chooser, JobClient *client, Cost saving, Cost price)
{
	if (saving <= 0)
		client_withdraw(client);
	else if (saving * WHOLE_RENT >= price * FIRST_PRICE || !can_request_load())
		return client_pay_rent(client, saving / price);
	else if (client_pay_rent(client, saving / (price + parallel_setup_cost))) {
		client_withdraw(client);
		request_load(cacheable_columns(chooser->node));
	}
	return false;
}

bool job_is_worth_reading(Chooser *chooser, JobClient *client, double blocks_to_read)
{
	Cost cached;
	Cost now;

	if (!is_weighed(chooser))
		return true;
	if (client->link)
		engine_was_cpu = link_hello(client->link)->no_gpu_reason[0] != '\0';
	else
		chooser->bypass = client->facts.cache_note;
	cached = cost_of_job(chooser, chooser->blocks, 0);
	now = cost_of_job(chooser, chooser->blocks, blocks_to_read);
	if (now <= cost_to_beat(chooser) ||
	    fills_cache(chooser, client, cost_to_beat(chooser) - cached, now - cached)) {
		chooser->trust = 0;
		return true;
	}
	return decline(chooser, cost_to_beat(chooser) <= cached ? DECLINE_COST
	                        : chooser->bypass               ? DECLINE_CACHE_BYPASSED
	                                                        : DECLINE_NOT_CACHED);
}

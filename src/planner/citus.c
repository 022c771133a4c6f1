/* See citus.h. Citus must be the first library to load, so this hook is called before its own. */
#include "postgres.h"

#include "optimizer/planner.h"

#include "client/settings.h"
#include "executor/count_plan.h"
#include "planner/citus.h"
#include "planner/paths.h"
#include "planner/two_stages.h"

#define CITUS_SCAN "Citus Adaptive"
#define CITUS_PATH "CitusCustomScanPath"

static planner_hook_type next_planner;
/* Citus gives no text for a subquery. False too while the query that loads this library is planned. */
static bool plans_statement;

/* It does not where each group lies on one shard, and Citus sends the workers the whole query. */
static bool coordinator_aggregates(const Plan *plan)
{
	bool aggregates = false;

	for (; plan; plan = plan->lefttree) {
		const CustomScanMethods *methods = IsA(plan, CustomScan) ? ((const CustomScan *)plan)->methods : NULL;

		if (methods && strcmp(methods->CustomName, CITUS_SCAN) == 0)
			return aggregates;
		aggregates |= IsA(plan, Agg) || methods == &count_scan_methods;
	}
	return false;
}

/* Only Citus knows what it would push down, so it plans the query as written first. Planning changes a query. */
static PlannedStmt *plan_beside_citus(Query *query, const char *text, int options, ParamListInfo parameters)
{
	Query *in_stages = settings.enable && query->hasAggs ? count_in_two_stages(query) : NULL;
	PlannedStmt *planned = next_planner(query, text, options, parameters);

	return in_stages && coordinator_aggregates(planned->planTree)
	           ? next_planner(in_stages, text, options, parameters)
	           : planned;
}

static PlannedStmt *plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	bool was_statement = plans_statement;
	PlannedStmt *planned;

	if (!GetCustomScanMethods(CITUS_SCAN, true))
		return next_planner(query, text, options, parameters);
	plans_statement = text != NULL;
	PG_TRY();
	{
		planned = plan_beside_citus(query, text, options, parameters);
	}
	PG_FINALLY();
	{
		plans_statement = was_statement;
	}
	PG_END_TRY();
	return planned;
}

void install_citus_hook(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_query;
}

bool is_citus_subplan(const RelOptInfo *input)
{
	const Path *scan = below_projection(input->cheapest_total_path);

	return !plans_statement && IsA(scan, CustomPath) &&
	       strcmp(((const CustomPath *)scan)->methods->CustomName, CITUS_PATH) == 0;
}

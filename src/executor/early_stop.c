/* See early_stop.h. */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "compat.h"
#include "executor/early_stop.h"

static ExecutorRun_hook_type next_executor_run_hook;
/* That of the latest run, if it was asked for all rows. After a nested query, the outer one is thus in doubt. */
static const EState *running_to_end;

static void executor_run_hook(EXECUTOR_RUN_PARAMETERS)
{
	running_to_end = count == 0 ? query->estate : NULL;
	(next_executor_run_hook ? next_executor_run_hook : standard_ExecutorRun)(EXECUTOR_RUN_ARGUMENTS);
}

void install_early_stop_hook(void)
{
	next_executor_run_hook = ExecutorRun_hook;
	ExecutorRun_hook = executor_run_hook;
}

/* `is_drained`: all of the plan's own rows are read. */
static bool drains_outer_plan(const Plan *plan, bool is_drained)
{
	switch (nodeTag(plan)) {
	case T_Sort:
	case T_Hash:
	case T_ModifyTable:
		return true;
	case T_Agg:
		return is_drained || ((const Agg *)plan)->aggstrategy == AGG_PLAIN ||
		       ((const Agg *)plan)->aggstrategy == AGG_HASHED;
	case T_MergeJoin:
		return is_drained && IS_OUTER_JOIN(((const Join *)plan)->jointype) &&
		       ((const Join *)plan)->jointype != JOIN_RIGHT;
	case T_WindowAgg:
		return is_drained && !((const WindowAgg *)plan)->runCondition;
	case T_Limit:
		return is_drained && !((const Limit *)plan)->limitCount;
	default:
		return is_drained;
	}
}

static bool drains(const Plan *plan, bool is_drained, const Plan *target)
{
	ListCell *cell;

	check_stack_depth();
	if (!plan || plan == target)
		return plan && is_drained;
	if (IsA(plan, SubqueryScan))
		return drains(((const SubqueryScan *)plan)->subplan, is_drained, target);
	foreach (cell, IsA(plan, Append)        ? ((const Append *)plan)->appendplans
	               : IsA(plan, MergeAppend) ? ((const MergeAppend *)plan)->mergeplans
	                                        : NIL)
		if (drains(lfirst(cell), is_drained, target))
			return true;
	return drains(plan->lefttree, drains_outer_plan(plan, is_drained), target) ||
	       drains(plan->righttree, false, target);
}

bool consumer_may_stop_early(const PlanState *node)
{
	return !drains(node->state->es_plannedstmt->planTree, node->state == running_to_end, node->plan);
}

bool plan_drains(const Plan *plan, const Plan *target)
{
	return drains(plan, true, target);
}

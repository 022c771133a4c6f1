/* See explain.h. */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/ruleutils.h"

#include "executor/explain.h"

static char *describe_scan_column(PlanState *node, int column, bool with_tables, List *ancestors, ExplainState *es)
{
	TargetEntry *entry = list_nth(((CustomScan *)node->plan)->custom_scan_tlist, column);

	return deparse_expression((Node *)entry->expr, set_deparse_context_plan(es->deparse_cxt, node->plan, ancestors),
	                          with_tables, false);
}

/* As in stock, a scan names a column's table only when verbose, and the nodes above it when there are several. */
void explain_scan_columns(const char *label, PlanState *node, int first, int count, List *ancestors,
                          ExplainState *es)
{
	List *texts = NIL;

	for (int c = first; c < first + count; c++)
		texts =
		    lappend(texts, describe_scan_column(node, c, es->verbose || explained_tables(es) > 1, ancestors, es));
	if (texts)
		ExplainPropertyList(label, texts, es);
}

static void explain_condition(const char *label, PlanState *feed, int place, bool with_tables, List *ancestors,
                              ExplainState *es)
{
	List *conditions = ((CustomScan *)feed->plan)->custom_scan_tlist;

	if (conditions && !equal(list_nth_node(TargetEntry, conditions, place)->expr, makeBoolConst(true, false)))
		ExplainPropertyText(label, describe_scan_column(feed, place, with_tables, ancestors, es), es);
}

void explain_filter(PlanState *feed, List *ancestors, ExplainState *es)
{
	explain_condition("Filter", feed, 0, es->verbose, ancestors, es);
}

void explain_joins(const CountPlan *plan, PlanState *feed, List *ancestors, ExplainState *es)
{
	static const char *const types[] = {[JOIN_INNER] = "Inner",
	                                    [JOIN_LEFT] = "Left",
	                                    [JOIN_RIGHT] = "Right",
	                                    [JOIN_SEMI] = "Semi",
	                                    [JOIN_ANTI] = "Anti"};
	List *joins = NIL;

	for (int j = 0; j < plan->join_count; j++)
		joins = lappend(joins, psprintf("%s on %s", types[plan->joins[j].type],
		                                describe_scan_column(feed, 1 + j, true, ancestors, es)));
	if (!joins)
		return;
	ExplainPropertyList("Joins", joins, es);
	explain_condition("Join Filter", feed, 1 + plan->join_count, true, ancestors, es);
}

void explain_job(const JobFacts *facts, ExplainState *es)
{
	const JobReport *report = &facts->report;

	if (!es->analyze || facts->engine[0] == '\0')
		return;
	ExplainPropertyText("Engine", facts->engine, es);
	if (facts->engine_note[0])
		ExplainPropertyText("Engine Note", facts->engine_note, es);
	ExplainPropertyText("Strategy", describe_strategies(report), es);
	ExplainPropertyUInteger("Cached Blocks", NULL, report->cached_blocks, es);
	ExplainPropertyUInteger("Rechecked Blocks", NULL, report->rechecked_blocks, es);
	if (report->skipped_blocks > 0)
		ExplainPropertyUInteger("Skipped Blocks", NULL, report->skipped_blocks, es);
	ExplainPropertyUInteger("Heap Blocks", NULL, report->heap_blocks, es);
	if (facts->cache_note)
		ExplainPropertyText("Cache Note", facts->cache_note, es);
	if (es->timing) {
		ExplainPropertyFloat("Feed Time", "ms", facts->feed_milliseconds, 3, es);
		ExplainPropertyFloat("Count Time", "ms", (double)report->count_microseconds / 1000, 3, es);
		ExplainPropertyFloat("Job Time", "ms", facts->total_milliseconds, 3, es);
	}
}

/* Plans each grouping once, so that evaluating it at once and in parts agree on where every state lies. */
#include "engine/aggregation.h"

static bool needs_summary(const Aggregate *aggregate)
{
	return aggregate->kind >= AGGREGATE_DISTINCT;
}

static bool is_plain_total(const Aggregate *aggregate)
{
	return !needs_summary(aggregate) && aggregate->distinct_by.count == 0;
}

static uint64_t flip_for_mode(bool descending)
{
	return descending ? FLIP_FOR_GREATEST : FLIP_FOR_LEAST;
}

void summary_states(bool descending, State states[SUMMARY_STATES])
{
	states[0] = (State){.cell = ROWS_CELL, .kind = STATE_VALUES};
	states[1] = (State){{0, 1}, 0, SUMMARY_DISTINCT_CELL, STATE_DISTINCT};
	states[2] = (State){{0, 1}, flip_for_mode(descending), SUMMARY_MODE_CELL, STATE_MODE};
}

/* The cell of a state, which is added unless the aggregation has it. */
static uint32_t cell_of(Aggregation *aggregation, StateKind kind, Expression argument, uint64_t flip)
{
	State *state = aggregation->states;

	for (; state < aggregation->states + aggregation->state_count; state++)
		if (state->kind == kind && state->flip == flip && same_expression(state->argument, argument))
			return state->cell;
	*state = (State){argument, flip, aggregation->cells, kind};
	aggregation->state_count++;
	aggregation->cells += state_width(kind);
	return state->cell;
}

/* Has room for that many aggregates. NULL on failure. */
static Aggregation *add_aggregation(Arena *arena, GroupingPlan *plan, size_t room)
{
	Aggregation *aggregation = &plan->aggregations[plan->aggregation_count++];

	aggregation->states = arena_host(arena, 1 + 2 * room, sizeof(State));
	aggregation->finishers = arena_host(arena, room, sizeof(Finisher));
	aggregation->aggregates = arena_host(arena, room, sizeof(uint32_t));
	if (!arena_ok(arena))
		return NULL;
	cell_of(aggregation, STATE_VALUES, (Expression){0}, 0);
	return aggregation;
}

static void add_finisher(Aggregation *aggregation, Finisher finisher, uint32_t aggregate)
{
	aggregation->finishers[aggregation->finisher_count] = finisher;
	aggregation->aggregates[aggregation->finisher_count++] = aggregate;
}

static Finisher plan_total(Aggregation *totals, const Code *code, const Aggregate *aggregate)
{
	Finisher finisher = {.kind = aggregate->kind,
	                     .counts_nulls = expression_column(code, aggregate->argument) >= 0};

	finisher.count_cell =
	    cell_of(totals, finisher.counts_nulls ? STATE_NULLS : STATE_VALUES, aggregate->argument, 0);
	if (aggregate->kind == AGGREGATE_MIN || aggregate->kind == AGGREGATE_MAX) {
		finisher.flip = aggregate->kind == AGGREGATE_MAX ? FLIP_FOR_GREATEST : FLIP_FOR_LEAST;
		finisher.cell = cell_of(totals, STATE_EXTREME, aggregate->argument, finisher.flip);
	} else if (aggregate->kind != AGGREGATE_COUNT)
		finisher.cell = cell_of(totals, STATE_SUM, aggregate->argument, 0);
	return finisher;
}

/* Argument by argument, so that an engine evaluates each once. */
static void plan_totals(Arena *arena, GroupingPlan *plan, const Code *code, bool *placed)
{
	uint32_t count = plan->grouping->aggregates.count;
	Aggregation *totals = add_aggregation(arena, plan, count);

	for (uint32_t first = 0; totals && first < count; first++)
		for (uint32_t a = first, end = placed[first] ? 0 : count; a < end; a++)
			if (!placed[a] && same_expression(plan->aggregates[a].argument, plan->aggregates[first].argument)) {
				add_finisher(totals, plan_total(totals, code, &plan->aggregates[a]), a);
				placed[a] = true;
			}
}

static bool same_tuple(const Program *program, Span a, Span b)
{
	for (uint32_t k = 0; a.count == b.count && k < a.count; k++)
		if (!same_expression(program->keys[a.first + k].value, program->keys[b.first + k].value))
			return false;
	return a.count == b.count;
}

/* Takes the aggregates that are distinct by the same values as `first`. */
static void plan_distinct_totals(Arena *arena, const Program *program, GroupingPlan *plan, uint32_t first,
                                 bool *placed)
{
	uint32_t count = plan->grouping->aggregates.count;
	Span tuple = plan->aggregates[first].distinct_by;
	Aggregation *scan = &plan->aggregations[plan->aggregation_count];
	Aggregation *totals = arena_host(arena, 1, sizeof(Aggregation));
	bool *others = arena_host(arena, count, sizeof(bool));
	Code code = program_code(program);

	for (uint32_t a = 0; others && a < count; a++) {
		others[a] = !same_tuple(program, plan->aggregates[a].distinct_by, tuple);
		placed[a] |= !others[a];
	}
	plan_totals(arena, plan, &code, others);
	if (!arena_ok(arena))
		return;
	*totals = *scan;
	scan->state_count = scan->cells = 1;
	scan->distinct_by = program->keys + tuple.first;
	scan->distinct_count = (int)tuple.count;
	scan->of_tuples = totals;
}

/* Takes the aggregates of one value from `first` on, except modes that break ties the other way than the first. */
static void plan_summary(Arena *arena, GroupingPlan *plan, uint32_t first, bool *placed)
{
	uint32_t count = plan->grouping->aggregates.count;
	Expression value = plan->aggregates[first].argument;
	bool has_mode = false;
	Aggregation *summary;
	size_t room = 0;

	for (uint32_t a = first; a < count; a++)
		room += same_expression(plan->aggregates[a].argument, value);
	if (!(summary = add_aggregation(arena, plan, room)))
		return;
	summary->summary = SUMMARY_DISTINCT;
	summary->value = value;
	for (uint32_t a = first; a < count; a++) {
		const Aggregate *aggregate = &plan->aggregates[a];
		bool is_mode = aggregate->kind == AGGREGATE_MODE;

		if (placed[a] || !needs_summary(aggregate) || !same_expression(aggregate->argument, value) ||
		    (is_mode && has_mode && summary->descending != (aggregate->descending != 0)))
			continue;
		has_mode |= is_mode;
		summary->descending = is_mode ? aggregate->descending : summary->descending;
		summary->summary = aggregate->kind == AGGREGATE_DISTINCT ? summary->summary : SUMMARY_MODE;
		add_finisher(summary,
		             (Finisher){flip_for_mode(aggregate->descending), aggregate->kind,
		                        aggregate->kind == AGGREGATE_DISTINCT ? SUMMARY_DISTINCT_CELL : SUMMARY_MODE_CELL,
		                        SUMMARY_DISTINCT_CELL},
		             a);
		placed[a] = true;
	}
}

static void plan_grouping(Arena *arena, const Program *program, GroupingPlan *plan)
{
	const Grouping *grouping = plan->grouping;
	uint32_t count = grouping->aggregates.count;
	bool *placed = arena_host(arena, count, sizeof(bool));
	Code code = program_code(program);
	uint32_t summarized = 0;

	plan->key_count = (int)grouping->keys.count;
	plan->columns = plan->key_count + (int)count;
	plan->keys = plan->key_count ? program->keys + grouping->keys.first : NULL;
	plan->aggregates = count ? program->aggregates + grouping->aggregates.first : NULL;
	for (uint32_t a = 0; placed && a < count; a++)
		summarized += placed[a] = !is_plain_total(&plan->aggregates[a]);
	plan->aggregations = arena_host(arena, 1 + summarized, sizeof(Aggregation));
	plan->order = arena_host(arena, grouping->order.count + plan->key_count, sizeof(SortKey));
	plan->sorted_by = arena_host(arena, grouping->order.count, sizeof(Expression));
	if (!placed || !arena_ok(arena))
		return;

	for (uint32_t s = 0; s < grouping->order.count; s++) {
		const OrderedValue *key = &program->keys[grouping->order.first + s];
		int column = expression_column(&code, key->value);

		if (column < 0) {
			column = plan->columns + plan->sorted_by_count;
			plan->sorted_by[plan->sorted_by_count++] = key->value;
		}
		plan->order[plan->order_count++] = (SortKey){column, key->descending != 0, key->nulls_first != 0};
	}
	for (int k = 0; k < plan->key_count; k++)
		plan->order[plan->order_count++] =
		    (SortKey){k, plan->keys[k].descending != 0, plan->keys[k].nulls_first != 0};
	if (summarized < count || count == 0)
		plan_totals(arena, plan, &code, placed);
	for (uint32_t a = 0; a < count; a++)
		placed[a] = is_plain_total(&plan->aggregates[a]);
	for (uint32_t a = 0; a < count && arena_ok(arena); a++)
		if (!placed[a] && needs_summary(&plan->aggregates[a]))
			plan_summary(arena, plan, a, placed);
		else if (!placed[a])
			plan_distinct_totals(arena, program, plan, a, placed);
}

GroupingPlan *plan_groupings(Arena *arena, const Program *program)
{
	GroupingPlan *plans = arena_host(arena, program->grouping_count, sizeof(GroupingPlan));

	for (uint32_t g = 0; arena_ok(arena) && g < program->grouping_count; g++) {
		GroupingPlan *source = program->groupings[g].source > 0 ? &plans[program->groupings[g].source - 1] : NULL;

		plans[g].grouping = &program->groupings[g];
		plan_grouping(arena, program, &plans[g]);
		plans[g].may_be_unordered =
		    program->unordered && plans[g].grouping->having.count == 0 && !may_leave_out_rows(plans[g].grouping);
		if (source)
			source->is_source = source->may_be_unordered = true;
	}
	return arena_ok(arena) ? plans : NULL;
}

SortKey *tuple_order(Arena *arena, const GroupingPlan *plan, const Aggregation *aggregation)
{
	int columns = tuple_columns(plan, aggregation);
	SortKey *order = arena_host(arena, columns, sizeof(SortKey));

	for (int k = 0; order && k < columns; k++)
		order[k] = k < plan->key_count ? key_order(plan)[k] : (SortKey){k, aggregation->descending};
	return order;
}

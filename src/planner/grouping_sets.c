/* See grouping_sets.h. */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "planner/grouping_sets.h"

static Expr *key_of(const CountQuery *query, int reference)
{
	return get_sortgroupref_tle(reference, query->root->processed_tlist)->expr;
}

/* By now the planner has expanded the clause into a list of references to keys for each set. */
bool match_grouping_sets(CountQuery *query)
{
	List *sets = query->root->parse->groupingSets;
	List *totals = NIL;
	ListCell *set;
	ListCell *cell;

	if (list_length(sets) > MAX_GROUPINGS)
		return false;
	/* Above the node, a constant would stand for itself, and not for the key that a set makes NULL. */
	foreach (cell, sets ? query->keys : NIL)
		if (!contain_var_clause((Node *)((QueryOrder *)lfirst(cell))->expression))
			return false;
	foreach (set, sets) {
		List *keys = NIL;

		foreach (cell, (List *)lfirst(set))
			keys = lappend(keys, key_of(query, lfirst_int(cell)));
		if (keys)
			query->sets = lappend(query->sets, keys);
		else
			totals = lappend(totals, NIL);
	}
	query->sets = list_concat(query->sets, totals);
	return true;
}

int grouping_bits(const CountQuery *query, const GroupingFunc *call, List *set)
{
	int bits = 0;
	ListCell *cell;

	foreach (cell, call->refs)
		bits = bits << 1 | !list_member(set, key_of(query, lfirst_int(cell)));
	return bits;
}

/* The complement of all rows leaves none active, which gives NULL. */
static Expression constant_for(const CountQuery *query, ProgramBuilder *builder, const Expr *key, List *set)
{
	if (IsA(key, GroupingFunc))
		builder_emit(builder,
		             (Instruction){OP_CONSTANT, .operand = grouping_bits(query, (GroupingFunc *)key, set)});
	else {
		builder_emit(builder, (Instruction){OP_SAVE});
		builder_emit(builder, (Instruction){OP_COMPLEMENT});
	}
	return builder_end_expression(builder);
}

static void add_copy(const CountQuery *query, ProgramBuilder *builder, Grouping grouping, List *set)
{
	uint32 first = grouping.keys.first;

	grouping.keys.first = builder_program(builder).key_count;
	for (int k = 0; k < (int)grouping.keys.count; k++) {
		OrderedValue key = builder_program(builder).keys[first + k];
		const QueryOrder *planned = k < list_length(query->keys) ? list_nth(query->keys, k) : NULL;

		if (planned && !list_member(set, planned->expression))
			key.value = constant_for(query, builder, planned->expression, set);
		append_item(&builder->keys, key);
	}
	/* A total that the engine dropped would look like that of no rows. */
	if (!set) {
		grouping.having = (Expression){0};
		grouping.limit = PG_UINT64_MAX;
	}
	append_item(&builder->groupings, grouping);
}

void repeat_for_sets(const CountQuery *query, ProgramBuilder *builder, CountPlan *plan)
{
	Program program = builder_program(builder);
	size_t bytes = (program.grouping_count - plan->first_result) * sizeof(Grouping);
	const Grouping *originals = memcpy(palloc(bytes), program.groupings + plan->first_result, bytes);
	ListCell *cell;

	plan->results_per_set = (int)program.grouping_count - plan->first_result;
	plan->set_count = Max(list_length(query->sets), 1);
	plan->total_count = !query->sets && !query->keys;
	if (query->sets)
		builder->groupings.len -= (int)bytes;
	foreach (cell, query->sets) {
		plan->total_count += lfirst(cell) == NIL;
		for (int g = 0; g < plan->results_per_set; g++)
			add_copy(query, builder, originals[g], lfirst(cell));
	}
}

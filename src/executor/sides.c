/* See sides.h. */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "client/settings.h"
#include "executor/count_node.h"
#include "executor/sides.h"
#include "feed/slots.h"

/* Its tables travel with the program, each in at most a word for a row. The keys may take two more. */
bool side_fits(double rows, int columns)
{
	double words = rows * (columns + 2);

	return words <= MAX_TABLE_WORDS &&
	       (settings.memory_limit_kb == 0 || words * sizeof(int64) <= 1024.0 * settings.memory_limit_kb);
}

/* A row with a NULL key matches nothing, so it matters only to a join that preserves it. */
static bool can_matter(const PlannedJoin *join, const ResultReader *reader)
{
	for (int k = 0; join->type != JOIN_RIGHT && k < join->keys; k++)
		if (result_is_null(reader, k))
			return false;
	return true;
}

static SideRows read_side(const PlannedJoin *join, const Binding *binding, ResultStore *store)
{
	SideRows side = {0, join->columns, palloc(join->columns * sizeof(SideColumn))};
	ResultReader reader;

	for (int c = 0; c < join->columns; c++) {
		const Output *output = &binding->plan->outputs[c];

		side.columns[c] = (SideColumn){
		    {palloc_extended(store->rows * sizeof(int64), MCXT_ALLOC_HUGE), palloc0(store->rows), empty_range()},
		    output->value_type,
		    output->coding == NO_CODING ? (Coding){.count = 0} : binding->codings[output->coding]};
	}
	for (result_reader_begin(&reader, store); reader.row; result_reader_advance(&reader)) {
		if (!can_matter(join, &reader))
			continue;
		for (int c = 0; c < join->columns; c++)
			plain_put(&side.columns[c].codes, side.count, reader.row[c], result_is_null(&reader, c));
		side.has_repeats |= reader.row[join->columns] > 1;
		side.count++;
	}
	return side;
}

static void feed_stand_ins(const CountPlan *plan, JobClient *client, uint32 count)
{
	for (uint32 number = 0; number < count; number++) {
		uint32 row = client_new_row(client);

		for (int c = 0; c < (int)client->program.columns; c++) {
			plain_put(&client->columns[c], row, number, c != plan->stand_in_input);
			if (client->types && client->types[c].encoding != ENCODING_INTEGER)
				client_encode(client, c, row, 1);
		}
	}
}

/* Returns why not, if it has no rows to give. */
static const char *load_side(PlanState *node, const PlannedJoin *join, SideRows *side)
{
	Binding *binding = bind_count_node(node);
	ResultStore **stores = binding ? run_count_job(node, binding) : NULL;
	bool fits;

	if (!stores)
		return binding && binding->gave_up ? binding->gave_up : "a joined table costs too much to read";
	fits = side_fits((double)stores[0]->rows, join->columns);
	if (fits)
		*side = read_side(join, binding, *stores);
	result_store_end(*stores);
	return fits ? NULL : "a joined table is too large to be looked up";
}

void load_sides(Binding *binding, List *nodes, JobClient *client)
{
	const CountPlan *plan = binding->plan;

	binding->sides = palloc0(plan->join_count * sizeof(SideRows));
	for (int j = 0; j < plan->join_count && !binding->gave_up; j++) {
		PlanState *node = list_nth(nodes, j);

		if (node->instrument)
			InstrStartNode(node->instrument);
		binding->gave_up = load_side(node, &plan->joins[j], &binding->sides[j]);
		if (node->instrument)
			InstrStopNode(node->instrument, binding->sides[j].count);
	}
	if (!binding->gave_up && plan->join_count > 0 && plan->joins->type == JOIN_RIGHT)
		feed_stand_ins(plan, client, binding->sides->count);
}

/* See sides.h. */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "client/settings.h"
#include "executor/count_node.h"
#include "executor/sides.h"
#include "feed/slots.h"
#include "types/expressions.h"
#include "types/orders.h"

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

static void describe_columns(const Binding *binding, SideRows *side)
{
	side->columns = palloc(side->column_count * sizeof(SideColumn));
	for (int c = 0; c < side->column_count; c++) {
		const Output *output = &binding->plan->outputs[c];

		side->columns[c] =
		    (SideColumn){.type = output->value_type,
		                 output->coding == NO_CODING ? (Coding){.count = 0} : binding->codings[output->coding]};
	}
}

static void read_rows(const PlannedJoin *join, ResultStore *store, SideRows *side)
{
	ResultReader reader;

	for (int c = 0; c < join->columns; c++)
		side->columns[c].codes = (PlainColumn){palloc_extended(store->rows * sizeof(int64), MCXT_ALLOC_HUGE),
		                                       palloc0(store->rows), empty_range()};
	for (result_reader_begin(&reader, store); reader.row; result_reader_advance(&reader)) {
		if (!can_matter(join, &reader))
			continue;
		for (int c = 0; c < join->columns; c++)
			plain_put(&side->columns[c].codes, side->count, reader.row[c], result_is_null(&reader, c));
		side->has_repeats |= reader.row[join->columns] > 1;
		side->count++;
	}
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

static Expr *first_key_of(const Binding *binding, int join)
{
	int formula = 0;

	for (int earlier = 0; earlier < join || binding->plan->formulas[formula].role != ROLE_JOIN_KEY; formula++)
		earlier += binding->plan->formulas[formula].role == ROLE_JOIN;
	return list_nth(binding->formulas, formula);
}

/* It takes one key that is an integer, or is on both sides a column whose equal values have equal bytes. */
static bool can_spread(const Binding *joining, JobClient *client, int join, const Binding *side,
                       SpreadRequest *request)
{
	Expr *key = first_key_of(joining, join);
	int input = plain_column(key) ? plain_column(key)->varattno - 1 : PG_INT32_MAX;
	int coding = side->plan->outputs->coding;

	if (!client->link || joining->plan->joins[join].keys > 1 || joining->plan->joins[join].type == JOIN_RIGHT)
		return false;
	if (coding == NO_CODING)
		return true;
	if (input >= (int)client->program.columns || client->types[input].encoding != ENCODING_DICTIONARY ||
	    side->plan->codings[coding].input < 0 || has_spellings(base_type_of(key), exprCollation((Node *)key)))
		return false;
	*request =
	    (SpreadRequest){request->other_job, side->plan->codings[coding].input, input, true, request->reads_key};
	return true;
}

/* Returns why not, if it has no rows to give. */
static const char *load_side(const Binding *joining, JobClient *joining_client, int join, PlanState *node)
{
	const PlannedJoin *planned = &joining->plan->joins[join];
	SideRows *side = &joining->sides[join];
	Binding *binding = bind_count_node(node);
	SpreadRequest request = {joining_client->opened.job, .reads_key = bms_is_member(0, side->wanted)};
	bool spreads = binding && can_spread(joining, joining_client, join, binding, &request);
	JobClient *client;
	ResultStore *rows;
	Program program;
	bool fits;

	if (spreads)
		binding->is_provisional = true;
	client = binding ? begin_count_job(node, binding) : NULL;
	if (!client)
		return binding && binding->gave_up ? binding->gave_up : "a joined table costs too much to read";
	program = builder_program(binding->builder);
	program.unordered = true;
	rows = spreads ? client_spread(client, &program, request, &side->spread)
	               : *finish_count_job(node, client, program);
	if (spreads)
		finish_count_job(node, client, (Program){PROGRAM_FINAL, program.columns});
	describe_columns(binding, side);
	fits = side_fits((double)rows->rows, planned->columns);
	if (fits)
		read_rows(planned, rows, side);
	result_store_end(rows);
	return fits ? NULL : "a joined table is too large to be looked up";
}

static Bitmapset *columns_read(const Binding *binding, const PlannedJoin *join)
{
	Bitmapset *read = NULL;
	ListCell *cell;

	foreach (cell, pull_var_clause((Node *)binding->formulas, 0)) {
		int column = lfirst_node(Var, cell)->varattno - 1 - join->first_column;

		if (column >= 0 && column < join->columns)
			read = bms_add_member(read, column);
	}
	return read;
}

void load_sides(Binding *binding, List *nodes, JobClient *client)
{
	const CountPlan *plan = binding->plan;

	if (plan->join_count == 0)
		return;
	/* A side is spread over the ids that the job has by then. */
	client_flush(client);
	binding->sides = palloc0(plan->join_count * sizeof(SideRows));
	for (int j = 0; j < plan->join_count && !binding->gave_up; j++) {
		PlanState *node = list_nth(nodes, j);
		SideRows *side = &binding->sides[j];

		*side =
		    (SideRows){.column_count = plan->joins[j].columns, .wanted = columns_read(binding, &plan->joins[j])};
		if (node->instrument)
			InstrStartNode(node->instrument);
		binding->gave_up = load_side(binding, client, j, node);
		if (node->instrument)
			InstrStopNode(node->instrument, side->spread ? side->spread->rows : side->count);
	}
	if (!binding->gave_up && plan->joins->type == JOIN_RIGHT)
		feed_stand_ins(plan, client, binding->sides->count);
}

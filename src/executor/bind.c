/* See bind.h. */
#include "postgres.h"

#include "executor/executor.h"

#include "engine/key_layout.h"
#include "executor/bind.h"
#include "executor/codings.h"
#include "executor/formulas.h"
#include "executor/percentiles.h"
#include "types/wide_numbers.h"

static Instruction table_of(const Binding *binding, const int64 *values, size_t count)
{
	return (Instruction){OP_TEST, .first_constant = builder_add_constants(binding->builder, values, count),
	                     .constants = count};
}

/* The least integer as a boundary only inverts a test, and this way costs no comparison. */
static Instruction test_of(const Binding *binding, const int64 *boundaries, size_t count, bool null_passes)
{
	bool inverted = count > 0 && boundaries[0] == PG_INT64_MIN;
	Instruction test = table_of(binding, inverted ? boundaries + 1 : boundaries, count - inverted);

	test.inverted = inverted;
	test.null_passes = null_passes;
	return test;
}

static NullableDatum operand_of(const Binding *binding, int test)
{
	NullableDatum operand;

	operand.value = ExecEvalExprSwitchContext(list_nth(binding->run_time, test), binding->context, &operand.isnull);
	return operand;
}

/* Only a test whose operand is not NULL gets this far. */
static int64 bound_of_word(const Binding *binding, const TableSource *source)
{
	int64 **words = &binding->bounds[source->index];

	if (!*words) {
		*words = palloc(AVERAGE_WORDS * sizeof(int64));
		resolve_wide_test(&binding->plan->tests[source->index], operand_of(binding, source->index).value, *words);
	}
	return (*words)[source->word];
}

static const Coding *coding_of_test(const Binding *binding, int test)
{
	int coding = binding->plan->tests[test].coding;

	return coding == NO_CODING ? NULL : &binding->codings[coding];
}

static Instruction ask_source(const Binding *binding, const TableSource *source)
{
	const Buckets *buckets = source->kind >= SOURCE_BUCKET_EDGES ? &binding->buckets[source->index] : NULL;
	Integers boundaries = {0};
	bool null_passes;
	int64 bound;

	switch (source->kind) {
	case SOURCE_TEST:
		null_passes = resolve_test(&binding->plan->tests[source->index], coding_of_test(binding, source->index),
		                           operand_of(binding, source->index), &boundaries);
		return test_of(binding, boundaries.items, boundaries.count, null_passes);
	case SOURCE_HAS_OPERAND:
		return test_of(binding, &(int64){PG_INT64_MIN}, !operand_of(binding, source->index).isnull, false);
	case SOURCE_WORD_REACHES:
		return test_of(binding, &(int64){bound_of_word(binding, source)}, 1, false);
	case SOURCE_WORD_EXCEEDS:
		bound = bound_of_word(binding, source);
		return test_of(binding, &(int64){(int64)((uint64)bound + 1)}, bound < PG_INT64_MAX, false);
	case SOURCE_BUCKET_EDGES:
		/* No value lies below the first edge, so without it a search gives the piece's number. */
		return buckets->edges.count ? table_of(binding, buckets->edges.items + 1, buckets->edges.count - 1)
		                            : table_of(binding, NULL, 0);
	case SOURCE_BUCKET_RANKS:
		return table_of(binding, buckets->ranks.items, buckets->ranks.count);
	default:
		return table_of(binding, buckets->results.items, buckets->results.count);
	}
}

static bool has_table(const Instruction *instruction)
{
	return instruction->opcode == OP_TEST || instruction->opcode == OP_SEARCH || instruction->opcode == OP_LOOK_UP;
}

/* An operand that is not yet known, and may be evaluated only if a row gets to it. */
static bool is_lazy(const Binding *binding, const Instruction *instruction)
{
	const TableSource *source = has_table(instruction) ? &binding->plan->sources[instruction->operand] : NULL;

	return source && source->kind == SOURCE_TEST && binding->plan->tests[source->index].is_lazy &&
	       binding->tables[instruction->operand].opcode != OP_TEST;
}

/* A dictionary grows with the rows, and buckets and steps are made for their range. */
static bool needs_rows(const Binding *binding, const Instruction *instruction)
{
	const TableSource *source = has_table(instruction) ? &binding->plan->sources[instruction->operand] : NULL;
	const Coding *coding = source && source->kind == SOURCE_TEST ? coding_of_test(binding, source->index) : NULL;

	return instruction->opcode == OP_MAP || is_placeholder(instruction) || is_lazy(binding, instruction) ||
	       (source && source->kind >= SOURCE_BUCKET_EDGES) ||
	       (coding && coding->stored.encoding == ENCODING_DICTIONARY);
}

/* Emits what leaves those rows active that get to an instruction. A SAVE that is still open does not matter to
 * that. */
static bool emit_way_to(ProgramBuilder *builder, Expression expression, uint32 end)
{
	Bitmapset *open_saves = NULL;
	bool has_test = false;

	for (uint32 i = expression.first; i < end; i++)
		if (builder_instruction(builder, i)->opcode == OP_SAVE)
			open_saves = bms_add_member(open_saves, (int)i);
		else if (builder_instruction(builder, i)->opcode == OP_COMPLEMENT)
			open_saves = bms_del_member(open_saves, bms_prev_member(open_saves, -1));
	for (uint32 i = expression.first; i < end; i++)
		if (!bms_is_member((int)i, open_saves)) {
			has_test |= builder_instruction(builder, i)->opcode == OP_TEST;
			builder_emit(builder, *builder_instruction(builder, i));
		}
	builder_emit(builder, (Instruction){OP_CONSTANT});
	return has_test;
}

static bool row_gets_to(Binding *binding, Expression expression, uint32 index)
{
	bool in_where = same_expression(expression, binding->plan->program.filter) && !binding->has_filter;
	Program program =
	    builder_provisional(binding->builder, in_where ? binding->early_filter : binding->builder->filter);
	ProgramBuilder *probe = builder_create(&program);
	bool takes_all_selected = !emit_way_to(probe, expression, index) && !in_where;
	ResultReader reader;
	bool does;

	if (takes_all_selected && binding->selects_rows != 0)
		return binding->selects_rows > 0;
	builder_begin_grouping(probe);
	builder_add_aggregate(probe, AGGREGATE_COUNT, builder_end_expression(probe), false);
	program = builder_program(probe);
	result_reader_begin(&reader, client_probe(binding->client, &program)[0]);
	does = reader.row && reader.row[0] > 0;
	result_store_end(reader.store);
	if (takes_all_selected)
		binding->selects_rows = does ? 1 : -1;
	return does;
}

static void bind_instruction(const Binding *binding, uint32 index)
{
	Instruction bound = binding->plan->program.instructions[index];
	Instruction *table = &binding->tables[bound.operand];

	if (table->opcode != OP_TEST)
		*table = ask_source(binding, &binding->plan->sources[bound.operand]);
	bound.first_constant = table->first_constant;
	bound.constants = table->constants;
	bound.inverted ^= table->inverted;
	bound.null_passes ^= table->null_passes;
	*builder_instruction(binding->builder, index) = bound;
}

/*
 * An operand that no row can get to is not evaluated, so that `$1 <> 0 AND v > 100 / $1` raises no error. Returns
 * the longest start of the expression that is bound and is one itself. As a condition, the whole implies it.
 */
static Expression bind_expression(Binding *binding, Expression expression)
{
	Prospect prospect = first_prospect();
	Expression bound = {expression.first};
	int depth = 0;

	for (uint32 i = expression.first; i < expression.first + expression.count; i++) {
		const Instruction *planned = &binding->plan->program.instructions[i];
		Program program;
		Code code;

		if (!binding->client && needs_rows(binding, planned)) {
			binding->is_provisional = true;
			return bound;
		}
		if (has_table(planned) &&
		    (planned->opcode != OP_TEST || (prospect.may_pass && !prospect.outer_cannot_pass)) &&
		    (!is_lazy(binding, planned) || row_gets_to(binding, expression, i)))
			bind_instruction(binding, i);
		program = builder_program(binding->builder);
		code = program_code(&program);
		prospect_step(&code, &code.instructions[i], NULL, &prospect);
		depth += (planned->opcode == OP_SAVE) - (planned->opcode == OP_COMPLEMENT);
		if (depth == 0 && planned->opcode != OP_COLUMN)
			bound.count = i + 1 - expression.first;
	}
	return bound;
}

static void bind_groupings(Binding *binding)
{
	const Program *program = &binding->plan->program;

	for (uint32 k = 0; k < program->key_count; k++)
		bind_expression(binding, program->keys[k].value);
	for (uint32 a = 0; a < program->aggregate_count; a++)
		bind_expression(binding, program->aggregates[a].argument);
	for (uint32 g = 0; g < program->grouping_count; g++)
		bind_expression(binding, program->groupings[g].having);
}

Binding *bind_before_rows(const CountPlan *plan, List *run_time, List *formulas, ExprContext *context)
{
	Binding *binding = palloc(sizeof(Binding));

	*binding = (Binding){plan,
	                     run_time,
	                     formulas,
	                     context,
	                     builder_create(&plan->program),
	                     palloc0(plan->source_count * sizeof(Instruction)),
	                     palloc0(plan->test_count * sizeof(int64 *)),
	                     palloc0(plan->bucket_count * sizeof(Buckets)),
	                     palloc(plan->coding_count * sizeof(Coding))};
	for (int c = 0; c < plan->coding_count; c++)
		binding->codings[c] = begin_coding(&plan->codings[c]);
	binding->is_provisional = plan->formula_count > 0;
	binding->early_filter = bind_expression(binding, plan->program.filter);
	bind_groupings(binding);
	bind_fractions(binding);
	return binding;
}

Program opening_program(const Binding *binding)
{
	return binding->is_provisional ? builder_provisional(binding->builder, binding->early_filter)
	                               : builder_program(binding->builder);
}

static void add_bucket_range(const Binding *binding, int index, ValueRange range)
{
	buckets_add_range(&binding->buckets[index], &binding->plan->buckets[index], range,
	                  list_nth(binding->run_time, binding->plan->test_count + index), binding->context);
}

/* The least and greatest value in each part of the column's range that is about a piece long. */
static void add_bucket_probe(ProgramBuilder *probe, const PlannedBuckets *planned)
{
	Expression value = builder_column(probe, planned->input);

	builder_begin_grouping(probe);
	builder_emit_copy(probe, value);
	builder_emit(probe, (Instruction){OP_SHIFT, .operand = bits_needed(planned->unit)});
	builder_add_key(probe, (OrderedValue){builder_end_expression(probe)});
	builder_add_aggregate(probe, AGGREGATE_MIN, value, false);
	builder_add_aggregate(probe, AGGREGATE_MAX, value, false);
}

static void probe_buckets(const Binding *binding, JobClient *client, List *indexes)
{
	Program program = builder_provisional(binding->builder, binding->builder->filter);
	ProgramBuilder *probe = builder_create(&program);
	ResultStore **stores;
	ResultReader reader;
	ListCell *cell;

	foreach (cell, indexes)
		add_bucket_probe(probe, &binding->plan->buckets[lfirst_int(cell)]);
	program = builder_program(probe);
	stores = client_probe(client, &program);
	foreach (cell, indexes) {
		for (result_reader_begin(&reader, stores[foreach_current_index(cell)]);
		     reader.row && !result_is_null(&reader, 0); result_reader_advance(&reader))
			add_bucket_range(binding, lfirst_int(cell), (ValueRange){reader.row[1], reader.row[2]});
		result_store_end(reader.store);
	}
}

static void find_buckets(const Binding *binding, JobClient *client)
{
	const CountPlan *plan = binding->plan;
	const ValueRange *ranges = client_ranges(client);
	List *to_probe = NIL;

	for (int b = 0; b < plan->bucket_count; b++)
		if (buckets_are_few(&plan->buckets[b], ranges[plan->buckets[b].input], client->expected_rows))
			add_bucket_range(binding, b, ranges[plan->buckets[b].input]);
		else
			to_probe = lappend_int(to_probe, b);
	if (to_probe)
		probe_buckets(binding, client, to_probe);
	for (int b = 0; b < plan->bucket_count; b++)
		buckets_rank(&binding->buckets[b]);
}

/* Where no value has a second spelling, the rows need only be counted, which has the fastest strategies. */
static void drop_needless_spellings(const Binding *binding)
{
	const CountPlan *plan = binding->plan;

	for (const Output *output = plan->outputs; output < plan->outputs + plan->output_count; output++)
		if (output->spelling && !binding->codings[output->coding].has_ties) {
			const Grouping *planned = &plan->program.groupings[result_of_set(plan, 0, output->result)];

			((Aggregate *)binding->builder->aggregates
			     .data)[planned->aggregates.first + output->spelling - planned->keys.count] =
			    (Aggregate){.kind = AGGREGATE_COUNT};
		}
}

Program bind_after_rows(Binding *binding, JobClient *client)
{
	const CountPlan *plan = binding->plan;

	for (int c = 0; c < plan->coding_count; c++)
		if (binding->codings[c].stored.encoding == ENCODING_DICTIONARY && plan->codings[c].input >= 0)
			complete_coding(&binding->codings[c], client, c, (IdMap *)binding->builder->maps.data + 2 * (size_t)c);
	if (!binding->is_provisional)
		return builder_program(binding->builder);
	/* The probes of each stage have all that the earlier ones have bound. */
	binding->client = client;
	bind_expression(binding, plan->program.filter);
	binding->has_filter = true;
	if (plan->formula_count > 0 && !binding->gave_up)
		bind_formulas(binding, client);
	if (binding->gave_up)
		return (Program){PROGRAM_FINAL, client->program.columns, client->program.weighted};
	if (plan->bucket_count > 0)
		find_buckets(binding, client);
	bind_groupings(binding);
	drop_needless_spellings(binding);
	if (plan->formula_count > 0 && !plan->serves_call)
		add_total_aggregates(binding);
	return builder_program(binding->builder);
}

/* Once no formula faults: the steps of the totals and the ranks, and the columns that the program reads. */
#include "postgres.h"

#include "executor/solver.h"
#include "types/wide_numbers.h"

static StepId passes_where(const Solver *solver)
{
	return solver->last_conjunct == NO_FORMULA ? step_constant(solver->lowering.steps, true)
	                                           : solver->formulas[solver->last_conjunct].passes;
}

/* The computed filter drops the rows that WHERE rejects, so only FILTER need make a value NULL. */
static StepId passes_filter(const Solver *solver, int formula)
{
	int filter = solver->binding->plan->formulas[formula].filter;

	return filter == NO_FORMULA ? step_constant(solver->lowering.steps, true)
	                            : holds(solver->lowering.steps, solver->formulas[filter].encoded);
}

static bool has_float(const Total *total, int argument)
{
	return total->arguments[argument].form == FORM_FLOAT &&
	       (argument == 0 ? total->planned.kind != TOTAL_PAIR_COUNT : total->planned.kind == TOTAL_PAIR_MOMENTS);
}

/* Where the argument's bits can lie, by its range alone. */
static ValueRange possible_places(StepBuilder *steps, const Total *total, int argument)
{
	ValueRange places = range_of(steps, step_unary(steps, STEP_BIT_PLACE, total->arguments[argument].step, false));
	ValueRange highest = range_of(steps, step_unary(steps, STEP_BIT_PLACE, total->arguments[argument].step, true));

	merge_range(&places, &highest);
	return places;
}

/* A probe for the places in use could spare a sum one digit of two, and costs more than that. */
static bool are_few_places(StepBuilder *steps, const Total *total, int argument)
{
	ValueRange places = possible_places(steps, total, argument);

	return total->planned.kind <= TOTAL_AVERAGE && places.min <= places.max &&
	       places.max - places.min < 2 * WIDE_DIGIT_BITS;
}

void lower_totals(Solver *solver)
{
	const CountPlan *plan = solver->binding->plan;
	Total *totals = solver->binding->totals = palloc0(plan->output_count * sizeof(Total));
	StepBuilder *steps = solver->lowering.steps;
	ProgramBuilder *probe = begin_probe(solver);
	const int64 *places = NULL;
	ResultStore **stores;

	for (int o = 0; o < plan->output_count; o++) {
		const int *formulas = plan->outputs[o].total.formulas;

		if (plan->outputs[o].kind != OUTPUT_TOTAL)
			continue;
		totals[o] = (Total){plan->outputs[o].total, .arguments = {solver->formulas[formulas[0]].value,
		                                                          solver->formulas[formulas[1]].value}};
		begin_total(&solver->lowering, &totals[o], passes_filter(solver, formulas[0]));
		for (int end = 0; end < 4; end++)
			if (has_float(&totals[o], end / 2) && !are_few_places(steps, &totals[o], end / 2)) {
				if (probe->groupings.len == 0)
					builder_begin_grouping(probe);
				builder_add_aggregate(
				    probe, end % 2 ? AGGREGATE_MAX : AGGREGATE_MIN,
				    read_step(solver, probe,
				              step_only_if(
				                  steps, passes_where(solver),
				                  step_unary(steps, STEP_BIT_PLACE, totals[o].arguments[end / 2].step, end % 2))),
				    false);
			}
	}
	if ((stores = run_probe(solver, probe)))
		places = only_row(*stores);
	for (Total *total = totals; total < totals + plan->output_count && !solver->lowering.gave_up; total++) {
		ValueRange ranges[2] = {0};

		for (int a = 0; a < 2; a++)
			if (has_float(total, a) && are_few_places(steps, total, a))
				ranges[a] = possible_places(steps, total, a);
			else if (has_float(total, a) && places) {
				ranges[a] = (ValueRange){places[0], places[1]};
				places += 2;
			}
		if (total->planned.kind != TOTAL_NONE)
			lower_total(&solver->lowering, total, ranges);
	}
}

/* Sets a formula's value to its classes, and its encoding to its positions. A side's column may have those already.
 */
static void rank_results(Solver *solver, Formula *formula)
{
	Coding *coding = &solver->binding->codings[formula->coding];
	StepBuilder *steps = solver->lowering.steps;
	uint32 count = formula->value.ids->count;
	uint32 *map = palloc_extended(count * sizeof(uint32), MCXT_ALLOC_HUGE);

	*coding = *formula->value.ids;
	coding->planned = solver->binding->plan->codings[formula->coding];
	if (!coding->planned.is_ranked)
		return;
	if (!coding->sorted) {
		coding->count = 0;
		coding_rank(coding, count);
		write_rank_maps(coding->sorted, count, false, map);
		formula->value.step = formula->encoded =
		    step_read(steps, STEP_ENTRY, steps_add_table(steps, map, sizeof(uint32), count, false),
		              formula->encoded, 0, STATUS_NULL);
	}
	if (!coding->has_ties)
		return;
	for (uint32 position = 0; position < count; position++)
		map[position] = coding->sorted[position] & EQUALS_PREVIOUS ? map[position - 1] : position;
	formula->value.step = step_read(steps, STEP_ENTRY, steps_add_table(steps, map, sizeof(uint32), count, false),
	                                formula->encoded, 0, STATUS_NULL);
}

static StepId step_for(const Solver *solver, const Instruction *wanted)
{
	const Formula *formula;

	if (wanted->null_passes == PLACEHOLDER_PRESENCE)
		return solver->binding->totals[wanted->operand].presence;
	formula = &solver->formulas[wanted->operand];
	return step_only_if(solver->lowering.steps, passes_filter(solver, (int)wanted->operand),
	                    wanted->null_passes == PLACEHOLDER_CLASS ? formula->value.step : formula->encoded);
}

void complete_program(Solver *solver)
{
	const CountPlan *plan = solver->binding->plan;
	ProgramBuilder *builder = solver->binding->builder;
	StepBuilder *steps = solver->lowering.steps;
	ValueRange passes = range_of(steps, passes_where(solver));
	uint32 aggregates = 2 * plan->program.aggregate_count;
	Program program;
	bool fits;

	for (Formula *formula = solver->formulas; formula < solver->formulas + solver->count; formula++)
		if (formula->coding != NO_CODING && formula->value.form == FORM_ID)
			rank_results(solver, formula);
	for (uint32 i = 0; i < plan->program.instruction_count; i++)
		if (is_placeholder(&plan->program.instructions[i]) &&
		    plan->program.instructions[i].null_passes != PLACEHOLDER_SUM_WORD)
			*builder_instruction(builder, i) = (Instruction){
			    OP_COLUMN, .operand = steps_column(steps, step_for(solver, &plan->program.instructions[i]))};
	/* The complement of all rows, as for a join whose side is empty. No step then runs. */
	if (passes.max < true) {
		builder_emit(builder, (Instruction){OP_SAVE});
		builder_emit(builder, (Instruction){OP_COMPLEMENT});
		builder->filter = builder_end_expression(builder);
	} else if (passes.min < true || passes.has_nulls) {
		builder_emit(builder, (Instruction){OP_COLUMN, .operand = steps_column(steps, passes_where(solver))});
		builder_emit(builder,
		             (Instruction){OP_TEST, .first_constant = builder_add_constants(builder, &(int64){true}, 1),
		                           .constants = 1});
		builder->computed_filter = builder_end_expression(builder);
	}
	for (const Total *total = solver->binding->totals; total < solver->binding->totals + plan->output_count;
	     total++)
		for (int a = 0; a < item_count(&total->aggregates, StepAggregate); a++, aggregates++) {
			StepAggregate *aggregate = (StepAggregate *)total->aggregates.data + a;

			aggregate->value = read_step(solver, builder, aggregate->argument);
		}
	fits = steps_finish(steps, builder);
	program = builder_program(builder);
	if (!fits || !program_is_valid(&program) || aggregates > MAX_AGGREGATES)
		solver->lowering.gave_up = TOO_MANY_STEPS;
}

/* False if some total that the order has is not one sum. */
static bool order_by_totals(const Binding *binding)
{
	for (uint32 i = 0; i < binding->plan->program.instruction_count; i++) {
		Instruction *word = builder_instruction(binding->builder, i);
		const Total *total = is_placeholder(word) ? &binding->totals[word->operand / SUM_WORDS] : NULL;

		if (total && !is_one_sum(total))
			return false;
		if (total)
			*word = (Instruction){OP_COLUMN, .operand = total->first_column +
			                                            ((Summand *)linitial(total->moments->sum))->column +
			                                            word->operand % SUM_WORDS};
	}
	return true;
}

/* The first groupings of all sets share their aggregates, which move to the end so that more can follow. */
void add_total_aggregates(Binding *binding)
{
	const CountPlan *plan = binding->plan;
	StringInfo aggregates = &binding->builder->aggregates;
	Grouping *groupings = (Grouping *)binding->builder->groupings.data;
	Grouping first = groupings[result_of_set(plan, 0, 0)];
	Span span = {item_count(aggregates, Aggregate), first.aggregates.count};
	bool has_order;

	for (uint32 a = 0; a < span.count; a++) {
		Aggregate copy = ((Aggregate *)aggregates->data)[first.aggregates.first + a];

		append_item(aggregates, copy);
	}
	for (Total *total = binding->totals; total < binding->totals + plan->output_count; total++) {
		const StepAggregate *wanted = (StepAggregate *)total->aggregates.data;

		total->first_column = (int)(first.keys.count + span.count);
		for (int a = 0; a < item_count(&total->aggregates, StepAggregate); a++, span.count++)
			append_item(aggregates, ((Aggregate){wanted[a].value, wanted[a].kind}));
	}
	has_order = order_by_totals(binding);
	for (int set = 0; set < plan->set_count; set++) {
		Grouping *grouping = &groupings[result_of_set(plan, set, 0)];

		grouping->aggregates = span;
		grouping->order.count = has_order ? grouping->order.count : 0;
		grouping->limit = has_order ? grouping->limit : PG_UINT64_MAX;
	}
}

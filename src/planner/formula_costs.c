/* See formula_costs.h. All of it goes by distinct values, which are rather guessed too many than too few. */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "formulas/purity.h"
#include "formulas/term.h"
#include "formulas/time_grain.h"
#include "planner/capacity.h"
#include "planner/formula_costs.h"
#include "types/integer_types.h"

#define TERM_PER_ROW 0.5
#define TIME_CELL_PER_ROW 2.5
#define LOOK_UP_PER_KEY 14
/* Only a connection's first run fills it, and that one may take longer. */
#define SHARE_OF_KEPT_TABLE 0.5
#define CONVERT_PER_VALUE 8
/* A numeric that is stored in this many bytes on average may have more digits than an integer. */
#define LONG_NUMERIC_BYTES 11
#define CONVERT_PER_LONG_VALUE 80
/* That a time column is taken to span. */
#define USUAL_TIME_SPAN (DAYS_PER_YEAR * USECS_PER_DAY)
#define TRUTH_VALUES 3

typedef struct Pricing {
	PlannerInfo *root;
	double rows; /* that reach the formula */
	Cost cost;
	double steps;     /* over all rows */
	bool has_look_up; /* a probe then runs the steps too */
	List *converted;  /* columns */
} Pricing;

static double values_of_column(PlannerInfo *root, Var *column)
{
	double distinct = distinct_in_column(root, column);

	return distinct > 0 ? distinct : DEFAULT_NUM_DISTINCT;
}

Cost conversion_cost(PlannerInfo *root, const Node *numeric, double distinct)
{
	const Var *column = (const Var *)numeric;
	Oid table = IsA(numeric, Var) ? planner_rt_fetch(column->varno, root)->relid : InvalidOid;
	bool is_long = OidIsValid(table) && get_attavgwidth(table, column->varattno) >= LONG_NUMERIC_BYTES;

	return (is_long ? CONVERT_PER_LONG_VALUE : CONVERT_PER_VALUE) * cpu_operator_cost * distinct;
}

/* All of its dictionary is read, whatever the WHERE clause. */
static void convert_if_numeric(Pricing *pricing, const Term *term)
{
	Var *column = (Var *)term->expression;

	if (term->operation != TERM_COLUMN || term->type != NUMERICOID ||
	    stored_column_type(column->vartype, column->vartypmod).encoding != ENCODING_DICTIONARY ||
	    list_member(pricing->converted, column))
		return;
	pricing->converted = lappend(pricing->converted, column);
	pricing->cost += conversion_cost(pricing->root, (Node *)column, values_of_column(pricing->root, column));
}

/* 0 unless its second argument is a constant integer. */
static double integer_divisor(const Term *term)
{
	const Const *divisor = (Const *)((Term *)lsecond(term->arguments))->expression;

	return IsA(divisor, Const) && !divisor->constisnull && is_integer_type(divisor->consttype) &&
	               term->form == FORM_INTEGER
	           ? fabs((double)datum_to_integer(divisor->constvalue, divisor->constlen))
	           : 0;
}

/* From those of its arguments. */
static double values_of_result(const Term *term, double product, double sum)
{
	switch (term->operation) {
	case TERM_TIME_CELL:
		return Min(product,
		           USUAL_TIME_SPAN / (double)time_grain(term->expression, term->detail, empty_range(), NULL));
	case TERM_BUCKET:
		return Min(product, DEFAULT_NUM_DISTINCT);
	case TERM_REMAINDER:
		return integer_divisor(term) > 0 ? Min(product, integer_divisor(term)) : product;
	case TERM_DIVIDE:
		return ceil(product / Max(integer_divisor(term), 1));
	case TERM_ADD:
	case TERM_SUBTRACT:
		return term->form == FORM_INTEGER ? sum : product;
	case TERM_CASE:
	case TERM_COALESCE:
	case TERM_LEAST:
	case TERM_GREATEST:
		return sum;
	default:
		return term->type == BOOLOID ? Min(product, TRUTH_VALUES) : product;
	}
}

/* Adds its cost, and returns its number of distinct values. */
static double price_term(Pricing *pricing, const Term *term)
{
	double product = 1;
	double sum = 0;
	QualCost expression;
	ListCell *cell;

	check_stack_depth();
	if (term->operation == TERM_COLUMN)
		return values_of_column(pricing->root, (Var *)term->expression);
	if (term->operation != TERM_CONSTANT)
		pricing->steps += pricing->rows * (term->operation == TERM_TIME_CELL ? TIME_CELL_PER_ROW : TERM_PER_ROW);
	pricing->has_look_up |= term->operation == TERM_LOOK_UP;
	foreach (cell, term->arguments) {
		double values = price_term(pricing, lfirst(cell));

		product = Min(product * values, Max(pricing->rows, values));
		sum += values;
		if (term->operation != TERM_LOOK_UP && term->operation != TERM_IS_NULL)
			convert_if_numeric(pricing, lfirst(cell));
	}
	if (term->operation == TERM_LOOK_UP) {
		double keys = Min(product, pricing->rows);
		double share = is_pure(term->expression) ? SHARE_OF_KEPT_TABLE : 1;

		cost_qual_eval_node(&expression, (Node *)term->expression, pricing->root);
		pricing->cost += share * (keys * (expression.per_tuple + LOOK_UP_PER_KEY * cpu_operator_cost) +
		                          values_of_result(term, keys, sum) * ENCODE_PER_NEW_VALUE * cpu_operator_cost);
	}
	return values_of_result(term, product, sum);
}

static bool has_coding(const CountPlan *plan, int formula)
{
	for (int c = 0; c < plan->coding_count; c++)
		if (plan->codings[c].input < 0 && formula_input(plan->codings[c].input) == formula)
			return true;
	return false;
}

FormulaCosts formula_costs(PlannerInfo *root, const CompiledQuery *compiled, double table_rows,
                           double selected_rows)
{
	Pricing pricing = {root};
	ListCell *cell;

	foreach (cell, compiled->formulas) {
		int formula = foreach_current_index(cell);
		const Term *term = make_term(lfirst(cell));
		double values;

		pricing.rows = compiled->plan.formulas[formula].role <= ROLE_CONJUNCT ? table_rows : selected_rows;
		values = price_term(&pricing, term);
		values = Min(values, pricing.rows);
		convert_if_numeric(&pricing, term);
		if (term->form == FORM_ID && has_coding(&compiled->plan, formula))
			pricing.cost += RANK_PER_COMPARISON * values * log2(1 + values) * cpu_operator_cost;
	}
	return (FormulaCosts){pricing.cost, pricing.steps * cpu_operator_cost * (pricing.has_look_up ? 2 : 1)};
}

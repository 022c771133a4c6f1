/* The plan-time half of conditions.h. */
#include "postgres.h"

#include "catalog/pg_opfamily.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "types/integer_types.h"
#include "planner/conditions.h"
#include "planner/match.h"

/* Where a row goes if the expression is true (or false, when negated), and where otherwise. */
typedef struct Branches {
	uint8 on_pass;
	uint8 on_fail;
	bool negated;
} Branches;

Var *plain_column(Expr *expression)
{
	while (IsA(expression, RelabelType) &&
	       base_type_of(((RelabelType *)expression)->arg) == base_type_of(expression))
		expression = ((RelabelType *)expression)->arg;
	return IsA(expression, Var) && ((Var *)expression)->varattno > 0 &&
	               countable_width(base_type_of(expression)) > 0
	           ? (Var *)expression
	           : NULL;
}

static bool is_same_for_all_rows(Node *expression)
{
	return !contain_var_clause(expression) && !contain_volatile_functions(expression) &&
	       !contain_subplans(expression);
}

static uint8 refuse(ConditionBuilder *builder)
{
	builder->unsupported = true;
	return STEP_REJECT;
}

static uint8 add_test(ConditionBuilder *builder, PlannedTest planned, Var *column, Expr *operand, Branches branches)
{
	Conditions *conditions = &builder->plan->spec.conditions;

	if (conditions->test_count == MAX_TESTS)
		return refuse(builder);
	planned.negated = branches.negated;
	planned.column_type = column ? base_type_of((Expr *)column) : InvalidOid;
	builder->plan->tests[conditions->test_count] = planned;
	conditions->tests[conditions->test_count] = (Test){
	    .input = column ? builder->input_for(builder->context, (Expr *)column) : 0,
	    .on_pass = branches.on_pass,
	    .on_fail = branches.on_fail,
	};
	*builder->operands = lappend(*builder->operands, operand ? operand : (Expr *)makeBoolConst(true, false));
	return FIRST_TEST + conditions->test_count++;
}

static bool compares_as_integers(Oid type, Oid operator_id)
{
	Oid family = is_integer_type(type) ? INTEGER_BTREE_FAM_OID
	             : type == BOOLOID     ? BOOL_BTREE_FAM_OID
	                                   : DATETIME_BTREE_FAMILY;
	Oid negator = get_negator(operator_id);

	if (type_is_enum(type))
		return equates_as_integers(type, operator_id) || equates_as_integers(type, negator);
	return op_in_opfamily(operator_id, family) || op_in_opfamily(negator, family);
}

static uint8 build_comparison(ConditionBuilder *builder, TestKind kind, Oid operator_id, List *arguments,
                              Branches branches)
{
	bool column_first = list_length(arguments) == 2 && plain_column(linitial(arguments));
	Var *column = plain_column(column_first ? linitial(arguments) : llast(arguments));
	Expr *operand = column_first ? llast(arguments) : linitial(arguments);
	PlannedTest planned = {.kind = kind, .function = get_opcode(operator_id), .column_first = column_first};

	if (!column || !is_same_for_all_rows((Node *)operand) ||
	    !compares_as_integers(base_type_of((Expr *)column), operator_id))
		return refuse(builder);
	planned.operand_type =
	    kind == TEST_COMPARE ? base_type_of(operand) : getBaseType(get_element_type(base_type_of(operand)));
	return countable_width(planned.operand_type) > 0 ? add_test(builder, planned, column, operand, branches)
	                                                 : refuse(builder);
}

static uint8 build(ConditionBuilder *builder, Expr *expression, Branches branches);

/* From the last to the first, so that each knows its successor's step. */
static uint8 build_list(ConditionBuilder *builder, List *expressions, bool all_must_pass, Branches branches)
{
	uint8 *following = all_must_pass ? &branches.on_pass : &branches.on_fail;

	for (int index = list_length(expressions) - 1; index >= 0; index--)
		*following = build(builder, list_nth(expressions, index), branches);
	return *following;
}

static Branches swapped_if(bool swap, Branches branches)
{
	return swap ? (Branches){branches.on_fail, branches.on_pass, branches.negated} : branches;
}

/* IS tests are never NULL, so their negation just swaps the branches. */
static uint8 build_boolean_test(ConditionBuilder *builder, const BooleanTest *test, Branches branches)
{
	BoolTestType type = test->booltesttype;
	Branches plain = swapped_if(
	    branches.negated != (type == IS_NOT_TRUE || type == IS_NOT_FALSE || type == IS_UNKNOWN), branches);

	plain.negated = type != IS_TRUE && type != IS_NOT_TRUE;
	if (type != IS_UNKNOWN && type != IS_NOT_UNKNOWN)
		return build(builder, test->arg, plain);
	return build(builder, test->arg, (Branches){plain.on_pass, build(builder, test->arg, plain), false});
}

static uint8 build(ConditionBuilder *builder, Expr *expression, Branches branches)
{
	check_stack_depth();
	if (builder->unsupported)
		return STEP_REJECT;
	if (is_same_for_all_rows((Node *)expression))
		return add_test(builder, (PlannedTest){TEST_CONSTANT}, NULL, expression, branches);
	if (plain_column(expression))
		return add_test(builder, (PlannedTest){TEST_TRUE}, plain_column(expression), NULL, branches);
	if (is_notclause(expression))
		return build(builder, get_notclausearg(expression),
		             (Branches){branches.on_pass, branches.on_fail, !branches.negated});
	if (IsA(expression, BoolExpr))
		return build_list(builder, ((BoolExpr *)expression)->args, is_andclause(expression) != branches.negated,
		                  branches);
	if (IsA(expression, BooleanTest))
		return build_boolean_test(builder, (BooleanTest *)expression, branches);
	if (IsA(expression, NullTest) && plain_column(((NullTest *)expression)->arg)) {
		branches.negated ^= ((NullTest *)expression)->nulltesttype == IS_NOT_NULL;
		return add_test(builder, (PlannedTest){TEST_NULL}, plain_column(((NullTest *)expression)->arg), NULL,
		                branches);
	}
	if (IsA(expression, OpExpr))
		return build_comparison(builder, TEST_COMPARE, ((OpExpr *)expression)->opno, ((OpExpr *)expression)->args,
		                        branches);
	if (IsA(expression, ScalarArrayOpExpr)) {
		ScalarArrayOpExpr *comparison = (ScalarArrayOpExpr *)expression;

		return build_comparison(builder, comparison->useOr ? TEST_ANY : TEST_ALL, comparison->opno,
		                        comparison->args, branches);
	}
	return refuse(builder);
}

uint8 build_condition(ConditionBuilder *builder, List *conjuncts)
{
	return build_list(builder, conjuncts, true, (Branches){STEP_ACCEPT, STEP_REJECT, false});
}

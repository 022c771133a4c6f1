/* See term.h. */
#include "postgres.h"

#include <math.h>

#include "access/transam.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "formulas/term.h"
#include "formulas/time_grain.h"
#include "types/decimals.h"
#include "types/encodings.h"
#include "types/expressions.h"

/* A longer list after IN is looked up, and so are more buckets. */
#define MOST_COMPARED_ITEMS 16
#define MOST_BUCKETS 10000
#define MOST_COPIES 1024

static bool is_beyond_terms(Node *node, void *unused)
{
	if (!node)
		return false;
	if (IsA(node, Var))
		return !plain_column((Expr *)node);
	/* PostgreSQL may hash this EXISTS, and so does not count on its running for each row. Any other might be
	 * volatile. */
	if (IsA(node, AlternativeSubPlan))
		return is_beyond_terms(llast(((AlternativeSubPlan *)node)->subplans), unused);
	return (IsA(node, SubPlan) && !((SubPlan *)node)->useHashTable) || IsA(node, PlaceHolderVar) ||
	       IsA(node, Aggref) || IsA(node, GroupingFunc) || IsA(node, CurrentOfExpr) || asks_for_storage(node) ||
	       expression_tree_walker(node, is_beyond_terms, unused);
}

bool can_be_term(Expr *expression)
{
	return !is_beyond_terms((Node *)expression, NULL) && !contain_volatile_functions((Node *)expression) &&
	       stored_type(base_type_of(expression)).encoding != ENCODING_NONE;
}

Form form_of_type(Oid type)
{
	return countable_width(type) > 0 ? FORM_INTEGER : type == FLOAT4OID || type == FLOAT8OID ? FORM_FLOAT : FORM_ID;
}

bool is_plain_constant(const Expr *expression)
{
	return IsA(expression, Const) || (IsA(expression, Param) && ((Param *)expression)->paramkind == PARAM_EXTERN);
}

Oid called_function(const Expr *expression, List **arguments)
{
	*arguments = IsA(expression, FuncExpr) ? ((FuncExpr *)expression)->args
	             : IsA(expression, OpExpr) ? ((OpExpr *)expression)->args
	                                       : NIL;
	return IsA(expression, FuncExpr) ? ((FuncExpr *)expression)->funcid
	       : IsA(expression, OpExpr) ? get_opcode(((OpExpr *)expression)->opno)
	                                 : InvalidOid;
}

static Term *new_term(Operation operation, Expr *expression, List *arguments)
{
	Term *term = palloc(sizeof(Term));
	Oid type = base_type_of(expression);
	bool is_computed = operation > TERM_CONSTANT;

	*term = (Term){operation,
	               is_computed && type == NUMERICOID    ? FORM_DECIMAL
	               : is_computed && type == INTERVALOID ? FORM_DURATION
	                                                    : form_of_type(type),
	               type, expression, arguments};
	return term;
}

static Term *boolean_term(Operation operation, List *arguments)
{
	return new_term(operation, (Expr *)makeBoolConst(true, false), arguments);
}

static Term *negation(Term *term)
{
	return boolean_term(TERM_NOT, list_make1(term));
}

static Term *truth(bool value)
{
	return make_term((Expr *)makeBoolConst(value, false));
}

static List *terms_of(List *expressions)
{
	List *terms = NIL;
	ListCell *cell;

	foreach (cell, expressions)
		terms = lappend(terms, make_term(lfirst(cell)));
	return terms;
}

static List *columns_of(Expr *expression)
{
	return list_concat_unique(NIL, pull_var_clause((Node *)expression, 0));
}

static Node *read_from_scan(Node *node, void *sources)
{
	ListCell *cell;

	foreach (cell, node ? (List *)sources : NIL)
		if (equal(node, lfirst(cell)))
			return (Node *)makeVar(1, (AttrNumber)(foreach_current_index(cell) + 1), exprType(node),
			                       exprTypmod(node), exprCollation(node), 0);
	return expression_tree_mutator(node, read_from_scan, sources);
}

/* Without `terms`, it makes them. A time of which the expression sees only the cell is looked up by that. */
static Term *look_up_of(Expr *expression, List *sources, List *terms)
{
	Term *term = new_term(TERM_LOOK_UP, (Expr *)read_from_scan((Node *)expression, sources),
	                      terms ? terms : terms_of(sources));
	ListCell *cell;

	foreach (cell, term->arguments) {
		Term *source = lfirst(cell);

		if (is_timestamp(source->type) &&
		    time_grain(term->expression, foreach_current_index(cell) + 1, empty_range(), NULL) > 1) {
			Term *time_cell = palloc(sizeof(Term));

			*time_cell = (Term){TERM_TIME_CELL,   FORM_INTEGER,       source->type,
			                    term->expression, list_make1(source), foreach_current_index(cell) + 1};
			lfirst(cell) = time_cell;
		}
	}
	return term;
}

Term *make_whole_look_up(Expr *expression)
{
	return look_up_of(expression, columns_of(expression), NIL);
}

/* The one argument that depends on the row, of a node that evaluates all of its arguments; else NULL. */
static Expr *only_variable_argument(Expr *expression)
{
	List *arguments;
	Expr *found = NULL;
	ListCell *cell;

	if (IsA(expression, RelabelType) || IsA(expression, CoerceViaIO))
		return IsA(expression, RelabelType) ? ((RelabelType *)expression)->arg : ((CoerceViaIO *)expression)->arg;
	if (!OidIsValid(called_function(expression, &arguments)) && IsA(expression, ScalarArrayOpExpr))
		arguments = ((ScalarArrayOpExpr *)expression)->args;
	foreach (cell, arguments)
		if (contain_var_clause(lfirst(cell))) {
			if (found)
				return NULL;
			found = lfirst(cell);
		}
	return found;
}

static Term *compute(Expr *expression);

/* Its source is the outermost part that the engine computes, since that may have far fewer values than its columns.
 */
static Term *look_up(Expr *expression)
{
	for (Expr *inner = only_variable_argument(expression); inner; inner = only_variable_argument(inner)) {
		Term *source = compute(inner);

		if (source && source->form != FORM_ID)
			return look_up_of(expression, list_make1(inner), list_make1(source));
	}
	return make_whole_look_up(expression);
}

static Term *shift_time(Expr *expression)
{
	Expr *time = expression;
	Term *start;

	while (shifted_time(time))
		time = shifted_time(time);
	start = new_term(TERM_LOOK_UP, (Expr *)read_from_scan((Node *)expression, list_make1(time)),
	                 list_make1(new_term(TERM_TIME_CELL, time, list_make1(make_term(time)))));
	((Term *)linitial(start->arguments))->expression = start->expression;
	((Term *)linitial(start->arguments))->detail = 1;
	return new_term(TERM_SHIFTED_TIME, expression, list_make1(start));
}

static bool is_null_constant(const Term *term)
{
	return IsA(term->expression, Const) && ((Const *)term->expression)->constisnull;
}

/* Results that are ids must be in one dictionary, which only look-ups and constants can add to. */
static Term *choose_among(Operation operation, Expr *expression, List *arguments)
{
	Term *term = new_term(operation, expression, terms_of(arguments));
	ListCell *cell;

	for (int pass = 0; pass < 2; pass++)
		foreach (cell, term->arguments) {
			Term *result = lfirst(cell);
			Expr *written = list_nth(arguments, foreach_current_index(cell));

			if (operation == TERM_CASE && foreach_current_index(cell) % 2 == 0 && lnext(term->arguments, cell))
				continue;
			if (term->form == FORM_DURATION && result->form != FORM_DURATION && !is_null_constant(result))
				term->form = FORM_ID;
			if (pass > 0 && term->form == FORM_ID && (result->operation == TERM_COLUMN || result->form != FORM_ID))
				lfirst(cell) = look_up_of(written, list_make1(written), list_make1(result));
		}
	return term->form == FORM_ID && operation >= TERM_LEAST ? NULL : term;
}

/* The parser compares the placeholder, perhaps under casts, as the first argument. Any others are not this CASE's.
 */
static Expr *put_in_tested(Expr *comparison, Expr *tested)
{
	Expr *copy = copyObject(comparison);
	Expr **place = &copy;
	List *arguments;

	while (IsA(*place, RelabelType) || (OidIsValid(called_function(*place, &arguments)) && arguments))
		place = IsA(*place, RelabelType) ? &((RelabelType *)*place)->arg : (Expr **)&linitial(arguments);
	if (!IsA(*place, CaseTestExpr))
		return NULL;
	*place = tested;
	return copy;
}

static bool has_placeholder(Node *node, void *unused)
{
	return node && (IsA(node, CaseTestExpr) || expression_tree_walker(node, has_placeholder, unused));
}

static Term *compute_case(CaseExpr *choice)
{
	List *arguments = NIL;
	ListCell *cell;

	foreach (cell, choice->args) {
		CaseWhen *when = lfirst(cell);
		Expr *condition = choice->arg && has_placeholder((Node *)when->expr, NULL)
		                      ? put_in_tested(when->expr, choice->arg)
		                      : when->expr;

		/* An inlined operator may have several. */
		if (!condition || (choice->arg && has_placeholder((Node *)condition, NULL)))
			return NULL;
		arguments = lappend(lappend(arguments, condition), when->result);
	}
	return choose_among(TERM_CASE, (Expr *)choice, lappend(arguments, choice->defresult));
}

static bool mixes_times(List *operands)
{
	Oid left = base_type_of(linitial(operands));
	Oid right = base_type_of(llast(operands));

	return left != right && (is_timestamp(left) || is_timestamp(right));
}

/* The narrower is cast. Where that might fail the operator would not, so it is then looked up. */
static Term *compare_times(Operation operation, List *operands)
{
	bool has_zone =
	    base_type_of(linitial(operands)) == TIMESTAMPTZOID || base_type_of(lsecond(operands)) == TIMESTAMPTZOID;
	Oid common = has_zone ? TIMESTAMPTZOID : TIMESTAMPOID;
	ListCell *narrower = list_nth_cell(operands, base_type_of(linitial(operands)) == common);
	Expr *time = lfirst(narrower);
	Oid cast = !has_zone                       ? F_TIMESTAMP_DATE
	           : base_type_of(time) == DATEOID ? F_TIMESTAMPTZ_DATE
	                                           : F_TIMESTAMPTZ_TIMESTAMP;

	lfirst(narrower) = makeFuncExpr(cast, common, list_make1(time), InvalidOid, InvalidOid, COERCE_IMPLICIT_CAST);
	return boolean_term(TERM_AND, list_make2(boolean_term(TERM_CAN_CAST, list_make1(make_term(time))),
	                                         boolean_term(operation, terms_of(operands))));
}

/* The built-in operators of these names compare as the engine's integers do. */
static Term *compare(Oid operator_id, Expr *left, Expr *right)
{
	static const struct {
		const char *name;
		Operation operation;
		bool negated;
	} operators[] = {{"=", TERM_EQUAL},       {"<>", TERM_EQUAL, true}, {"<", TERM_LESS},
	                 {">=", TERM_LESS, true}, {">", TERM_GREATER},      {"<=", TERM_GREATER, true}};
	Oid types[2] = {base_type_of(left), base_type_of(right)};
	List *operands = list_make2(left, right);

	if (operator_id >= FirstNormalObjectId || form_of_type(types[0]) != form_of_type(types[1]) ||
	    (form_of_type(types[0]) == FORM_ID && types[0] != NUMERICOID && types[0] != INTERVALOID))
		return NULL;
	for (size_t o = 0; o < lengthof(operators); o++)
		if (strcmp(get_opname(operator_id), operators[o].name) == 0) {
			Term *term = mixes_times(operands) ? compare_times(operators[o].operation, operands)
			                                   : boolean_term(operators[o].operation, terms_of(operands));

			return operators[o].negated ? negation(term) : term;
		}
	return NULL;
}

static List *constant_elements(const Const *array)
{
	ArrayType *values = DatumGetArrayTypeP(array->constvalue);
	ArrayIterator iterator = array_create_iterator(values, 0, NULL);
	StoredType stored = stored_type(ARR_ELEMTYPE(values));
	List *elements = NIL;
	NullableDatum element;

	while (list_length(elements) <= MOST_COMPARED_ITEMS && array_iterate(iterator, &element.value, &element.isnull))
		elements = lappend(elements, makeConst(ARR_ELEMTYPE(values), -1, array->constcollid, stored.length,
		                                       element.value, element.isnull, stored.by_value));
	return elements;
}

static Term *compare_with_list(ScalarArrayOpExpr *comparison)
{
	Const *list = llast(comparison->args);
	List *items = IsA(list, Const) && !list->constisnull ? constant_elements(list) : NIL;
	ListCell *cell;

	foreach (cell, items)
		if (list_length(items) > MOST_COMPARED_ITEMS ||
		    !(lfirst(cell) = compare(comparison->opno, linitial(comparison->args), lfirst(cell))) ||
		    !compute(linitial(comparison->args)))
			return NULL;
	return items ? boolean_term(comparison->useOr ? TERM_OR : TERM_AND, items) : NULL;
}

static Term *is_null(Expr *expression)
{
	return boolean_term(TERM_IS_NULL, list_make1(make_term(expression)));
}

/* IS DISTINCT FROM, and NULLIF. */
static Term *compute_on_equality(OpExpr *call)
{
	Term *equality = compare(call->opno, linitial(call->args), lsecond(call->args));
	Term *first = make_term(linitial(call->args));

	if (!equality || (IsA(call, NullIfExpr) && first->type == INTERVALOID))
		return NULL;
	if (IsA(call, NullIfExpr))
		return new_term(TERM_CASE, (Expr *)call,
		                list_make3(equality, make_term((Expr *)makeNullConst(first->type, -1, InvalidOid)), first));
	return boolean_term(TERM_CASE,
	                    list_make3(equality, truth(false),
	                               negation(boolean_term(TERM_AND, list_make2(is_null(linitial(call->args)),
	                                                                          is_null(lsecond(call->args)))))));
}

static Term *compute_boolean_test(const BooleanTest *test)
{
	BoolTestType type = test->booltesttype;
	Term *tested = type == IS_UNKNOWN || type == IS_NOT_UNKNOWN ? is_null(test->arg)
	               : type == IS_FALSE || type == IS_NOT_FALSE   ? negation(make_term(test->arg))
	                                                            : make_term(test->arg);
	bool holds = type == IS_TRUE || type == IS_FALSE || type == IS_UNKNOWN;

	return boolean_term(TERM_CASE, list_make3(tested, truth(holds), truth(!holds)));
}

static bool is_integer_constant(const Const *constant, int least, int greatest)
{
	return IsA(constant, Const) && !constant->constisnull && DatumGetInt32(constant->constvalue) >= least &&
	       DatumGetInt32(constant->constvalue) <= greatest;
}

/* With these, width_bucket() fails for no finite value, so it may be asked about any. */
static bool has_sound_buckets(List *arguments)
{
	double bounds[2];

	for (int b = 0; b < 2; b++) {
		const Const *bound = list_nth(arguments, 1 + b);

		if (!IsA(bound, Const) || bound->constisnull)
			return false;
		bounds[b] = DatumGetFloat8(bound->consttype == NUMERICOID
		                               ? DirectFunctionCall1(numeric_float8_no_overflow, bound->constvalue)
		                               : bound->constvalue);
	}
	return bounds[0] != bounds[1] && fabs(bounds[0]) + fabs(bounds[1]) < 1e100 &&
	       is_integer_constant(llast(arguments), 1, MOST_BUCKETS);
}

static bool is_epoch(const Const *unit)
{
	return IsA(unit, Const) && !unit->constisnull &&
	       pg_strcasecmp(TextDatumGetCString(unit->constvalue), "epoch") == 0;
}

static Term *compute_rounding(Operation operation, Expr *expression, List *arguments)
{
	Term *term = new_term(operation, expression, NIL);
	List *quotient;
	bool divides = called_function(linitial(arguments), &quotient) == F_NUMERIC_DIV && term->form != FORM_FLOAT;

	if (list_length(arguments) == 2 &&
	    !(operation == TERM_CAST
	          ? is_integer_constant(lsecond(arguments), VARHDRSZ, PG_INT32_MAX)
	          : is_integer_constant(lsecond(arguments), -MAX_DECIMAL_DIGITS, MAX_DECIMAL_DIGITS)))
		return NULL;
	term->detail = list_length(arguments) == 2 ? DatumGetInt32(lsecond_node(Const, arguments)->constvalue) : 0;
	term->arguments = terms_of(divides ? quotient : list_make1(linitial(arguments)));
	return term;
}

static Term *compute_call(Expr *expression)
{
	List *arguments;
	Oid function = called_function(expression, &arguments);
	Operation operation = operation_of_function(function);
	Term *time;

	if (operation >= TERM_CAST)
		return compute_rounding(operation, expression, arguments);
	switch (function == F_NUMERIC_DIV ? TERM_LOOK_UP : operation) {
	case TERM_LOOK_UP:
		return IsA(expression, OpExpr) && list_length(arguments) == 2
		           ? compare(((OpExpr *)expression)->opno, linitial(arguments), lsecond(arguments))
		           : NULL;
	case TERM_BUCKET:
		return has_sound_buckets(arguments)
		           ? new_term(operation,
		                      (Expr *)read_from_scan((Node *)expression, list_make1(linitial(arguments))),
		                      list_make1(make_term(linitial(arguments))))
		           : NULL;
	case TERM_EPOCH:
		time = is_epoch(linitial(arguments)) ? make_term(lsecond(arguments)) : NULL;
		return time && time->form != FORM_ID ? new_term(operation, expression, list_make1(time)) : NULL;
	default:
		return new_term(operation, expression, terms_of(arguments));
	}
}

/* A dictionary's values are few beside its rows, so one look-up is the cheapest. Numbers are read without any. */
static bool is_of_one_dictionary(Expr *expression)
{
	List *columns = columns_of(expression);
	Oid type = list_length(columns) == 1 ? base_type_of(linitial(columns)) : NUMERICOID;

	return form_of_type(type) == FORM_ID && type != NUMERICOID;
}

/* Into how many terms a node may put one of its operands. */
static int copies_made_by(const Node *node)
{
	if (IsA(node, NullIfExpr) || IsA(node, DistinctExpr) || (IsA(node, OpExpr) && exprType(node) == BOOLOID))
		return (IsA(node, DistinctExpr) ? 3 : IsA(node, NullIfExpr) ? 2 : 1) + mixes_times(((OpExpr *)node)->args);
	return IsA(node, CaseExpr) && ((CaseExpr *)node)->arg ? list_length(((CaseExpr *)node)->args)
	       : IsA(node, ScalarArrayOpExpr)                 ? 2 * MOST_COMPARED_ITEMS
	                                                      : 1;
}

/* Nested, such nodes would take exponential time and memory. */
static bool makes_too_many_copies(Node *node, void *so_far)
{
	int64 copies = node ? *(int64 *)so_far * copies_made_by(node) : 0;

	return copies > MOST_COPIES || expression_tree_walker(node, makes_too_many_copies, &copies);
}

/* NULL unless the engine has the expression's outermost operation. */
static Term *compute(Expr *expression)
{
	NullTest *null_test = (NullTest *)expression;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!contain_var_clause((Node *)expression) ||
	    (copies_made_by((Node *)expression) > 1 && makes_too_many_copies((Node *)expression, &(int64){1})) ||
	    (is_of_one_dictionary(expression) && !(IsA(expression, NullTest) && plain_column(null_test->arg))))
		return NULL;
	switch (nodeTag(expression)) {
	case T_RelabelType:
		return keeps_encoding((RelabelType *)expression) ? compute(((RelabelType *)expression)->arg) : NULL;
	case T_BoolExpr:
		return boolean_term(is_andclause(expression)  ? TERM_AND
		                    : is_orclause(expression) ? TERM_OR
		                                              : TERM_NOT,
		                    terms_of(((BoolExpr *)expression)->args));
	case T_NullTest:
		if (null_test->argisrow || !can_be_term(null_test->arg))
			return NULL;
		return null_test->nulltesttype == IS_NULL ? is_null(null_test->arg) : negation(is_null(null_test->arg));
	case T_BooleanTest:
		return compute_boolean_test((BooleanTest *)expression);
	case T_CaseExpr:
		return can_be_term(expression) ? compute_case((CaseExpr *)expression) : NULL;
	case T_CoalesceExpr:
		return can_be_term(expression) ? choose_among(TERM_COALESCE, expression, ((CoalesceExpr *)expression)->args)
		                               : NULL;
	case T_MinMaxExpr:
		return can_be_term(expression)
		           ? choose_among(((MinMaxExpr *)expression)->op == IS_LEAST ? TERM_LEAST : TERM_GREATEST,
		                          expression, ((MinMaxExpr *)expression)->args)
		           : NULL;
	case T_DistinctExpr:
	case T_NullIfExpr:
		return compute_on_equality((OpExpr *)expression);
	case T_ScalarArrayOpExpr:
		return compare_with_list((ScalarArrayOpExpr *)expression);
	case T_FuncExpr:
	case T_OpExpr:
		return compute_call(expression);
	default:
		return NULL;
	}
}

Term *make_term(Expr *expression)
{
	Term *term;

	if (plain_column(expression))
		return new_term(TERM_COLUMN, (Expr *)plain_column(expression), NIL);
	if (is_plain_constant(expression))
		return new_term(TERM_CONSTANT, expression, NIL);
	if (contain_subplans((Node *)expression))
		return make_whole_look_up(expression);
	if ((term = compute(expression)))
		return term;
	return shifted_time(expression) ? shift_time(expression) : look_up(expression);
}

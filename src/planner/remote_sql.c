/* See remote_sql.h. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "planner/remote_sql.h"
#include "types/boundaries.h"
#include "types/expressions.h"
#include "types/integer_types.h"
#include "types/orders.h"

/* They go by characters alone, under any deterministic collation. */
static const Oid text_functions[] = {
    F_TEXTEQ,
    F_TEXTNE,
    F_BPCHAREQ,
    F_BPCHARNE,
    F_TEXTLIKE,
    F_TEXTNLIKE,
    F_STARTS_WITH,
    F_LENGTH_TEXT,
    F_TEXTCAT,
    F_LEFT,
    F_RIGHT,
    F_SPLIT_PART,
    F_SUBSTR_TEXT_INT4_INT4,
    F_SUBSTRING_TEXT_INT4_INT4,
    F_JSONB_OBJECT_FIELD,
    F_JSONB_OBJECT_FIELD_TEXT,
    F_JSONB_EXTRACT_PATH,
    F_JSONB_EXTRACT_PATH_TEXT,
    F_JSONB_CONTAINS,
    F_JSONB_EXISTS,
};

/* Each of these fails only at the very ends of time, and its message tells nothing of the row. */
static const Oid time_functions[] = {
    F_DATE_TRUNC_TEXT_TIMESTAMP,
    F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT,
    F_DATE_TIMESTAMP,
    F_TIMESTAMP_DATE,
    F_TIMEZONE_TEXT_TIMESTAMP,
    F_TIMEZONE_TEXT_TIMESTAMPTZ,
    F_EXTRACT_TEXT_DATE,
    F_EXTRACT_TEXT_TIMESTAMP,
    F_DATE_PART_TEXT_TIMESTAMP,
    F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP,
    F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ,
};

static char *write_node(RemoteSql *sql, Node *node);

static bool is_among(Oid function, const Oid *functions, size_t count)
{
	while (count > 0 && functions[count - 1] != function)
		count--;
	return count > 0;
}

/* regclass and its kin travel as names, but compute as one server's OIDs. */
static bool is_portable_type(Oid type)
{
	return type < FirstGenbkiObjectId
	           ? get_typtype(type) != TYPTYPE_PSEUDO && (type == INT4OID || !IsBinaryCoercible(type, OIDOID))
	           : type < FirstNormalObjectId && type_is_array(type) && is_portable_type(get_element_type(type));
}

static bool reads_row(Node *node, void *unused)
{
	return node && (IsA(node, Var) || IsA(node, CaseTestExpr) || IsA(node, Aggref) ||
	                expression_tree_walker(node, reads_row, unused));
}

/* jsonb orders its strings by the default collation. */
static bool holds_text(Node *expression)
{
	return OidIsValid(exprCollation(expression)) || base_type_of((Expr *)expression) == JSONBOID;
}

static bool may_call(const RemoteSql *sql, Oid function, Oid collation, List *arguments)
{
	bool of_time = is_among(function, time_functions, lengthof(time_functions));
	ListCell *cell;

	foreach (cell, arguments)
		if (holds_text(lfirst(cell)) && reads_row(lfirst(cell), NULL) &&
		    (!is_among(function, text_functions, lengthof(text_functions)) ||
		     (OidIsValid(collation) && !get_collation_isdeterministic(collation))))
			return false;
	return of_time || (function < FirstGenbkiObjectId && func_volatile(function) == PROVOLATILE_IMMUTABLE &&
	                   (!sql->must_not_fail || get_func_leakproof(function)));
}

static char *cast_to(const char *value, Oid type)
{
	return value ? psprintf("%s::%s", value, format_type_with_typemod(type, -1)) : NULL;
}

/* The text of most types depends on settings, which postgres_fdw takes care of for a parameter. */
static char *write_operand(RemoteSql *sql, Node *operand)
{
	Oid type = base_type_of((Expr *)operand);
	int number = 1;
	Oid output;
	bool is_varlena;

	if (IsA(operand, Const) && !((Const *)operand)->constisnull &&
	    (is_integer_type(type) || type == BOOLOID || type == NUMERICOID || type == TEXTOID)) {
		getTypeOutputInfo(type, &output, &is_varlena);
		return cast_to(quote_literal_cstr(OidOutputFunctionCall(output, ((Const *)operand)->constvalue)), type);
	}
	sql->parameters = list_append_unique(sql->parameters, operand);
	while (!equal(list_nth(sql->parameters, number - 1), operand))
		number++;
	return cast_to(psprintf("$%d", number), type);
}

/* A column that is declared as text here may be an enum there, which takes no collation. */
static char *write_column(const RemoteSql *sql, const Var *column)
{
	const char *name = quote_identifier(strVal(list_nth(sql->column_names, column->varattno - 1)));
	Oid type = getBaseType(column->vartype);

	return OidIsValid(column->varcollid)
	           ? psprintf("(%s%s COLLATE \"C\")", name, type == TEXTOID || type == VARCHAROID ? "::text" : "")
	           : pstrdup(name);
}

/* NULL if any of them cannot be written. */
static char *write_list(RemoteSql *sql, const char *before, List *nodes, const char *between, const char *after)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach (cell, nodes) {
		const char *item = write_node(sql, lfirst(cell));

		if (!item)
			return NULL;
		appendStringInfo(&list, "%s%s", foreach_current_index(cell) > 0 ? between : "", item);
	}
	return psprintf("%s%s%s", before, list.data, after);
}

static Node *make_call(Oid function, List *arguments)
{
	Oid type = get_func_rettype(function);

	return (Node *)makeFuncExpr(function, type, arguments, get_typcollation(type), DEFAULT_COLLATION_OID,
	                            COERCE_EXPLICIT_CALL);
}

static Node *make_text(const char *value)
{
	return (Node *)makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(value), false, false);
}

/* Read when the plan runs. As an argument, CET would be the abbreviation, with no summer time; :CET is the zone. */
static Node *session_zone(void)
{
	return make_call(F_REGEXP_REPLACE_TEXT_TEXT_TEXT,
	                 list_make3(make_call(F_CURRENT_SETTING_TEXT, list_make1(make_text("TimeZone"))),
	                            make_text("^[A-Za-z]+$"), make_text(":\\&")));
}

static Node *local_time(Node *instant)
{
	return make_call(F_TIMEZONE_TEXT_TIMESTAMPTZ, list_make2(session_zone(), instant));
}

static Node *as_instant(Node *time)
{
	Oid type = base_type_of((Expr *)time);

	return type == TIMESTAMPTZOID
	           ? time
	           : make_call(type == DATEOID ? F_TIMESTAMPTZ_DATE : F_TIMESTAMPTZ_TIMESTAMP, list_make1(time));
}

/* In lower case; NULL unless it is a constant. */
static char *constant_text(const Node *node)
{
	char *value =
	    IsA(node, Const) && !((Const *)node)->constisnull ? TextDatumGetCString(((Const *)node)->constvalue) : NULL;

	return value ? asc_tolower(value, strlen(value)) : NULL;
}

static Node *field_in_zone(Oid of_timestamp, Node *field, Node *instant)
{
	char *name = constant_text(field);
	int unit = 0;

	if (!name || (DecodeUnits(0, name, &unit) == UNKNOWN_FIELD && DecodeSpecial(0, name, &unit) == UNKNOWN_FIELD) ||
	    unit == DTK_TZ || unit == DTK_TZ_HOUR || unit == DTK_TZ_MINUTE)
		return NULL;
	return make_call(of_timestamp,
	                 list_make2(field, unit == DTK_EPOCH ? make_call(F_TIMEZONE_TEXT_TIMESTAMPTZ,
	                                                                 list_make2(make_text("UTC"), instant))
	                                                     : local_time(instant)));
}

/* The same value with the session's zone as an argument. NULL for a function that has no such form. */
static Node *with_explicit_zone(const FuncExpr *call)
{
	Node *last = call->args ? llast(call->args) : NULL;

	switch (call->funcid) {
	case F_TIMESTAMP_TIMESTAMPTZ:
		return local_time(last);
	case F_DATE_TIMESTAMPTZ:
		return make_call(F_DATE_TIMESTAMP, list_make1(local_time(last)));
	case F_TIMESTAMPTZ_DATE:
		return as_instant(make_call(F_TIMESTAMP_DATE, list_make1(last)));
	case F_TIMESTAMPTZ_TIMESTAMP:
		return make_call(F_TIMEZONE_TEXT_TIMESTAMP, list_make2(session_zone(), last));
	case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
		return make_call(F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, lappend(list_copy(call->args), session_zone()));
	case F_EXTRACT_TEXT_TIMESTAMPTZ:
		return field_in_zone(F_EXTRACT_TEXT_TIMESTAMP, linitial(call->args), last);
	case F_DATE_PART_TEXT_TIMESTAMPTZ:
		return field_in_zone(F_DATE_PART_TEXT_TIMESTAMP, linitial(call->args), last);
	default:
		return NULL;
	}
}

/* These patterns of to_char() read the locale or the zone's name. */
static char *write_formatted_time(RemoteSql *sql, const FuncExpr *call)
{
	const char *format = constant_text(lsecond(call->args));
	Node *time = linitial(call->args);

	if (!format || strstr(format, "tm") || strstr(format, "tz") || strstr(format, "of"))
		return NULL;
	return write_list(
	    sql, "to_char(",
	    list_make2(call->funcid == F_TO_CHAR_TIMESTAMP_TEXT ? time : local_time(time), lsecond(call->args)), ", ",
	    ")");
}

static char *write_call(RemoteSql *sql, const FuncExpr *call)
{
	Node *in_zone = with_explicit_zone(call);

	if (in_zone)
		return write_node(sql, in_zone);
	if (call->funcid == F_TO_CHAR_TIMESTAMP_TEXT || call->funcid == F_TO_CHAR_TIMESTAMPTZ_TEXT)
		return write_formatted_time(sql, call);
	return !call->funcvariadic && may_call(sql, call->funcid, call->inputcollid, call->args)
	           ? write_list(sql, psprintf("%s(", quote_identifier(get_func_name(call->funcid))), call->args, ", ",
	                        ")")
	           : NULL;
}

/* `after` closes what `infix` opens. */
static char *write_operator(RemoteSql *sql, Oid operator_id, Oid collation, List *operands, const char *infix,
                            const char *after)
{
	if (operator_id >= FirstGenbkiObjectId || !may_call(sql, get_opcode(operator_id), collation, operands))
		return NULL;
	return write_list(sql, list_length(operands) == 1 ? psprintf("(%s", infix) : "(", operands, infix, after);
}

static char *write_operation(RemoteSql *sql, const OpExpr *operation)
{
	char *infix = psprintf(" %s ", get_opname(operation->opno));

	/* A timestamptz against a date or a timestamp, which the operator would convert in the session's zone. */
	if (op_volatile(operation->opno) == PROVOLATILE_STABLE &&
	    op_in_opfamily(operation->opno, DATETIME_BTREE_FAMILY))
		return write_list(sql, "(",
		                  list_make2(as_instant(linitial(operation->args)), as_instant(lsecond(operation->args))),
		                  infix, ")");
	return write_operator(sql, operation->opno, operation->inputcollid, operation->args, infix, ")");
}

/* The arms of CASE x WHEN are comparisons of a CaseTestExpr by now. */
static char *write_case(RemoteSql *sql, const CaseExpr *choice)
{
	const char *outer_subject = sql->case_subject;
	char *arms;
	char *otherwise;

	if (choice->arg && !(sql->case_subject = write_node(sql, (Node *)choice->arg)))
		return NULL;
	arms = write_list(sql, "", choice->args, " ", "");
	sql->case_subject = outer_subject;
	otherwise = write_node(sql, (Node *)choice->defresult);
	return arms && otherwise ? psprintf("CASE %s ELSE %s END", arms, otherwise) : NULL;
}

/* Whether it is NULL can be asked of a column of any type. */
static char *write_presence(RemoteSql *sql, Expr *value)
{
	return IsA(value, Var) ? write_column(sql, (Var *)value) : write_node(sql, (Node *)value);
}

static char *write_aggregate(RemoteSql *sql, const Aggref *call)
{
	Expr *value = call->args ? linitial_node(TargetEntry, call->args)->expr : NULL;
	const char *filter =
	    call->aggfilter ? write_list(sql, " FILTER (WHERE ", list_make1(call->aggfilter), "", ")") : "";
	const char *argument = !value                          ? "*"
	                       : call->aggfnoid == F_COUNT_ANY ? write_presence(sql, value)
	                       : holds_text((Node *)value)     ? NULL
	                                                       : write_node(sql, (Node *)value);

	return argument && filter && call->aggfnoid < FirstGenbkiObjectId
	           ? psprintf("%s(%s)%s", quote_identifier(get_func_name(call->aggfnoid)), argument, filter)
	           : NULL;
}

static char *write_null_test(RemoteSql *sql, const NullTest *test)
{
	const char *value = type_is_rowtype(exprType((Node *)test->arg)) ? NULL : write_presence(sql, test->arg);

	return value ? psprintf("(%s IS %sNULL)", value, test->nulltesttype == IS_NULL ? "" : "NOT ") : NULL;
}

/* What it writes can stand beside any operator. */
static char *write_node(RemoteSql *sql, Node *node)
{
	static const char *const truth_tests[] = {
	    [IS_TRUE] = " IS TRUE)",           [IS_NOT_TRUE] = " IS NOT TRUE)", [IS_FALSE] = " IS FALSE)",
	    [IS_NOT_FALSE] = " IS NOT FALSE)", [IS_UNKNOWN] = " IS UNKNOWN)",   [IS_NOT_UNKNOWN] = " IS NOT UNKNOWN)",
	};
	const OpExpr *operation = (OpExpr *)node;
	const ScalarArrayOpExpr *list = (ScalarArrayOpExpr *)node;
	const BoolExpr *logic = (BoolExpr *)node;
	const MinMaxExpr *extreme = (MinMaxExpr *)node;

	check_stack_depth();
	if (IsA(node, CaseWhen))
		return write_list(sql, "WHEN ", list_make2(((CaseWhen *)node)->expr, ((CaseWhen *)node)->result), " THEN ",
		                  "");
	if (!is_portable_type(base_type_of((Expr *)node)))
		return NULL;
	if (!reads_row(node, NULL))
		return write_operand(sql, node);
	switch (nodeTag(node)) {
	case T_Var:
		return write_column(sql, (Var *)node);
	case T_Aggref:
		return write_aggregate(sql, (Aggref *)node);
	case T_RelabelType:
		return cast_to(write_node(sql, (Node *)((RelabelType *)node)->arg), base_type_of((Expr *)node));
	case T_FuncExpr:
		return write_call(sql, (FuncExpr *)node);
	case T_OpExpr:
		return write_operation(sql, operation);
	case T_DistinctExpr:
		return write_operator(sql, operation->opno, operation->inputcollid, operation->args, " IS DISTINCT FROM ",
		                      ")");
	case T_NullIfExpr:
		return may_call(sql, get_opcode(operation->opno), operation->inputcollid, operation->args)
		           ? write_list(sql, "NULLIF(", operation->args, ", ", ")")
		           : NULL;
	case T_ScalarArrayOpExpr:
		return write_operator(sql, list->opno, list->inputcollid, list->args,
		                      psprintf(" %s %s (", get_opname(list->opno), list->useOr ? "ANY" : "ALL"), "))");
	case T_BoolExpr:
		return write_list(sql, logic->boolop == NOT_EXPR ? "(NOT " : "(", logic->args,
		                  logic->boolop == AND_EXPR ? " AND " : " OR ", ")");
	case T_NullTest:
		return write_null_test(sql, (NullTest *)node);
	case T_BooleanTest:
		return write_list(sql, "(", list_make1(((BooleanTest *)node)->arg), "",
		                  truth_tests[((BooleanTest *)node)->booltesttype]);
	case T_CaseExpr:
		return write_case(sql, (CaseExpr *)node);
	case T_CaseTestExpr:
		return sql->case_subject ? pstrdup(sql->case_subject) : NULL;
	case T_CoalesceExpr:
		return write_list(sql, "COALESCE(", ((CoalesceExpr *)node)->args, ", ", ")");
	case T_MinMaxExpr:
		return holds_text(node)
		           ? NULL
		           : write_list(sql, extreme->op == IS_LEAST ? "LEAST(" : "GREATEST(", extreme->args, ", ", ")");
	default:
		return NULL;
	}
}

char *remote_expression(RemoteSql *sql, Expr *expression)
{
	return is_shippable(*sql, expression) ? write_node(sql, (Node *)expression) : NULL;
}

bool is_shippable(RemoteSql sql, Expr *expression)
{
	sql.parameters = NIL;
	return write_node(&sql, (Node *)expression) != NULL;
}

bool spelling_varies(const Expr *expression, Oid collation)
{
	int32 modifier = exprTypmod((const Node *)expression);
	Oid type = getBaseTypeAndTypmod(exprType((const Node *)expression), &modifier);

	if (modifier >= 0 && (type == NUMERICOID || (type == BPCHAROID && get_collation_isdeterministic(collation))))
		return false;
	return has_spellings(type, collation);
}

char *remote_group_item(RemoteSql *sql, Expr *expression, bool by_spelling)
{
	Oid type = base_type_of(expression);
	char *value = IsA(expression, Var) ? write_column(sql, (Var *)expression) : remote_expression(sql, expression);

	/* The equality of a type that is not built in may be another there: that of citext follows the locale. */
	if (!value || (can_equate(type, C_COLLATION_OID) &&
	               (!spelling_varies(expression, C_COLLATION_OID) || (!by_spelling && is_portable_type(type)))))
		return value;
	/* The cast would drop the padding. */
	return psprintf(type == BPCHAROID ? "textin(bpcharout(%s))" : "%s::text", value);
}

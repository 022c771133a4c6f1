/*
 * An expression, taken apart into what the engine computes itself and what it looks up. A look-up is any expression
 * at all, of *sources* that are terms again: PostgreSQL evaluates it once for each combination that a row brings.
 */
#ifndef GPUCOUNT_FORMULAS_TERM_H
#define GPUCOUNT_FORMULAS_TERM_H

#include "nodes/primnodes.h"

/* How a term's values are integers. */
typedef enum Form {
	FORM_INTEGER,
	FORM_FLOAT,
	FORM_DECIMAL,  /* a numeric, times a power of ten */
	FORM_DURATION, /* the microseconds of an interval between two times */
	FORM_ID,       /* in a dictionary */
} Form;

typedef enum Operation {
	TERM_LOOK_UP,
	TERM_COLUMN,
	TERM_CONSTANT,     /* one whose evaluation cannot fail */
	TERM_TIME_CELL,    /* as a source: the stretch of time within which `expression` is constant, or is a shift */
	TERM_SHIFTED_TIME, /* a look-up of a cell's start, plus the time since then */
	TERM_BUCKET,       /* `expression` never decreases with its first argument, or never increases */
	TERM_CASE,         /* conditions and results in turn, and then a last result */
	TERM_COALESCE,
	TERM_LEAST,
	TERM_GREATEST,
	TERM_AND,
	TERM_OR,
	TERM_NOT,
	TERM_IS_NULL,
	TERM_CAN_CAST, /* true, or a fault for a time so near the ends of time that a cast might fail */
	TERM_EQUAL,
	TERM_LESS,
	TERM_GREATER,
	TERM_ADD,
	TERM_SUBTRACT,
	TERM_MULTIPLY,
	TERM_DIVIDE,
	TERM_REMAINDER,
	TERM_NEGATE,
	TERM_ABSOLUTE,
	TERM_SQUARE_ROOT,
	TERM_EPOCH,
	/* Each of these can take a numeric quotient, whose own digits would not fit. */
	TERM_CAST,
	TERM_FLOOR,
	TERM_CEILING,
	TERM_ROUND,
	TERM_TRUNCATE,
} Operation;

typedef struct Term {
	Operation operation;
	Form form;
	Oid type;
	Expr *expression; /* where it has sources, they are the columns of the scan tuple */
	List *arguments;
	int detail; /* the digits to round to, a cast's type modifier, or a cell's place among the sources from 1 */
	struct ExprState *prepared; /* a look-up's expression, if it has a subquery and so belongs to a plan node */
	struct LookUp *look_up;     /* these two are filled in while a job runs */
	struct Results *results;
} Term;

/* Whether it can be made a term: it is not volatile, and reads only ordinary columns that the engine can store. */
bool can_be_term(Expr *expression);
Term *make_term(Expr *expression);
/* One look-up of all its columns, for values that pass the engine's arithmetic. */
Term *make_whole_look_up(Expr *expression);

Form form_of_type(Oid type);
bool is_plain_constant(const Expr *expression);

/* For operations.c: TERM_LOOK_UP unless the engine has the function. */
Operation operation_of_function(Oid function);

/* The function and the arguments of a call or an operator; InvalidOid for any other node. */
Oid called_function(const Expr *expression, List **arguments);

#endif

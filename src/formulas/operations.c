/* The built-in functions that the engine computes itself. Their arguments' types say how. */
#include "postgres.h"

#include "utils/fmgroids.h"

#include "formulas/term.h"

#define OF_INTEGERS(name)                                                                                          \
	F_INT2##name, F_INT4##name, F_INT8##name, F_INT24##name, F_INT42##name, F_INT28##name, F_INT82##name,          \
	    F_INT48##name, F_INT84##name
#define OF_FLOATS(name) F_FLOAT4##name, F_FLOAT8##name, F_FLOAT48##name, F_FLOAT84##name
#define OF_EACH_WIDTH(name) F_INT2##name, F_INT4##name, F_INT8##name, F_FLOAT4##name, F_FLOAT8##name

#define MOST_FUNCTIONS 32

/* A bigint would be rounded twice on its way to a float4, so that cast is looked up. */
static const Oid functions[][MOST_FUNCTIONS] = {
    [TERM_BUCKET] = {F_WIDTH_BUCKET_FLOAT8_FLOAT8_FLOAT8_INT4, F_WIDTH_BUCKET_NUMERIC_NUMERIC_NUMERIC_INT4},
    [TERM_ADD] = {OF_INTEGERS(PL), OF_FLOATS(PL), F_NUMERIC_ADD, F_DATE_PLI},
    [TERM_SUBTRACT] = {OF_INTEGERS(MI), OF_FLOATS(MI), F_NUMERIC_SUB, F_DATE_MII, F_DATE_MI, F_TIMESTAMP_MI,
                       F_TIMESTAMPTZ_MI},
    [TERM_MULTIPLY] = {OF_INTEGERS(MUL), OF_FLOATS(MUL), F_NUMERIC_MUL},
    [TERM_DIVIDE] = {OF_INTEGERS(DIV), OF_FLOATS(DIV), F_NUMERIC_DIV},
    [TERM_REMAINDER] = {F_INT2MOD, F_INT4MOD, F_INT8MOD, F_MOD_INT2_INT2, F_MOD_INT4_INT4, F_MOD_INT8_INT8,
                        F_NUMERIC_MOD, F_MOD_NUMERIC_NUMERIC},
    [TERM_NEGATE] = {OF_EACH_WIDTH(UM), F_NUMERIC_UMINUS},
    [TERM_ABSOLUTE] = {OF_EACH_WIDTH(ABS), F_ABS_INT2, F_ABS_INT4, F_ABS_INT8, F_ABS_FLOAT4, F_ABS_FLOAT8,
                       F_NUMERIC_ABS, F_ABS_NUMERIC},
    [TERM_SQUARE_ROOT] = {F_DSQRT, F_SQRT_FLOAT8},
    [TERM_EPOCH] = {F_EXTRACT_TEXT_TIMESTAMP, F_EXTRACT_TEXT_TIMESTAMPTZ, F_EXTRACT_TEXT_INTERVAL,
                    F_DATE_PART_TEXT_TIMESTAMP, F_DATE_PART_TEXT_TIMESTAMPTZ, F_DATE_PART_TEXT_INTERVAL},
    [TERM_CAST] = {F_INT2_INT4,    F_INT2_INT8,    F_INT2_FLOAT4,         F_INT2_FLOAT8,    F_INT2_NUMERIC,
                   F_INT4_INT2,    F_INT4_INT8,    F_INT4_FLOAT4,         F_INT4_FLOAT8,    F_INT4_NUMERIC,
                   F_INT4_BOOL,    F_INT8_INT2,    F_INT8_INT4,           F_INT8_FLOAT4,    F_INT8_FLOAT8,
                   F_INT8_NUMERIC, F_FLOAT4_INT2,  F_FLOAT4_INT4,         F_FLOAT4_FLOAT8,  F_FLOAT8_INT2,
                   F_FLOAT8_INT4,  F_FLOAT8_INT8,  F_FLOAT8_FLOAT4,       F_FLOAT8_NUMERIC, F_NUMERIC_INT2,
                   F_NUMERIC_INT4, F_NUMERIC_INT8, F_NUMERIC_NUMERIC_INT4},
    [TERM_FLOOR] = {F_FLOOR_FLOAT8, F_FLOOR_NUMERIC},
    [TERM_CEILING] = {F_CEIL_FLOAT8, F_CEILING_FLOAT8, F_CEIL_NUMERIC, F_CEILING_NUMERIC},
    [TERM_ROUND] = {F_DROUND, F_ROUND_FLOAT8, F_ROUND_NUMERIC_INT4},
    [TERM_TRUNCATE] = {F_DTRUNC, F_TRUNC_FLOAT8, F_TRUNC_NUMERIC_INT4},
};

Operation operation_of_function(Oid function)
{
	for (size_t operation = 0; operation < lengthof(functions); operation++)
		for (int f = 0; f < MOST_FUNCTIONS && OidIsValid(functions[operation][f]); f++)
			if (functions[operation][f] == function)
				return operation;
	return TERM_LOOK_UP;
}

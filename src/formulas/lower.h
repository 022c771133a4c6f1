/* Turns terms into steps, once the ranges and dictionaries of a job's columns are known. */
#ifndef GPUCOUNT_FORMULAS_LOWER_H
#define GPUCOUNT_FORMULAS_LOWER_H

#include "nodes/execnodes.h"

#include "formulas/step_builder.h"
#include "formulas/term.h"
#include "types/coding.h"

/* A term's values, as steps. */
typedef struct Lowered {
	Form form;
	Oid type;
	StepId step;
	int scale;          /* of a decimal */
	StepId shown_scale; /* likewise: each row's own, which is no greater */
	const Coding *ids;  /* what they stand for */
	bool has_nan;       /* as DECIMAL_NAN */
	Oid collation;      /* set only for the key of a join */
} Lowered;

typedef struct Lowering {
	/* These last for the job. */
	MemoryContext lasting;
	ExprContext *context;
	struct JobClient *client;
	const Coding *inputs; /* by column */
	Lowered *joined;      /* the columns after those, each set when its join is lowered */
	int64 memory_left;
	const char *gave_up; /* why, once the job cannot be done */

	/* These are for one pass over the terms. */
	StepBuilder *steps;
	List *conversions;
	List *open_look_ups; /* of the present formula: those that a row may find no entry in */
} Lowering;

Lowered lower_term(Lowering *lowering, Term *term);
Lowered column_of(StepBuilder *steps, Oid type, StepId codes, const Coding *coding);
/* As lower_term(), but a numeric column keeps its NaN, which is a fault to compute with. */
Lowered lower_source(Lowering *lowering, Term *term);
/* From ids to the integers that the engine computes with. A value that does not fit is a fault. */
Lowered convert_ids(Lowering *lowering, Lowered value, Form form);
bool all_convert(Lowering *lowering, const Coding *ids, Form form);
/* One integer that orders as the values do, unless it is an id, and how to read it. */
StepId encode_lowered(Lowering *lowering, Lowered value, Coding *coding);
/* Takes from what work_mem allows. False, and the job is given up, if that is spent. */
bool take_memory(Lowering *lowering, int64 bytes);

/* For arithmetic.c: an operation from TERM_EQUAL on, of arguments that are not ids. */
Lowered lower_arithmetic(StepBuilder *steps, const Term *term, Lowered a, Lowered b);
/* A decimal with that scale, which is not less than its own. Any other value stays as it is. */
Lowered at_scale(StepBuilder *steps, Lowered value, int scale);
StepId as_float8(StepBuilder *steps, Lowered value);
StepId is_less(StepBuilder *steps, Lowered a, Lowered b);
StepId is_greater(StepBuilder *steps, Lowered a, Lowered b);

#endif

/* A join as steps: from a row's keys to the number of a row of the side, and from that to the side's columns. */
#ifndef GPUCOUNT_FORMULAS_JOIN_H
#define GPUCOUNT_FORMULAS_JOIN_H

#include "formulas/lower.h"

typedef struct SideColumn {
	PlainColumn codes;
	Oid type;
	Coding coding;
} SideColumn;

typedef struct SideRows {
	uint32 count;
	int column_count;
	SideColumn *columns;     /* its keys come first */
	bool has_repeats;        /* some of its rows stand for several */
	const Bitmapset *wanted; /* the columns that formulas read */
	HeldTables *spread;      /* if set, it has the rows, and a row's number is its key */
} SideRows;

/* The number of the first row that has these keys; NULL if none has. Sets whether some other row has the same. */
StepId find_row(Lowering *lowering, const SideRows *side, const Lowered *keys, int key_count, bool *keys_repeat);
/* Sets the wanted columns, each of which is NULL where `row` is. */
void read_row(StepBuilder *steps, const SideRows *side, StepId row, Lowered *columns);

#endif

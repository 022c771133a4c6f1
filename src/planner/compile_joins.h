/* A star's joins as formulas. Each side is compiled later, as a query of its own for the columns that these need.
 */
#ifndef GPUCOUNT_PLANNER_COMPILE_JOINS_H
#define GPUCOUNT_PLANNER_COMPILE_JOINS_H

#include "planner/compiler.h"

/* The table's own conditions, made to pass the stand-ins of executor/sides.h. The star may be NULL. */
List *sparing_stand_ins(const Star *star, List *where);
/* After the table's own conditions. */
void compile_joins(Compiler *compiler);
/* Last of all: lists each side's columns, and has the formulas read them. */
List *read_sides(Compiler *compiler, List *formulas);

#endif

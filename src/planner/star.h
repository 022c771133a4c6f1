/*
 * A join as a *star*: one table whose rows the job reads, and *sides* in which each of those rows looks up at most
 * one other, by equal keys. A side's key may come from an earlier side, so chains are stars too.
 */
#ifndef GPUCOUNT_PLANNER_STAR_H
#define GPUCOUNT_PLANNER_STAR_H

#include "nodes/pathnodes.h"

typedef struct Side {
	RelOptInfo *rel; /* it applies its own restrictions */
	JoinType type;   /* with JOIN_RIGHT, the side's rows are preserved; only the first can have that */
	List *clauses;   /* all that join it, which the next three take apart */
	List *keys;
	List *own_keys;
	List *conditions;
	double rows; /* that the job is expected to keep of it */

	/* What the compiler asks of it: its own keys, and then what the query reads. */
	List *columns;
	Bitmapset *ranked;
} Side;

typedef struct Star {
	RelOptInfo *table;
	List *sides;
	List *nullable;   /* for without_placeholders() */
	List *gates;      /* conditions without columns */
	List *conditions; /* of the joined rows, in stock's order */
} Star;

/* NULL unless the query's join, which `input` has, is one. */
Star *find_star(PlannerInfo *root, RelOptInfo *input);

/* Why it is none; NULL if it is one, or no join. */
const char *why_no_star(PlannerInfo *root, RelOptInfo *input);

/* Whether a row that found two rows in the side would count differently than with one. */
bool needs_unique_keys(const Side *side);

#endif

/* A Program over rows that fit the engine, as a chain of its operations. */
#ifndef GPUCOUNT_ENGINE_EVALUATE_H
#define GPUCOUNT_ENGINE_EVALUATE_H

#include "engine/aggregation.h"
#include "engine/table.h"

/* The rows that pass the filter, with a column for each expression that is grouped by. */
typedef struct Selected {
	Table table;
	Code code;
	int weights; /* as in GroupRequest */
	const Expression *derived;
	int first_derived;
	IgnoredValues ignored; /* what is left of the filter */
} Selected;

/* Once for all groupings that have this `source`, of which these are the rows. The job's own are filtered. */
Selected select_for(Arena *arena, const Program *program, const GroupingPlan *plans, uint32_t source, Table rows,
                    int weights);

/* The grouping's answer, in one slice. The source of another may come in any order and slices. */
Table evaluate_grouping(Arena *arena, const Selected *selected, const GroupingPlan *plan);

/* For merging with other parts of the job: the aggregation's tuples in order, each with its cells as they are. */
Table evaluate_part(Arena *arena, const Selected *selected, const GroupingPlan *plan,
                    const Aggregation *aggregation);

/* The answer to PROGRAM_SEGMENT_BOUNDS. */
Table evaluate_segment_bounds(Arena *arena, const Input *input);

#endif

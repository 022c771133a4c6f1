/*
 * A table of which the heap reader can take only some children: the others are foreign, of another access method,
 * or scanned by another extension. Their own paths supply their rows, to the same job.
 *
 * The engine applies WHERE to all rows of a job, so those paths must supply the columns that WHERE reads, although
 * they have applied it themselves.
 */
#ifndef GPUCOUNT_PLANNER_OTHER_CHILDREN_H
#define GPUCOUNT_PLANNER_OTHER_CHILDREN_H

#include "nodes/pathnodes.h"

#include "planner/stock_paths.h"

/*
 * For each child, as the planner meets it. Adds the columns of WHERE to what the table's scans return, if it may
 * turn out to be such a table. Once its paths exist it is too late: they have settled what they fetch.
 */
void keep_filter_columns(PlannerInfo *root, const RelOptInfo *child);

/* The members of a path that scan none of these tables. */
PathMembers members_beside(Path *path, Relids tables);

/* The parent's columns as those of a relation below it. NIL if it is not below it. */
List *columns_in(PlannerInfo *root, Index relid, const RelOptInfo *parent, List *columns);

/* An Append of the members that returns these columns of `parent`. NULL if one of them cannot supply them all. */
Path *append_members(PlannerInfo *root, RelOptInfo *parent, PathMembers members, List *columns);

#endif

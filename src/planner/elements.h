/*
 * Counting the elements of an array column from the cache, which holds each array whole as a dictionary's id.
 *
 *   GpuCount                the query's own grouping, over weighted rows
 *     GpuCountFeed
 *       GpuCountElements    takes each distinct array apart once
 *         GpuCount          counts the table's rows by the array and by the other columns that the query reads
 */
#ifndef GPUCOUNT_PLANNER_ELEMENTS_H
#define GPUCOUNT_PLANNER_ELEMENTS_H

#include "planner/paths.h"

/* NULL unless unnesting.h recognizes the input, and the heap reader can supply the arrays. */
CountPath *elements_path(const Planning *planning);

#endif

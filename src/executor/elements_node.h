/*
 * GpuCountElements: a row for each element of each array that the GpuCount node below it returns; see
 * planner/elements.h. The child's last two columns are the array and how many rows have it.
 */
#ifndef GPUCOUNT_EXECUTOR_ELEMENTS_NODE_H
#define GPUCOUNT_EXECUTOR_ELEMENTS_NODE_H

#include "nodes/extensible.h"

/* Its custom_private has an integer for each column of its scan tuple: a column of the child, from 0, or this. */
#define THE_ELEMENT (-1)

extern const CustomScanMethods elements_scan_methods;

static inline bool is_elements_node(const Plan *plan)
{
	return plan && IsA(plan, CustomScan) && ((const CustomScan *)plan)->methods == &elements_scan_methods;
}

#endif

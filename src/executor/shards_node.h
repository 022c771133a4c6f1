/*
 * GpuCountShards: turns the groups that the parts of a table send into rows with a weight; see shard_queries.h.
 *
 * It has a child for each query that the parts run. A child's row starts with the keys, and gives a row or two for
 * each of that query's Shares. Those have the keys, the share's own columns, NULL in all others, and last the
 * weight.
 */
#ifndef GPUCOUNT_EXECUTOR_SHARDS_NODE_H
#define GPUCOUNT_EXECUTOR_SHARDS_NODE_H

#include "nodes/extensible.h"

/* A share is a list of these integers. */
enum {
	SHARE_SOURCE, /* its first column in the child's row */
	SHARE_TARGET, /* and in the node's */
	SHARE_WIDTH,
	SHARE_WEIGHT, /* the child's column that says how many rows it stands for */
	SHARE_IS_SUM, /* its one column is the sum of those rows, and not the value of each */
};

/* Places in the node's custom_private. */
enum {
	SHARDS_KEY_COUNT,
	SHARDS_SHARES,    /* a list of them for each child */
	SHARDS_FUNCTIONS, /* see privileges.h */
};

extern const CustomScanMethods shards_scan_methods;

#endif
